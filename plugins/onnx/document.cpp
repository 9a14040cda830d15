#include "document.hpp"

#include <ranges>
#include <set>

namespace tenon::onnx {
namespace {

constexpr int64_t kIrVersion = 8;
constexpr const char* kMlDomain = "ai.onnx.ml";
constexpr int64_t kMlOpset = 2;
constexpr int64_t kMaxBytes = INT32_MAX;

// The fields of GraphProto, NodeProto and TensorProto.
enum GraphField { kNode = 1, kGraphName = 2, kInitializer = 5, kInput = 11, kOutput = 12 };
enum NodeField {
  kNodeInput = 1,
  kNodeOutput = 2,
  kNodeName = 3,
  kOp = 4,
  kAttribute = 5,
  kDomain = 7
};
enum TensorField { kDims = 1, kDataType = 2, kTensorName = 8, kRawData = 9 };

std::string_view chars(std::span<const std::byte> data) {
  return {reinterpret_cast<const char*>(data.data()), data.size()};
}

ProtoMessage attribute(const std::string& name, const Attributes::mapped_type& value) {
  enum Field { kName = 1, kInt = 3, kString = 4, kInts = 8, kStrings = 9, kKind = 20 };
  enum Kind { kIsInt = 2, kIsString = 3, kIsInts = 7, kIsStrings = 8 };
  ProtoMessage message;
  message.bytes(kName, name);
  if (const auto* number = std::get_if<int64_t>(&value)) {
    return message.integer(kInt, *number).integer(kKind, kIsInt);
  }
  if (const auto* word = std::get_if<std::string>(&value)) {
    return message.bytes(kString, *word).integer(kKind, kIsString);
  }
  if (const auto* numbers = std::get_if<Shape>(&value)) {
    for (const int64_t number : *numbers) message.integer(kInts, number);
    return message.integer(kKind, kIsInts);
  }
  for (const std::string& word : std::get<Names>(value)) message.bytes(kStrings, word);
  return message.integer(kKind, kIsStrings);
}

ProtoMessage tensor_header(Type type, const Shape& shape) {
  ProtoMessage message;
  for (const int64_t dim : shape) message.integer(kDims, dim);
  return message.integer(kDataType, type);
}

ProtoMessage value_info(const Port& port) {
  enum Field { kName = 1, kType = 2, kDescription = 3 };
  enum TypeField { kTensorType = 1, kElement = 1, kShape = 2, kDim = 1, kLength = 1, kSymbol = 2 };
  ProtoMessage shape;
  shape.message(kDim, ProtoMessage().bytes(kSymbol, "batch"));
  for (const int64_t dim : port.sample) shape.message(kDim, ProtoMessage().integer(kLength, dim));
  const ProtoMessage tensor = ProtoMessage().integer(kElement, port.type).message(kShape, shape);
  return ProtoMessage()
      .bytes(kName, port.name)
      .message(kType, ProtoMessage().message(kTensorType, tensor))
      .bytes(kDescription, port.description);
}

ProtoMessage model_header(const std::map<std::string, std::string>& metadata, bool needs_ml) {
  enum Field { kIr = 1, kProducer = 2, kProducerVersion = 3, kOpsets = 8, kMetadata = 14 };
  enum EntryField { kKey = 1, kValue = 2, kOpsetDomain = 1, kOpsetVersion = 2 };
  ProtoMessage model;
  model.integer(kIr, kIrVersion).bytes(kProducer, "tenon").bytes(kProducerVersion, TENON_VERSION);
  model.message(kOpsets, ProtoMessage().integer(kOpsetVersion, kOpset));
  if (needs_ml) {
    model.message(kOpsets,
                  ProtoMessage().bytes(kOpsetDomain, kMlDomain).integer(kOpsetVersion, kMlOpset));
  }
  for (const auto& [key, value] : metadata) {
    model.message(kMetadata, ProtoMessage().bytes(kKey, key).bytes(kValue, value));
  }
  return model;
}

void require_size(int64_t bytes) {
  require(bytes <= kMaxBytes, "the model takes ", bytes,
          " bytes, and an ONNX file holds less than 2 GiB; load its safetensors file instead");
}

}  // namespace

Names Document::find_or_add(Entry entry, const std::string& stem, int outputs) {
  const auto [known, is_new] = by_body_.try_emplace(entry.body.encoded(), entries_.size());
  if (!is_new) return entries_[known->second].outputs;
  for (int i = 0; i < outputs; ++i) {
    entry.outputs.push_back(text(stem, "_", entries_.size(), i > 0 ? text("_", i) : ""));
  }
  entry.origin = origin_;
  return entries_.emplace_back(std::move(entry)).outputs;
}

Names Document::add(const std::string& op, const Names& inputs, const Attributes& attributes,
                    int outputs) {
  ProtoMessage node;
  for (const std::string& input : inputs) node.bytes(kNodeInput, input);
  node.bytes(kOp, op);
  for (const auto& [name, value] : attributes) node.message(kAttribute, attribute(name, value));
  return find_or_add({node, true, inputs}, op, outputs);
}

std::string Document::constant(Type type, const Shape& shape, std::span<const std::byte> data) {
  return find_or_add({tensor_header(type, shape).bytes(kRawData, chars(data))}, "constant", 1)[0];
}

std::string Document::real(float value) {
  return constant(kFloat, {}, std::as_bytes(std::span(&value, 1)));
}

std::string Document::wide_real(double value) {
  return constant(kDouble, {}, std::as_bytes(std::span(&value, 1)));
}

std::string Document::look_up(const std::string& strings, const Names& keys, const Shape& values,
                              int64_t otherwise) {
  looks_up_ = true;
  ProtoMessage node;
  node.bytes(kNodeInput, strings).bytes(kOp, "LabelEncoder").bytes(kDomain, kMlDomain);
  node.message(kAttribute, attribute("keys_strings", keys));
  node.message(kAttribute, attribute("values_int64s", values));
  node.message(kAttribute, attribute("default_int64", otherwise));
  return find_or_add({node, true, {strings}}, "LabelEncoder", 1)[0];
}

void Document::define(const std::string& name, const std::string& tensor) {
  entries_.push_back({ProtoMessage().bytes(kNodeInput, tensor).bytes(kOp, "Identity"),
                      true,
                      {tensor},
                      {name},
                      origin_});
}

std::string Document::integer(int64_t value) {
  return constant(kInt64, {}, std::as_bytes(std::span(&value, 1)));
}

std::string Document::integers(const Shape& values) {
  return constant(kInt64, {std::ssize(values)}, std::as_bytes(std::span(values)));
}

void Document::add_weights(const std::string& name, const Shape& shape,
                           std::function<std::vector<float>()> values) {
  entries_.push_back({.body = tensor_header(kFloat, shape),
                      .outputs = {name},
                      .origin = origin_,
                      .weight_bytes = element_count(shape) * element_bytes(TENON_F32),
                      .weights = std::move(values)});
}

const std::string* Document::first_difference(const Document& other) const {
  const auto body = [](const Entry& entry) -> const std::string& { return entry.body.encoded(); };
  const auto [own, theirs] = std::ranges::mismatch(entries_, other.entries_, {}, body, body);
  if (own != entries_.end()) return &own->origin;
  return theirs != other.entries_.end() ? &theirs->origin : nullptr;
}

std::vector<const Document::Entry*> Document::needed_for(const std::string& result) const {
  std::set<std::string> wanted{result};
  std::vector<const Entry*> needed;
  for (const Entry& entry : std::views::reverse(entries_)) {
    const auto is_wanted = [&](const std::string& name) { return wanted.contains(name); };
    if (std::ranges::none_of(entry.outputs, is_wanted)) continue;
    wanted.insert(entry.inputs.begin(), entry.inputs.end());
    needed.push_back(&entry);
  }
  std::ranges::reverse(needed);
  return needed;
}

std::string Document::encode(const std::vector<Port>& inputs, const Port& output,
                             const std::string& result,
                             const std::map<std::string, std::string>& metadata) const {
  const std::vector<const Entry*> needed = needed_for(result);
  int64_t weight_bytes = 0;
  for (const Entry* entry : needed) weight_bytes += entry->weight_bytes;
  require_size(weight_bytes);
  std::set<std::string> names{output.name};
  for (const Entry* entry : needed) names.insert(entry->outputs.begin(), entry->outputs.end());
  for (const Port& input : inputs) {
    require(names.insert(input.name).second, "the column '", input.name,
            "' cannot be exported, since another tensor of the ONNX file has that name");
  }

  ProtoMessage graph;
  for (const Entry* entry : needed) {
    ProtoMessage body = entry->body;
    if (entry->is_node) {
      for (const std::string& name : entry->outputs) body.bytes(kNodeOutput, name);
      graph.message(kNode, body.bytes(kNodeName, entry->outputs[0]));
      continue;
    }
    body.bytes(kTensorName, entry->outputs[0]);
    if (entry->weights) {
      const std::vector<float> values = entry->weights();
      body.bytes(kRawData, chars(std::as_bytes(std::span(values))));
    }
    graph.message(kInitializer, body);
  }
  graph.message(kNode, ProtoMessage()
                           .bytes(kNodeInput, result)
                           .bytes(kNodeOutput, output.name)
                           .bytes(kOp, "Identity"));
  graph.bytes(kGraphName, "model");
  for (const Port& input : inputs) graph.message(kInput, value_info(input));
  graph.message(kOutput, value_info(output));

  constexpr int kGraph = 7;
  ProtoMessage model = model_header(metadata, looks_up_);
  require_size(std::ssize(model.message(kGraph, graph).encoded()));
  return model.encoded();
}

}  // namespace tenon::onnx
