// Tenon's shapes are static. So the model is built for a batch whose size is a prime that divides
// no other length, and the multiples of that prime are the lengths that grow with the batch. A
// second prime must give the same file, which proves that nothing else depends on the batch's size.
#include <set>

#include "table_inputs.hpp"
#include "translator.hpp"

namespace tenon::onnx {
namespace {

constexpr const char* kInputName = "input";
// What a table's columns become. Any of those may be called "input".
constexpr const char* kEncodedName = "encoded/input";

bool takes_table(ExportJob job) { return job.inputs()[0]->kind == TENON_KIND_ENCODED; }

const char* input_name(ExportJob job) { return takes_table(job) ? kEncodedName : kInputName; }

bool is_prime(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return false;
  }
  return true;
}

std::vector<int64_t> two_free_primes(ExportJob job) {
  std::set<int64_t> lengths;
  for (const Node node : ancestors(job, job.build(1), [](Node) { return false; })) {
    for (const Value value : node.outputs()) {
      for (const int64_t length : value.shape()) lengths.insert(length);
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

Shape sample_of(const Shape& batch) { return {batch.begin() + 1, batch.end()}; }

// The first column has the name "input", and the others their own.
Port input_port(ExportJob job, const tenon_export_tensor& column) {
  const bool is_first = &column == job.inputs()[0];
  const tenon_dtype dtype = column.kind == TENON_KIND_PIXELS ? TENON_F32 : column.type->dtype;
  const char* description = column.kind == TENON_KIND_TOKENS
                                ? "Tokens, with -1 as padding at a row's end"
                            : column.kind == TENON_KIND_PIXELS ? "Pixels from 0 to 1"
                                                               : "Values as in the data";
  return {is_first ? input_name(job) : column.name, type_of(dtype),
          sample_of(file_shape_of(column)),
          text(description, is_first && is_real(dtype) ? "; the graph applies mean and std" : "")};
}

class Translation {
 public:
  Translation(ExportJob job, int64_t batch)
      : job_(job),
        translator_(job, input_name(job), batch,
                    [this](Translator&, Node node) { return std::vector{read_state(node)}; }),
        table_(takes_table(job) ? encode_table(translator_, job.metadata().at("data"), kEncodedName)
                                : std::vector<Port>()),
        output_(job.build(batch)),
        result_(translator_.arranged(output_, pytorch_order(output_.rank()))) {}

  const Document& document() const { return translator_; }

  std::string encode() const {
    std::vector<Port> inputs = table_;
    for (const tenon_export_tensor* column : job_.inputs()) {
      if (takes_table(job_) && column->kind != TENON_KIND_NUMBERS) continue;
      if (inputs.empty() || columns_.contains(column)) inputs.push_back(input_port(job_, *column));
    }
    const bool classifies = job_->classifies != 0;
    const char* layer = job_->layer != nullptr ? job_->layer : "";
    const Port output{classifies ? "logits" : "output", type_of(output_.dtype()),
                      sample_of(permuted(output_.shape(), pytorch_order(output_.rank()))),
                      classifies ? "A score for each of the metadata's classes" : layer};
    return translator_.encode(inputs, output, result_, job_.metadata());
  }

 private:
  // Weights have the names and the order of a safetensors file.
  Tensor read_state(Node node) {
    const tenon_export_tensor& state = job_.find_state(node);
    Tensor tensor = laid_out(state.name, node.output().shape(), file_axes_of(state));
    if (state.kind == 0) {
      translator_.add_weights(tensor.name, tensor.stored,
                              [job = job_, &state] { return job.read(state); });
    } else {
      columns_.insert(&state);
      tensor.name = input_port(job_, state).name;
      if (state.kind == TENON_KIND_PIXELS && state.type->dtype == TENON_U8) {
        tensor.name = as_bytes(tensor.name);
      }
    }
    return tensor;
  }

  // Every input has its pixels from 0 to 1, but the graph reads an extra column's from 0 to 255.
  std::string as_bytes(const std::string& pixels) {
    const std::string scaled = translator_.add("Mul", {pixels, translator_.real(255)});
    return translator_.add("Cast", {translator_.add("Round", {scaled})}, {{"to", kInt64}});
  }

  ExportJob job_;
  std::set<const tenon_export_tensor*> columns_;  // those that the graph reads
  Translator translator_;
  std::vector<Port> table_;  // empty unless the inputs are encoded
  Value output_;
  std::string result_;
};

void write_model(ExportJob job) {
  const std::vector<int64_t> primes = two_free_primes(job);
  const Translation first(job, primes[0]);
  const Translation second(job, primes[1]);
  if (const std::string* origin = first.document().first_difference(second.document())) {
    fail(TENON_ERROR_INPUT, *origin, ": it depends on the number of samples in a batch");
  }
  job.write(first.encode());
}

void offer(const Registrar& registrar) {
  offer_exporter(registrar, {"onnx", "One ONNX file of opset 17, for batches of any size"}, ".onnx",
                 write_model);
}

}  // namespace
}  // namespace tenon::onnx

TENON_PLUGIN("onnx", TENON_VERSION, tenon::onnx::offer)
