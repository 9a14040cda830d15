// The command predict.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "bench/csv.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "pending_file.hpp"
#include "use/setup.hpp"

namespace tenon::app {
namespace {

using Row = std::span<const float>;

// What a row of results holds, as CSV and as JSON.
class Columns {
 public:
  Columns(const Json& model, bool logits)
      : classes_(model.value("classes", Words())),
        outputs_(model.value("labels", classes_)),
        offsets_(model.value("target_offset", std::vector<double>())),
        softmax_(model.value("probabilities", false) && !logits),
        count_(element_count(model.at("output_shape").get<Shape>())) {
    if (has_one_logit()) outputs_.erase(outputs_.begin());
  }

  bool softmax() const { return softmax_; }

  std::string header() const {
    std::string line = classes_.empty() ? "row" : "row,class";
    for (const std::string& name : outputs_) {
      line += "," + csv_text((softmax_ ? "probability_" : "score_") + name);
    }
    for (int64_t i = 0; outputs_.empty() && i < count_; ++i) {
      line += count_ == 1 ? ",value" : text(",value_", i);
    }
    return line;
  }

  std::string line(const std::string& name, Row values) const {
    std::string line = csv_text(name);
    if (!classes_.empty()) line += "," + csv_text(answer(values));
    if (!offsets_.empty()) return fmt::format("{},{}", line, fmt::join(with_offsets(values), ","));
    for (const float value : values) fmt::format_to(std::back_inserter(line), ",{}", value);
    return line;
  }

  Json object(const std::string& name, Row values) const {
    const char* kind = softmax_ ? "probabilities" : "scores";
    Json row{{"row", name}, {outputs_.empty() ? "values" : kind, values}};
    if (!offsets_.empty()) row["values"] = with_offsets(values);
    if (!classes_.empty()) row["class"] = answer(values);
    return row;
  }

 private:
  bool has_one_logit() const { return std::ssize(classes_) > count_; }

  std::vector<double> with_offsets(Row values) const {
    std::vector<double> sums;
    for (const float value : values)
      sums.push_back(value + offsets_[sums.size() % offsets_.size()]);
    return sums;
  }

  // None where the model has overflowed.
  std::string answer(Row values) const {
    if (std::ranges::any_of(values, [](float value) { return std::isnan(value); })) return "";
    if (has_one_logit()) return classes_[values[0] > (softmax_ ? 0.5F : 0) ? 1 : 0];
    return classes_[std::ranges::max_element(values) - values.begin()];
  }

  Words classes_;
  Words outputs_;                // their names, if they have any
  std::vector<double> offsets_;  // which the model leaves out
  bool softmax_;
  int64_t count_;
};

// Lines for a file or, without one, for standard output.
class Lines {
 public:
  explicit Lines(const std::optional<OutputFile>& out) {
    if (out) file_.emplace(out->path());
  }

  void add(const std::string& line) {
    constexpr size_t kBufferBytes = 1 << 16;
    if (buffer_.size() > kBufferBytes) flush();
    buffer_ += (buffer_.empty() ? "" : "\n") + line;
  }

  void finish(bool replace) {
    flush();
    if (file_) file_->publish(replace);
  }

 private:
  void flush() {
    file_ ? file_->write_at(written_, buffer_ + '\n') : print_result(buffer_);
    written_ += std::ssize(buffer_) + 1;
    buffer_.clear();
  }

  std::optional<PendingFile> file_;
  std::string buffer_;
  int64_t written_ = 0;
};

void predict(const Arguments& arguments) {
  std::optional<OutputFile> out;
  if (arguments.has("out")) out.emplace(arguments, "predictions.csv", "predict");
  if (!out) reserve_output_for_results();
  const OpenModel model(arguments);
  Json report = model.report();
  require(report.at("task") != "embedding", arguments.operands()[0],
          " learned without labels, so it predicts nothing; use 'tenon embed'");
  const std::vector<Samples> inputs = model.read_inputs(arguments);

  const Columns columns(report, arguments.has("logits"));
  const bool as_json = arguments.has("json") && !out;
  Lines lines(out);
  lines.add(columns.header());
  for (size_t i = 0; i < inputs.size(); ++i) {
    model->predict(inputs[i], columns.softmax(), [&](int64_t row, int64_t width, Row values) {
      for (; !values.empty(); values = values.subspan(width), ++row) {
        const std::string name = row_name(arguments, inputs, i, row);
        as_json ? report["predictions"].push_back(columns.object(name, values.first(width)))
                : lines.add(columns.line(name, values.first(width)));
      }
    });
  }
  if (!as_json) lines.finish(arguments.has("overwrite"));
  report["rows"] = count_rows(inputs);
  if (out) {
    report["files"] = Words{out->path()};
    print_line(text("wrote   ", out->path(), ": ", format_count(report.at("rows")), " rows"));
  }
  if (arguments.has("json")) print_json(report);
  finish(0);
}

}  // namespace

Command predict_command() {
  return {
      "predict",
      "RUN INPUT...",
      "Apply a trained model to new files",
      "Prints a CSV table with a line for each sample: its name, its class and the probability\n"
      "of each class or, for regression, the values. INPUT is read as the training data was,\n"
      "and needs no labels.\n\n"
      "  tenon predict runs/pets new-photos --out answers.csv\n"
      "  tenon predict runs/houses offers.csv --best",
      model_flags({{"out", "PATH", "a .csv file, or a folder for predictions.csv"},
                   kOverwriteFlag,
                   {"logits", nullptr, "give the model's own scores, not probabilities"}}),
      predict};
}

}  // namespace tenon::app
