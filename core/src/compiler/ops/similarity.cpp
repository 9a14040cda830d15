// What clustering and neighbour search are made of. With kernels, none stores all its products.
#include "compiler/ops/windows.hpp"

namespace tenon::ops {
namespace {

constexpr Option kTopCount{"count", TENON_OPTION_INT, nullptr, "Values kept for each row"};
constexpr Option kStrict{"strict", TENON_OPTION_BOOL, "false",
                         "Multiply as at fp32 in any session"};
constexpr Option kBound{"bound", TENON_OPTION_REAL, nullptr, "No element is larger in size"};

constexpr int64_t kMostTop = 2048;

void require_operand(const char* what, Value x, tenon_dtype dtype, int64_t rank) {
  require_rank(what, x.shape(), rank);
  require(x.dtype() == dtype, what, " must be ", dtype_name(dtype), ", not ",
          dtype_name(x.dtype()));
  require(x.dim(0) <= INT32_MAX && x.dim(-1) <= INT32_MAX, what, " are too many: ", x.shape());
}

// The others' leading axes are those of their offsets.
void require_products(Node node, int64_t leading_axes) {
  require_inputs(node, 3);
  require_operand("the rows", node.input(0), TENON_F32, 2);
  require_operand("the others", node.input(1), TENON_F32, leading_axes + 1);
  require_operand("the offsets", node.input(2), TENON_F32, leading_axes);
  Shape others = node.input(2).shape();
  others.push_back(node.input(0).dim(1));
  require(node.input(1).shape() == others, "the others must be ", others, ", not ",
          node.input(1).shape());
}

Types values_and_places(int64_t rows, int64_t columns) {
  return {make_type(TENON_F32, {rows, columns}), make_type(TENON_I32, {rows, columns})};
}

Value all_scores(Node node) {
  const Value rows = node.input(0);
  const int64_t others = node.input(2).elements();
  return wide_matmul(rows, reshape(node.input(1), {others, rows.dim(1)}), false, true) +
         reshape(node.input(2), {others});
}

Types infer_largest(Node node) {
  require_products(node, 2);
  return values_and_places(node.input(0).dim(0), node.input(1).dim(0));
}

Values decompose_largest(Node node) {
  const Shape shape = node.output().shape();
  const Value scores = reshape(all_scores(node), {shape[0], shape[1], node.input(1).dim(1)});
  return {reshape(max(scores, {2}), shape), reshape(argmax(scores, {2}), shape)};
}

Types top_of(Node node, int64_t candidates) {
  const int64_t count = read_length(node, "count", 1);
  require(count <= std::min(candidates, kMostTop), "'count' must be at most ",
          std::min(candidates, kMostTop), ", not ", count);
  return values_and_places(node.input(0).dim(0), count);
}

Types infer_top_k(Node node) {
  require_operand("the values", only_input(node), TENON_F32, 2);
  return top_of(node, node.input(0).dim(1));
}

// An element's rank is the number of those that come before it.
Values decompose_top_k(Node node) {
  const Value x = node.input(0);
  const Shape shape = node.output().shape();
  const auto along = [&](Value values, int64_t axis) {
    return reshape(values, {x.dim(0), axis == 1 ? x.dim(1) : 1, axis == 2 ? x.dim(1) : 1});
  };
  const Value own = along(x, 1);
  const Value other = along(x, 2);
  const Value columns = iota(x.graph(), TENON_I32, x.shape(), 1);
  const Value earlier = cast(less(along(columns, 2), along(columns, 1)), TENON_F32);
  const Value ranks = sum(select(equal(own, other), earlier, less(own, other)), {2});
  const Value wanted = iota(x.graph(), TENON_F32, {shape[1], 1});
  const Value places = reshape(argmax(equal(along(ranks, 2), wanted), {2}), shape);
  const Value table = reshape(x, {x.dim(0), x.dim(1), 1});
  return {reshape(emit("tenon.batched_gather", {table, places}), shape), places};
}

Types infer_top_products(Node node) {
  require_products(node, 1);
  return top_of(node, node.input(1).dim(0));
}

Values decompose_top_products(Node node) {
  const Attrs attrs{{"count", node.attrs().integer("count")}};
  return node.graph().emit("tenon.top_k", {all_scores(node)}, attrs).outputs();
}

Types infer_segment_sums(Node node) {
  require_inputs(node, 2);
  const Value rows = node.input(0);
  const Value labels = node.input(1);
  require_operand("the rows", rows, TENON_F32, 2);
  require_operand("the labels", labels, TENON_I32, 2);
  require(rows.dim(0) == labels.dim(0), "the rows ", rows.shape(), " and the labels ",
          labels.shape(), " do not match");
  const double bound = node.attrs().real("bound");
  require(bound >= 1e-20 && bound <= 1e20, "'bound' must be from 1e-20 to 1e20");
  const int64_t size = read_length(node, "size", 1);
  return {make_type(TENON_F32, {labels.dim(1), size, rows.dim(1)}),
          make_type(TENON_I32, {labels.dim(1), size})};
}

Values decompose_segment_sums(Node node) {
  const Value labels = node.input(1);
  const int64_t size = node.attrs().integer("size");
  Values sums;
  for (int64_t set = 0; set < labels.dim(1); ++set) {
    const Value own = reshape(slice(labels, 1, set, 1), {labels.dim(0)});
    sums.push_back(scatter_add(node.input(0), own, size));
  }
  const Value members = equal(reshape(labels, {labels.dim(0), labels.dim(1), 1}),
                              iota(labels.graph(), TENON_I32, {size}));
  return {reshape(concat(sums, 0), node.output().shape()),
          reshape(sum(members, {0}), node.output(1).shape())};
}

}  // namespace

void offer_similarity(const Registrar& registrar) {
  registrar.op(
      {"tenon.largest_product", "Each row's largest product in each set of others", {kStrict}},
      {infer_largest, no_gradient, decompose_largest});
  registrar.op({"tenon.top_k", "Each row's largest values, in order", {kTopCount}},
               {infer_top_k, no_gradient, decompose_top_k});
  registrar.op({"tenon.top_products",
                "Each row's largest products with others, in order",
                {kTopCount, kStrict}},
               {infer_top_products, no_gradient, decompose_top_products});
  registrar.op({"tenon.segment_sums", "Sums and counts the rows of each label", {kSize, kBound}},
               {infer_segment_sums, no_gradient, decompose_segment_sums});
}

}  // namespace tenon::ops
