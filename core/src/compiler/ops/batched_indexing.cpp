// Indexing within each sample. These ops say outright that no index leaves its sample.
#include "compiler/ops/windows.hpp"

namespace tenon::ops {
namespace {

// The first input is [N, rows, width], and the indices are [N, count].
void require_operands(Node node, bool a_row_for_each_index) {
  require_inputs(node, 2);
  const Value rows = node.input(0);
  const Value indices = node.input(1);
  require_rank("the rows", rows.shape(), 3);
  require_rank("the indices", indices.shape(), 2);
  require(indices.dtype() == TENON_I32 || indices.dtype() == TENON_I64,
          "the indices must be i32 or i64, not ", dtype_name(indices.dtype()));
  require(rows.dim(0) == indices.dim(0) && (!a_row_for_each_index || rows.dim(1) == indices.dim(1)),
          "the rows ", rows.shape(), " and the indices ", indices.shape(), " do not match");
}

Types with_rows(Node node, int64_t rows) {
  const Value x = node.input(0);
  return {make_type(x.dtype(), {x.dim(0), rows, x.dim(2)})};
}

// Into all the samples' tables laid end to end.
Value flat_indices(Value indices, int64_t rows) {
  const int64_t samples = indices.dim(0);
  if (index_dtype(samples * rows) == TENON_I64) indices = cast(indices, TENON_I64);
  const Value first = iota(indices.graph(), indices.dtype(), indices.shape()) * rows;
  return select(in_range(indices, rows), first + indices, -1);
}

Value batched_scatter_add(Value updates, Value indices, int64_t size) {
  return emit("tenon.batched_scatter_add", {updates, indices}, {{"size", size}});
}

Types infer_batched_gather(Node node) {
  require_operands(node, false);
  return with_rows(node, node.input(1).dim(1));
}

Value batched_gather_gradient(Node node, const Values& dy, size_t /*input*/) {
  return batched_scatter_add(dy[0], node.input(1), node.input(0).dim(1));
}

Values decompose_batched_gather(Node node) {
  const Value tables = node.input(0);
  return {gather(reshape(tables, {tables.dim(0) * tables.dim(1), tables.dim(2)}),
                 flat_indices(node.input(1), tables.dim(1)))};
}

Types infer_batched_scatter_add(Node node) {
  require_operands(node, true);
  return with_rows(node, read_length(node, "size", 1));
}

Value batched_scatter_add_gradient(Node node, const Values& dy, size_t /*input*/) {
  return emit("tenon.batched_gather", {dy[0], node.input(1)});
}

Values decompose_batched_scatter_add(Node node) {
  const Value tables = node.output();
  return {reshape(scatter_add(node.input(0), flat_indices(node.input(1), tables.dim(1)),
                              tables.dim(0) * tables.dim(1)),
                  tables.shape())};
}

Types infer_merge(Node node) {
  require_operands(node, true);
  read_length(node, "size", 1);
  return {node.input(0).type()};
}

Values decompose_merge(Node node) {
  const Value indices = node.input(1);
  const int64_t samples = indices.dim(0);
  const int64_t count = indices.dim(1);
  const Value same =
      equal(reshape(indices, {samples, count, 1}), reshape(indices, {samples, 1, count}));
  const Value first = reshape(argmax(same, {2}), indices.shape());
  const Value inside = in_range(indices, node.attrs().integer("size"));
  return {batched_scatter_add(node.input(0), select(inside, first, -1), count)};
}

}  // namespace

void offer_batched_indexing(const Registrar& registrar) {
  constexpr uint64_t kBoth = 0b11;
  registrar.op({"tenon.batched_gather", "Rows of each sample's own table, by index"},
               {infer_batched_gather, batched_gather_gradient, decompose_batched_gather, 0, kBoth});
  registrar.op({"tenon.batched_scatter_add", "Sums updates into each sample's own table", {kSize}},
               {infer_batched_scatter_add, batched_scatter_add_gradient,
                decompose_batched_scatter_add, 0, kBoth});
  registrar.op(
      {"tenon.merge_rows", "Adds each sample's rows of one index into the first of them", {kSize}},
      {infer_merge, {}, decompose_merge, 0, kBoth});
}

}  // namespace tenon::ops
