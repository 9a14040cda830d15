#include "compiler/ops/rules.hpp"

namespace tenon::ops {

void require_inputs(Node node, size_t count) {
  const size_t given = node.inputs().size();
  require(given == count, "it takes ", count, count == 1 ? " input" : " inputs", ", not ", given);
}

Value only_input(Node node) {
  require_inputs(node, 1);
  return node.input(0);
}

void require_real(Value value) {
  require(is_real(value.dtype()), "it needs reals, not ", dtype_name(value.dtype()));
}

void require_same_dtype(Value a, Value b) {
  require(a.dtype() == b.dtype(), "the operands' types differ: ", dtype_name(a.dtype()), " and ",
          dtype_name(b.dtype()));
}

void require_factors(Node node) {
  require_inputs(node, 2);
  require_real(node.input(0));
  require_same_dtype(node.input(0), node.input(1));
}

void require_rank(const char* what, const Shape& shape, int64_t rank) {
  require(std::ssize(shape) == rank, what, " must have ", rank, " axes, but the shape is ", shape);
}

void require_type(const char* what, Value value, tenon_dtype dtype, const Shape& shape) {
  require(value.dtype() == dtype && value.shape() == shape, what, " must be ", dtype_name(dtype),
          " ", shape, ", not ", dtype_name(value.dtype()), " ", value.shape());
}

int64_t read_length(Node node, const char* name, int64_t least) {
  const int64_t length = node.attrs().integer(name);
  require(length >= least && length <= kMaxLength, "'", name, "' must be from ", least, " to ",
          kMaxLength, ", not ", length);
  return length;
}

int64_t read_axis(Node node, int64_t rank) {
  const int64_t axis = node.attrs().integer("axis");
  require(axis >= 0 && axis < rank, "there is no axis ", axis, " among ", rank, " axes");
  return axis;
}

Shape read_axes(Node node, int64_t rank) {
  Shape axes = node.attrs().ints("axes");
  int64_t previous = -1;
  for (const int64_t axis : axes) {
    require(axis > previous && axis < rank, "'axes' must ascend, from 0 to at most ", rank - 1,
            ", but is ", axes);
    previous = axis;
  }
  return axes;
}

Shape read_shape(Node node) {
  Shape shape = node.attrs().ints("shape");
  int64_t elements = 1;
  for (const int64_t dim : shape) {
    require(dim >= 1, "the shape ", shape, " is empty");
    require(dim <= kMaxLength / elements, "the shape ", shape, " is too large");
    elements *= dim;
  }
  return shape;
}

tenon_dtype read_dtype(Node node) {
  const int64_t dtype = node.attrs().integer("dtype");
  require(dtype >= TENON_F32 && dtype <= TENON_U8, "unknown dtype ", dtype);
  return static_cast<tenon_dtype>(dtype);
}

Shape reduced_shape(Shape shape, const Shape& axes) {
  for (const int64_t axis : axes) shape[axis] = 1;
  return shape;
}

tenon_dtype index_dtype(int64_t limit) { return limit <= INT32_MAX ? TENON_I32 : TENON_I64; }

Value view(Value x, const Shape& shape, int64_t offset, const Shape& strides) {
  return emit("tenon.view", {x}, {{"shape", shape}, {"offset", offset}, {"strides", strides}});
}

}  // namespace tenon::ops
