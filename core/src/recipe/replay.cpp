#include "recipe/replay.hpp"

#include <set>

#include "compiler/graph/graph.hpp"
#include "tenon/images.hpp"
#include "tenon/nn.hpp"

namespace tenon::recipe {
namespace {

// A file may name no op that reaches a state, a secret or another rank.
bool is_plain_op(std::string_view op) {
  static const std::set<std::string_view> kOps{"abs",        "adaptive_avg_pool2d",
                                               "attention",  "adaptive_max_pool2d",
                                               "avg_pool2d", "batched_gather",
                                               "broadcast",  "cast",
                                               "concat",     "constant",
                                               "cos",        "erf",
                                               "exp",        "gather",
                                               "iota",       "log",
                                               "max_pool2d", "neg",
                                               "normalize",  "pad",
                                               "recurrent",  "reduce_argmax",
                                               "reduce_max", "reduce_sum",
                                               "relu",       "resize",
                                               "sigmoid",    "sin",
                                               "slice",      "softmax_cross_entropy",
                                               "sqrt",       "stop_gradient",
                                               "tanh",       "transpose",
                                               "unfold"};
  return kOps.contains(op);
}

bool broadcasts(std::string_view op) {
  static const std::set<std::string_view> kOps{"add", "div", "equal", "less",   "max",
                                               "min", "mod", "mul",   "select", "sub"};
  return kOps.contains(op);
}

// A constant takes the result's shape itself, as in a layer's `x * 0.5`, which passes look for.
Value broadcasting(const std::string& op, Values operands) {
  require(!operands.empty(), op, " needs operands");
  const auto elements = [](Value x) { return std::pair(x.elements(), x.rank()); };
  const Shape largest = std::ranges::max(operands, {}, elements).shape();
  for (Value& operand : operands) {
    const tenon_node& node = *operand.get()->node;
    if (node.op != "tenon.constant" || operand.rank() > 0) continue;
    tenon_attrs attrs = node.attrs;
    attrs.entries["shape"] = largest;
    operand = operand.graph().emit_with("tenon.constant", {}, &attrs).output();
  }
  return pointwise(op.c_str(), operands);
}

Shape window_pair(AttrsView attrs, const char* name) {
  constexpr int64_t kMost = 1 << 20;
  Shape pair = attrs.ints(name);
  require(pair.size() == 2 && std::ranges::min(pair) >= 0 && std::ranges::max(pair) <= kMost, "'",
          name, "' must be two numbers from 0 to ", kMost);
  return pair;
}

Value convolve(Value x, Value weights, AttrsView attrs) {
  const Sliding sliding{window_pair(attrs, "stride"), window_pair(attrs, "padding"),
                        window_pair(attrs, "dilation"), attrs.integer("groups")};
  if (!attrs.has("output_padding")) return conv2d(x, weights, sliding);
  require(std::max(x.elements(), weights.elements()) < int64_t{1} << 40 && sliding.groups > 0 &&
              sliding.groups < 1 << 20,
          "the transposed convolution is too large");
  return conv_transpose2d(x, weights, sliding, window_pair(attrs, "output_padding"));
}

Value unbiased(Value variance, AttrsView attrs) {
  const auto count = static_cast<double>(attrs.integer("count"));
  require(count > 1, "it needs more than one value for each variance, but gets one; a batch norm ",
          "cannot train on a batch of one sample, so choose another batch size");
  return variance * (count / (count - 1));
}

// The functions of the SDK, so that a converted model has the same graph as its recipe.
Value apply_function(std::string_view op, const Values& inputs, AttrsView attrs) {
  static const std::map<std::string_view, Value (*)(Value)> kActivations{
      {"gelu", nn::gelu},           {"hardsigmoid", nn::hardsigmoid},
      {"hardswish", nn::hardswish}, {"mish", nn::mish},
      {"silu", nn::silu},           {"softplus", nn::softplus}};
  require(!inputs.empty(), "the op '", op, "' is unknown, or needs an input");
  const Value x = inputs[0];
  if (inputs.size() == 2 && op == "convolution") return convolve(x, inputs[1], attrs);
  if (inputs.size() == 2 && op == "matmul") {
    return matmul(x, inputs[1], attrs.flag("transpose_a"), attrs.flag("transpose_b"));
  }
  require(inputs.size() == 1, "the op '", op, "' is unknown, or takes other inputs");
  if (kActivations.contains(op)) return kActivations.at(op)(x);
  if (op == "elu") return nn::elu(x, attrs.real("alpha"));
  if (op == "hardtanh") return nn::hardtanh(x, attrs.real("low"), attrs.real("high"));
  if (op == "pow") return nn::pow(x, attrs.real("exponent"));
  if (op == "softmax") return nn::softmax(x, attrs.integer("axis"));
  if (op == "log_softmax") return nn::log_softmax(x, attrs.integer("axis"));
  if (op == "mean") return mean(x, attrs.ints("axes"));
  if (op == "reshape") return reshape(x, attrs.ints("shape"));
  if (op == "unbiased") return unbiased(x, attrs);
  require(op == "result", "the op '", op, "' is unknown");
  const Value result = Node(x.get()->node).output(attrs.integer("index"));
  require(bool(result), "its input has no such result");
  return result;
}

Value random_keys(tenon_scope& scope, AttrsView attrs) {
  const int64_t stream = attrs.integer("stream");
  if (!attrs.flag("shared")) {
    return hash(scope.job_value(scope.training() ? TENON_JOB_SAMPLE_KEYS : TENON_JOB_ROW_KEYS),
                stream);
  }
  const Value key = hash(scope.job_value(TENON_JOB_KEY), stream);
  return scope.training() ? hash(key, scope.job_value(TENON_JOB_STEP)) : key;
}

Value uniform_like(Value keys, Value x) {
  return reshape(random_uniform(keys, {x.elements() / keys.elements()}), x.shape());
}

}  // namespace

tenon_attrs Replay::attrs_for_batch(const GraphFile::Node& node) const {
  tenon_attrs attrs = node.attrs;
  const int64_t rows = arguments_.at(0).dim(0);
  for (const auto& [name, at] : node.per_sample) {
    int64_t& number = std::get<Shape>(attrs.entries.at(name))[at];
    require(number <= (int64_t{1} << 48) / rows, "'", name, "' is too large for this batch");
    number *= rows;
  }
  return attrs;
}

const GraphFile::Variable& Replay::variable_of(AttrsView attrs) const {
  const auto index = static_cast<size_t>(attrs.integer("index"));
  require(index < file_.variables.size(), "there is no such variable");
  return file_.variables[index];
}

Value Replay::emit_node(const GraphFile::Node& node, tenon_scope& scope) const {
  const tenon_attrs sized_attrs = attrs_for_batch(node);
  const AttrsView attrs(&sized_attrs);
  Values inputs;
  inputs.reserve(node.inputs.size());
  for (const size_t input : node.inputs) inputs.push_back(values_[input]);

  const std::string& op = node.op;
  if (is_plain_op(op)) {
    return scope.graph().emit_with(text("tenon.", op).c_str(), inputs, attrs).output();
  }
  if (broadcasts(op)) return broadcasting("tenon." + op, inputs);
  if (op == "variable") return scope.shared_variable(file_.name_of(variable_of(attrs)));
  if (op == "keys") return random_keys(scope, attrs);
  if (op == "random" && inputs.size() == 2) return uniform_like(inputs[0], inputs[1]);
  if (op == "input") {
    const auto index = static_cast<size_t>(attrs.integer("index"));
    require(index < arguments_.size(), "there is no such input");
    return arguments_[index];
  }
  if (op == "update" && inputs.size() == 1) {
    const GraphFile::Variable& variable = variable_of(attrs);
    require(&function_ == &file_.train && variable.module == node.module,
            "only its own module may update a variable, and only in training");
    scope.assign(variable.name, inputs[0]);
    return inputs[0];
  }
  return apply_function(op, inputs, attrs);
}

void Replay::emit_until(size_t end, tenon_scope& scope) {
  while (values_.size() < end) values_.push_back(emit_node(function_.nodes[values_.size()], scope));
}

}  // namespace tenon::recipe
