// Tenon's values as ONNX tensors. Transposes, reshapes and broadcasts wait until an operator needs
// them, so images stay channels-first between convolutions and a bias stays a vector.
#pragma once

#include "document.hpp"

namespace tenon::onnx {

struct Tensor {
  std::string name;
  Shape stored;  // the shape that ONNX has for it
  Shape shape;   // the value's, but 1 along an axis that is still to be broadcast
  Shape order;   // the value's axes as they lie in memory, outermost first
};

Shape ascending(size_t rank);
Shape permuted(const Shape& values, Shape axes);
// Where `axis` lies in `order`.
int64_t index_of(int64_t axis, const Shape& order);
// PyTorch's order for a batch of that rank: only images differ from Tenon's.
Shape pytorch_order(size_t rank);
// For an operator's result, which has the value's axes in `order`.
Tensor laid_out(std::string name, const Shape& shape, const Shape& order);
Tensor scalar(std::string name, size_t rank);

class TensorWriter : public Document {
 public:
  // `batch` is a prime, and a length that it divides grows with the first axis of `input`.
  TensorWriter(std::string input, int64_t batch) : input_(std::move(input)), batch_(batch) {}

  // An int64 scalar and an int64 vector, for any batch.
  std::string length(int64_t traced);
  std::string lengths(const Shape& traced);

  // The name of a tensor with these axes in this order.
  std::string arrange(const Tensor& tensor, const Shape& order);
  // With nothing left to broadcast.
  Tensor expand(const Tensor& tensor, const Shape& shape);
  Tensor reshape(const Tensor& tensor, const Shape& shape);
  // An operator that broadcasts its operands, which have one rank.
  Tensor pointwise(const std::string& op, const std::vector<Tensor>& operands,
                   const Attributes& attributes = {});
  // Each element's coordinate along `axis`, as int64.
  Tensor coordinates(const Shape& shape, int64_t axis);

  // From booleans to ones and zeros, and back.
  Tensor as_number(const Tensor& truth, Type type);
  Tensor as_truth(Tensor number);

 private:
  bool grows(int64_t length) const { return length > 0 && length % batch_ == 0; }
  std::string with_shape(const std::string& name, const Shape& from, const Shape& to);

  std::string input_;
  int64_t batch_;
  std::map<std::string, std::string> truths_;  // by the numbers that were made of them
};

}  // namespace tenon::onnx
