#include "tensors.hpp"

#include <numeric>

namespace tenon::onnx {
namespace {

// Axes of length 1 may lie anywhere.
Shape long_axes(const Tensor& tensor, Shape order) {
  std::erase_if(order, [&](int64_t axis) { return tensor.shape[axis] == 1; });
  return order;
}

bool lies_in(const Tensor& tensor, const Shape& order) {
  return long_axes(tensor, tensor.order) == long_axes(tensor, order);
}

// Whether ONNX's own broadcasting, which adds ones in front, gives it this order.
bool broadcasts_to(const Tensor& tensor, const Shape& order) {
  if (tensor.stored.size() > order.size() || !lies_in(tensor, order)) return false;
  Shape aligned = tensor.stored;
  aligned.insert(aligned.begin(), order.size() - aligned.size(), 1);
  return aligned == permuted(tensor.shape, order);
}

}  // namespace

Shape ascending(size_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Shape permuted(const Shape& values, Shape axes) {
  std::ranges::transform(axes, axes.begin(), [&](int64_t axis) { return values[axis]; });
  return axes;
}

int64_t index_of(int64_t axis, const Shape& order) {
  return std::ranges::find(order, axis) - order.begin();
}

Shape pytorch_order(size_t rank) { return rank == 4 ? Shape{0, 3, 1, 2} : ascending(rank); }

Tensor laid_out(std::string name, const Shape& shape, const Shape& order) {
  return {std::move(name), permuted(shape, order), shape, order};
}

Tensor scalar(std::string name, size_t rank) {
  return {std::move(name), {}, Shape(rank, 1), ascending(rank)};
}

std::string TensorWriter::length(int64_t traced) {
  if (!grows(traced)) return integer(traced);
  const std::string batch = add("Gather", {add("Shape", {input_}), integer(0)});
  const std::string rest = traced == batch_ ? "" : length(traced / batch_);
  return rest.empty() ? batch : add("Mul", {batch, rest});
}

std::string TensorWriter::lengths(const Shape& traced) {
  if (std::ranges::none_of(traced, [&](int64_t dim) { return grows(dim); })) {
    return integers(traced);
  }
  Names parts;
  for (const int64_t dim : traced) {
    parts.push_back(grows(dim) ? add("Unsqueeze", {length(dim), integers({0})}) : integers({dim}));
  }
  return add("Concat", parts, {{"axis", 0}});
}

std::string TensorWriter::with_shape(const std::string& name, const Shape& from, const Shape& to) {
  if (from == to) return name;
  Shape inferred = to;
  const auto growing = std::ranges::find_if(inferred, [&](int64_t dim) { return grows(dim); });
  if (growing != inferred.end()) *growing = -1;
  return add("Reshape", {name, lengths(inferred)});
}

std::string TensorWriter::arrange(const Tensor& tensor, const Shape& order) {
  if (lies_in(tensor, order)) {
    return with_shape(tensor.name, tensor.stored, permuted(tensor.shape, order));
  }
  Shape indices;
  for (const int64_t axis : order) indices.push_back(index_of(axis, tensor.order));
  return add("Transpose", {arrange(tensor, tensor.order)}, {{"perm", indices}});
}

Tensor TensorWriter::expand(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape == shape) return tensor;
  const Shape& order = tensor.order;
  return laid_out(add("Expand", {arrange(tensor, order), lengths(permuted(shape, order))}), shape,
                  order);
}

Tensor TensorWriter::reshape(const Tensor& tensor, const Shape& shape) {
  const Shape order = ascending(tensor.order.size());
  if (lies_in(tensor, order)) return {tensor.name, tensor.stored, shape, ascending(shape.size())};
  return {arrange(tensor, order), tensor.shape, shape, ascending(shape.size())};
}

Tensor TensorWriter::pointwise(const std::string& op, const std::vector<Tensor>& operands,
                               const Attributes& attributes) {
  // The largest stays as it lies.
  const Shape& order = std::ranges::max_element(operands, {}, [](const Tensor& operand) {
                         return element_count(operand.shape);
                       })->order;
  Names inputs;
  Shape shape(order.size(), 1);
  size_t rank = 0;
  for (const Tensor& operand : operands) {
    const bool ready = broadcasts_to(operand, order);
    inputs.push_back(ready ? operand.name : arrange(operand, order));
    rank = std::max(rank, ready ? operand.stored.size() : order.size());
    std::ranges::transform(shape, operand.shape, shape.begin(), std::ranges::max);
  }
  Tensor result = laid_out(add(op, inputs, attributes), shape, order);
  result.stored.erase(result.stored.begin(), result.stored.end() - static_cast<int64_t>(rank));
  return result;
}

Tensor TensorWriter::coordinates(const Shape& shape, int64_t axis) {
  Tensor range = scalar(add("Range", {integer(0), length(shape[axis]), integer(1)}), shape.size());
  range.stored = {shape[axis]};
  range.shape[axis] = shape[axis];
  return range;
}

Tensor TensorWriter::as_number(const Tensor& truth, Type type) {
  Tensor number = truth;
  number.name = add("Cast", {truth.name}, {{"to", type}});
  truths_[number.name] = truth.name;
  return number;
}

Tensor TensorWriter::as_truth(Tensor number) {
  const auto known = truths_.find(number.name);
  number.name =
      known != truths_.end() ? known->second : add("Cast", {number.name}, {{"to", kBool}});
  return number;
}

}  // namespace tenon::onnx
