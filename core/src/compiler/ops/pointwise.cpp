// Ops that work on each element alone.
#include "compiler/ops/rules.hpp"

namespace tenon::ops {
namespace {

enum class Takes : uint8_t { kAnything, kReals, kIntegers, kBits };

// A gradient rule's view of y = op(a, b).
struct Point {
  Value a;
  Value b;
  Value y;
  Value dy;
  bool first;  // whether the gradient is for a
};

struct Rule {
  const char* name;
  const char* help;
  size_t operands;
  Takes takes;
  Value (*gradient)(const Point&) = nullptr;  // null where it is zero
};

// All of dy where the condition is `wanted`, and zero elsewhere.
Value routed(Value condition, bool wanted, Value dy) {
  const Value zero = full_like(dy, 0);
  return wanted ? select(condition, dy, zero) : select(condition, zero, dy);
}

constexpr Rule kRules[] = {
    {"tenon.neg", "-x", 1, Takes::kAnything, [](const Point& p) { return -p.dy; }},
    {"tenon.abs", "|x|", 1, Takes::kAnything,
     [](const Point& p) { return p.dy * (less(0, p.a) - less(p.a, 0)); }},
    {"tenon.exp", "e to the x", 1, Takes::kReals, [](const Point& p) { return p.dy * p.y; }},
    {"tenon.log", "The natural logarithm", 1, Takes::kReals,
     [](const Point& p) { return p.dy / p.a; }},
    {"tenon.sqrt", "The square root", 1, Takes::kReals,
     [](const Point& p) { return p.dy * 0.5 / p.y; }},
    {"tenon.tanh", "The hyperbolic tangent", 1, Takes::kReals,
     [](const Point& p) { return p.dy * (1 - p.y * p.y); }},
    {"tenon.sigmoid", "1 / (1 + exp(-x))", 1, Takes::kReals,
     [](const Point& p) { return p.dy * (p.y * (1 - p.y)); }},
    {"tenon.erf", "The error function", 1, Takes::kReals,
     [](const Point& p) { return p.dy * (2 * std::numbers::inv_sqrtpi) * exp(-(p.a * p.a)); }},
    {"tenon.cos", "The cosine", 1, Takes::kReals,
     [](const Point& p) { return p.dy * -emit("tenon.sin", {p.a}); }},
    {"tenon.add", "a + b", 2, Takes::kAnything, [](const Point& p) { return p.dy; }},
    {"tenon.sub", "a - b", 2, Takes::kAnything,
     [](const Point& p) { return p.first ? p.dy : -p.dy; }},
    {"tenon.mul", "a * b", 2, Takes::kAnything,
     [](const Point& p) { return p.dy * (p.first ? p.b : p.a); }},
    {"tenon.div", "a / b", 2, Takes::kAnything,
     [](const Point& p) { return p.first ? p.dy / p.b : -(p.dy / p.b) * p.y; }},
    {"tenon.min", "The smaller of two", 2, Takes::kAnything,
     [](const Point& p) { return routed(less(p.b, p.a), !p.first, p.dy); }},
    {"tenon.max", "The larger of two", 2, Takes::kAnything,
     [](const Point& p) { return routed(less(p.a, p.b), !p.first, p.dy); }},
    {"tenon.mod", "The remainder of a / b", 2, Takes::kIntegers},
    {"tenon.less", "1 where a < b, else 0", 2, Takes::kAnything},
    {"tenon.equal", "1 where a = b, else 0", 2, Takes::kAnything},
    {"tenon.hash", "Random bits from a key and a counter", 2, Takes::kBits},
};

void require_same_shape(Value a, Value b) {
  require(a.shape() == b.shape(), "the operands' shapes differ: ", a.shape(), " and ", b.shape());
}

Types infer_pointwise(Node node, size_t operands, Takes takes) {
  require_inputs(node, operands);
  const Value first = node.input(0);
  for (const Value other : node.inputs()) {
    require_same_dtype(first, other);
    require_same_shape(first, other);
  }
  const char* given = dtype_name(first.dtype());
  if (takes == Takes::kReals) require_real(first);
  require(takes != Takes::kIntegers || !is_real(first.dtype()), "it needs integers, not ", given);
  require(takes != Takes::kBits || first.dtype() == TENON_I64, "it needs i64, not ", given);
  return {first.type()};
}

Types infer_unchanged(Node node) { return {only_input(node).type()}; }

Types infer_uniform(Node node) {
  return {make_type(TENON_F32, shape_of(infer_pointwise(node, 1, Takes::kBits)[0]))};
}

Types infer_cast(Node node) { return {make_type(read_dtype(node), only_input(node).shape())}; }

Value cast_gradient(Node node, const Values& dy, size_t /*input*/) {
  return cast(dy[0], node.input(0).dtype());
}

Types infer_select(Node node) {
  require_inputs(node, 3);
  require_same_dtype(node.input(1), node.input(2));
  for (const Value other : node.inputs()) require_same_shape(node.input(0), other);
  return {node.input(1).type()};
}

Value select_gradient(Node node, const Values& dy, size_t input) {
  return input == 0 ? Value() : routed(node.input(0), input == 1, dy[0]);
}

// From the result, which the next layer keeps anyway.
Value relu_gradient(Node node, const Values& dy, size_t /*input*/) {
  return routed(less(0, node.output()), true, dy[0]);
}

// It shares no node with the forward pass, which would then store a tensor of sigmoids for it.
Value silu_gradient(Node node, const Values& dy, size_t /*input*/) {
  const Value x = node.input(0);
  const Value gate = 1 / (1 + exp(-x));
  return dy[0] * (gate * (1 + x * (1 - gate)));
}

// From the cosine, which every backend has. Alone, cos(x - pi/2) would lose all digits of a small
// x, and at x = 10^5 the rounding of the difference would put it off by 0.004. So small angles take
// the Taylor series, and the others make up for that rounding: with y = x - pi/2 - e,
//   cos y = sin(x - e) = sin x cos e - cos x sin e.
// Beyond 2^24, where neighbouring numbers are 2 or more apart, the result is only bounded by 1.
Values decompose_sin(Node node) {
  constexpr float kHalfPi = std::numbers::pi / 2;
  constexpr double kHalfPiRest = std::numbers::pi / 2 - kHalfPi;
  // The cast also keeps the steps in f32 under bf16.
  const Value x = emit("tenon.cast", node.inputs(), {{"dtype", TENON_F32}});
  const Value y = x - kHalfPi;
  const Value is_small = less(abs(x), 1);
  const Value e = select(is_small, x, x - y - kHalfPi - kHalfPiRest);
  Value series = full_like(e, 1);
  for (const int n : {9, 7, 5, 3}) series = 1 - series * (e * e) * (1.0 / (n * (n - 1)));
  const Value sin_e = e * series;
  const Value sin_x = maximum(minimum((cos(y) + cos(x) * sin_e) / cos(e), 1), -1);
  return {cast(select(is_small, sin_e, sin_x), node.input(0).dtype())};
}

}  // namespace

void offer_pointwise(const Registrar& registrar) {
  for (const Rule& rule : kRules) {
    const auto infer = [&rule](Node node) {
      return infer_pointwise(node, rule.operands, rule.takes);
    };
    const auto gradient = [&rule](Node node, const Values& dy, size_t input) {
      if (rule.gradient == nullptr) return Value();
      return rule.gradient({node.input(0), node.input(1), node.output(), dy[0], input == 0});
    };
    registrar.op({rule.name, rule.help}, {infer, gradient});
  }
  registrar.op({"tenon.sin", "The sine"},
               {[](Node node) { return infer_pointwise(node, 1, Takes::kReals); },
                [](Node node, const Values& dy, size_t) { return dy[0] * cos(node.input(0)); },
                decompose_sin});
  registrar.op({"tenon.silu", "x * sigmoid(x)"},
               {[](Node node) { return infer_pointwise(node, 1, Takes::kReals); }, silu_gradient,
                [](Node node) { return Values{node.input(0) * sigmoid(node.input(0))}; }});
  registrar.op({"tenon.uniform", "A real in [0, 1) from random bits"}, {infer_uniform});
  registrar.op({"tenon.cast", "The same numbers in another type", {kDtype}},
               {infer_cast, cast_gradient});
  registrar.op({"tenon.select", "One of two, by a condition"}, {infer_select, select_gradient});
  registrar.op({"tenon.stop_gradient", "x, with no gradient"},
               {infer_unchanged, no_gradient, [](Node node) { return node.inputs(); }});
  registrar.op({"tenon.with_slope", "y, as a function of x with the given derivative"},
               {[](Node node) { return infer_pointwise(node, 3, Takes::kReals); },
                [](Node node, const Values& dy, size_t input) {
                  return input == 1 ? dy[0] * node.input(2) : Value();
                },
                [](Node node) { return Values{node.input(0)}; }});
  registrar.op({"tenon.relu", "max(x, 0)"}, {infer_unchanged, relu_gradient, [](Node node) {
                                               return Values{maximum(node.input(0), 0)};
                                             }});
}

}  // namespace tenon::ops
