// Tenon's shapes are static. So the model is built for a batch whose size is a prime that divides
// no other length, and the multiples of that prime are the lengths that grow with the batch. A
// second prime must give the same file, which proves that nothing else depends on the batch's size.
#include "inference/export.hpp"

#include <set>

#include "base/attrs_json.hpp"
#include "inference/trace.hpp"
#include "onnx/translator.hpp"

namespace tenon::inference {
namespace {

using onnx::ascending;
using onnx::Document;
using onnx::laid_out;
using onnx::Port;
using onnx::pytorch_order;
using onnx::Tensor;
using onnx::Translator;
using onnx::type_of;

constexpr const char* kInputName = "input";

// Pixels come as reals from 0 to 1, as PyTorch's users have them.
tenon_dtype input_dtype(const SavedModel& saved) {
  return saved.inputs().dtype == TENON_U8 ? TENON_F32 : saved.inputs().dtype;
}

bool is_prime(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return false;
  }
  return true;
}

std::vector<int64_t> two_free_primes(const SavedModel& saved) {
  const Trace single(saved, 1, input_dtype(saved));
  std::set<int64_t> lengths;
  for (const auto& node : single.graph().get()->nodes) {
    for (const auto& value : node->outputs) {
      lengths.insert(value->type.dims, value->type.dims + value->type.rank);
    }
  }
  std::vector<int64_t> primes;
  // Large, so that an offset is seldom a multiple by chance.
  for (int64_t number = 100000; primes.size() < 2; ++number) {
    const auto divides = [&](int64_t length) { return length % number == 0; };
    if (is_prime(number) && std::ranges::none_of(lengths, divides)) primes.push_back(number);
  }
  return primes;
}

class Translation {
 public:
  Translation(const SavedModel& saved, const std::string& layer, int64_t batch)
      : saved_(saved),
        trace_(saved, batch, input_dtype(saved)),
        translator_(
            kInputName, batch,
            [this](Translator&, Node node) { return std::vector{read_state(node)}; },
            [this](const tenon_node& node) { return trace_.author(node); }),
        output_(layer.empty() ? trace_.output() : trace_.embedding(layer)),
        result_(translator_.arranged(output_, pytorch_order(output_.rank()))) {}

  const Document& document() const { return translator_; }
  Value output() const { return output_; }
  const std::string& result() const { return result_; }

 private:
  // Weights have the names and the order of a safetensors file.
  Tensor read_state(Node node) {
    const Shape shape = node.output().shape();
    const std::vector<float>* contents = trace_.contents(*node.get());
    if (contents == nullptr) return laid_out(kInputName, shape, pytorch_order(shape.size()));
    const std::string state = node.attrs().string("name");
    const auto found = saved_.variables.find(state.substr(state.find('/') + 1));
    model::Variable variable{.name = state, .shape = shape, .file_axes = ascending(shape.size())};
    if (found != saved_.variables.end() && found->second.state() == state) variable = found->second;
    Tensor tensor = laid_out(variable.name, shape, variable.file_axes);
    translator_.add_weights(tensor.name, tensor.stored,
                            [=] { return model::in_file_order(variable, *contents); });
    return tensor;
  }

  const SavedModel& saved_;
  Trace trace_;
  Translator translator_;
  Value output_;
  std::string result_;
};

Port input_port(const SavedModel& saved) {
  const training::Column& inputs = saved.inputs();
  const char* description = inputs.dtype == TENON_U8 ? "Pixels from 0 to 1"
                            : is_real(inputs.dtype)  ? "Values as in the data"
                                                     : "Tokens, with -1 as padding at a row's end";
  return {kInputName, type_of(input_dtype(saved)), channels_first(inputs.sample_shape()),
          text(description, is_real(input_dtype(saved)) ? "; the graph applies mean and std" : "")};
}

std::map<std::string, std::string> metadata(const SavedModel& saved, bool with_classes) {
  const auto dump = [](const nlohmann::json& value) {
    return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  std::map<std::string, std::string> entries{
      {"tenon_format_version", "1"}, {"data", dump(describe_attrs(saved.job.data.source.options))}};
  entries.insert(saved.guarantee.begin(), saved.guarantee.end());
  if (with_classes) entries["classes"] = dump(saved.class_names());
  return entries;
}

}  // namespace

std::string export_model(const SavedModel& saved, const std::string& layer) {
  const std::vector<int64_t> primes = two_free_primes(saved);
  const Translation first(saved, layer, primes[0]);
  const Translation second(saved, layer, primes[1]);
  if (const std::string* origin = first.document().first_difference(second.document())) {
    fail(TENON_ERROR_INPUT, *origin, ": it depends on the number of samples in a batch");
  }
  const bool classifies = layer.empty() && saved.is_classifier();
  const Shape shape = first.output().shape();
  const Port output{classifies ? "logits" : "output", type_of(first.output().dtype()),
                    channels_first({shape.begin() + 1, shape.end()}),
                    classifies ? "A score for each of the metadata's classes" : layer};
  return first.document().encode(input_port(saved), output, first.result(),
                                 metadata(saved, classifies));
}

}  // namespace tenon::inference
