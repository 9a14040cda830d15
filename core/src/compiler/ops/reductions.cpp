// Sums and maxima along axes.
#include "compiler/ops/rules.hpp"

namespace tenon::ops {
namespace {

Types infer_reduction(Node node) {
  const Value x = only_input(node);
  return {make_type(x.dtype(), reduced_shape(x.shape(), read_axes(node, x.rank())))};
}

Types infer_argmax(Node node) {
  const Shape shape = shape_of(infer_reduction(node)[0]);
  const int64_t candidates = node.input(0).elements() / element_count(shape);
  require(candidates <= INT32_MAX, "a place among ", candidates, " elements does not fit in i32");
  return {make_type(TENON_I32, shape)};
}

Value sum_gradient(Node node, const Values& dy, size_t /*input*/) {
  return broadcast(dy[0], node.input(0).shape());
}

}  // namespace

Value max_gradient(Value x, const Shape& axes, Value dy) {
  Shape window(x.rank(), 1);
  for (const int64_t axis : axes) window[axis] = x.dim(axis);
  const Value places = reshape(iota(x.graph(), TENON_I32, {element_count(window)}), window);
  return select(equal(argmax(x, axes), places), dy, 0);
}

void offer_reductions(const Registrar& registrar) {
  registrar.op({"tenon.reduce_sum", "The sum along axes", {kAxes}},
               {infer_reduction, sum_gradient});
  registrar.op({"tenon.reduce_max", "The largest value along axes", {kAxes}},
               {infer_reduction, [](Node node, const Values& dy, size_t) {
                  return max_gradient(node.input(0), node.attrs().ints("axes"), dy[0]);
                }});
  registrar.op({"tenon.reduce_argmax", "The place of the first largest value along axes", {kAxes}},
               {infer_argmax});
}

}  // namespace tenon::ops
