// An ONNX model as it grows, and its bytes. Field numbers are those of onnx.proto.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <variant>

#include "../common/protobuf.hpp"
#include "tenon/base.hpp"

namespace tenon::onnx {

constexpr int64_t kOpset = 17;

// TensorProto.DataType. A model's reals are exported as floats, and its integers as int64.
enum Type : int64_t { kFloat = 1, kInt32 = 6, kInt64 = 7, kString = 8, kBool = 9, kDouble = 11 };
inline Type type_of(tenon_dtype dtype) { return is_real(dtype) ? kFloat : kInt64; }

using Names = std::vector<std::string>;
using Attributes = std::map<std::string, std::variant<int64_t, Shape, std::string, Names>>;

// The graph's input or output, whose first axis is the batch.
struct Port {
  std::string name;
  Type type;
  Shape sample;
  std::string description;
};

class Document {
 public:
  // What is added from now on is laid to this, in messages.
  void set_origin(std::string origin) { origin_ = std::move(origin); }

  // These give the names of the new tensors, or those of equal ones that are there already.
  Names add(const std::string& op, const Names& inputs, const Attributes& attributes, int outputs);
  std::string add(const std::string& op, const Names& inputs, const Attributes& attributes = {}) {
    return add(op, inputs, attributes, 1)[0];
  }
  std::string real(float value);
  std::string wide_real(double value);
  // Each string's position in `keys`, looked up in `values`, or else `otherwise`.
  std::string look_up(const std::string& strings, const Names& keys, const Shape& values,
                      int64_t otherwise);
  // Gives a tensor the name by which other nodes read it.
  void define(const std::string& name, const std::string& tensor);
  std::string integer(int64_t value);
  std::string integers(const Shape& values);

  // `values` is called only by `encode`.
  void add_weights(const std::string& name, const Shape& shape,
                   std::function<std::vector<float>()> values);

  // The origin of the first thing that the other has differently; null if there is none.
  const std::string* first_difference(const Document& other) const;

  // Leaves out what `result` does not need.
  std::string encode(const std::vector<Port>& inputs, const Port& output, const std::string& result,
                     const std::map<std::string, std::string>& metadata) const;

 private:
  struct Entry {
    ProtoMessage body;  // a NodeProto or a TensorProto, without the names of `outputs`
    bool is_node = false;
    Names inputs{};
    Names outputs{};
    std::string origin{};
    int64_t weight_bytes = 0;
    std::function<std::vector<float>()> weights{};
  };

  Names find_or_add(Entry entry, const std::string& stem, int outputs);
  std::string constant(Type type, const Shape& shape, std::span<const std::byte> data);
  std::vector<const Entry*> needed_for(const std::string& result) const;

  std::string origin_;
  bool looks_up_ = false;
  std::vector<Entry> entries_;
  std::map<std::string, size_t> by_body_;
};

}  // namespace tenon::onnx
