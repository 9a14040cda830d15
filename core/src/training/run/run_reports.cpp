#include "training/run/run_reports.hpp"

#include <chrono>
#include <filesystem>

#include "recipe/resolved.hpp"
#include "registry/lending.hpp"
#include "training/evaluation/confusion.hpp"
#include "training/evaluation/embeddings.hpp"

namespace tenon::training {
namespace {

// What a reporter's `run` points to.
struct ReporterFiles {
  const runs::RunFolder& folder;
  const Component& reporter;

  static std::string path(void* run, const char* name) {
    const ReporterFiles& self = non_null(static_cast<ReporterFiles*>(run), "the run");
    require(std::ranges::count(self.reporter.files, or_empty(name)) > 0, "'", or_empty(name),
            "' is none of the files that it declared");
    return self.folder.file(name);
  }
};

void lend_files(tenon_run_report& report) {
  report.write = [](void* run, const char* name, const void* bytes, size_t count) {
    return guard([&] {
      files::write_atomically(ReporterFiles::path(run, name), {lent_bytes(bytes, count)}, true);
    });
  };
  report.append = [](void* run, const char* name, const void* bytes, size_t count) {
    return guard([&] { files::append(ReporterFiles::path(run, name), lent_bytes(bytes, count)); });
  };
  report.truncate = [](void* run, const char* name, size_t count) {
    return guard([&] {
      const std::string path = ReporterFiles::path(run, name);
      std::error_code error;
      const size_t size = std::filesystem::file_size(path, error);
      if (!error && count < size) std::filesystem::resize_file(path, count, error);
      if (error) fail(TENON_ERROR_FAILED, "cannot shorten ", path, ": ", error.message());
    });
  };
}

// Paths and names need not be UTF-8.
std::string report_text(const runs::Json& json) {
  return json.dump(-1, ' ', false, runs::Json::error_handler_t::replace);
}

// None unless the inputs are grey or RGB images.
std::vector<char> pixels_of(const Session& session, const Split& split,
                            const std::vector<int32_t>& rows) {
  const Column& inputs = split.inputs;
  const Shape shape = inputs.sample_shape();
  if (inputs.kind != TENON_KIND_PIXELS || shape.size() != 3) return {};
  if (shape[2] != 1 && shape[2] != 3) return {};
  // The host has kept only what is streamed.
  std::vector<char> fetched;
  if (!inputs.is_on_host()) fetched = session.read<char>(split.state_of(inputs), inputs.bytes());
  const int64_t width = inputs.row_bytes();
  std::vector<char> pixels(rows.size() * width);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (fetched.empty()) {
      inputs.read(rows[i], 1, &pixels[i * width]);
    } else {
      std::copy_n(&fetched[rows[i] * width], width, &pixels[i * width]);
    }
  }
  return pixels;
}

// A private run's folder holds no durations.
double report_time(const tenon_trainer& trainer) {
  if (trainer.budget) return 0;
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

RunReports::RunReports(const tenon_trainer& trainer, const std::vector<runs::Json>& lines)
    : trainer_(trainer), recipe_(recipe::to_toml(trainer.recipe)) {
  log(lines);
}

void RunReports::log(const std::vector<runs::Json>& lines) {
  std::ranges::transform(lines, std::back_inserter(epochs_), report_text);
  for (const auto& [name, reporter] : trainer_.folder->reporters()) {
    if (reporter.table.log_epochs == nullptr) continue;
    size_t& logged = logged_[name];
    const bool succeeded = call(reporter, reporter.table.log_epochs, {.logged_count = logged});
    logged = succeeded ? epochs_.size() : 0;
  }
}

void RunReports::study_model() {
  const Programs& programs = *trainer_.programs;
  if (programs.count_confusion.runs > 0)
    confusion_ = count_confusion(programs, trainer_.task.data.test);
  if (!programs.embeddings || !trainer_.task.job.may_share_test_metrics()) return;
  Embeddings::Sample found = programs.embeddings->sample(programs.session);
  const Split& test = trainer_.task.data.test;
  sample_ = {found.columns,
             std::move(found.values),
             std::move(found.clusters),
             {},
             pixels_of(programs.session, test, found.rows)};
  for (const int32_t row : found.rows) sample_->names.push_back(test.row_name(row));
}

void RunReports::write_page(const runs::Json& summary) const {
  const std::string json = report_text(summary);
  tenon_run_report report{.summary = json.c_str()};
  const tenon_confusion confusion{sizeof(confusion), trainer_.programs->model.labelling.classes,
                                  confusion_.data()};
  if (!confusion_.empty()) report.confusion = &confusion;

  tenon_embedding_sample sample{};
  std::vector<const char*> names;
  if (sample_) {
    names = lent_texts(sample_->names);
    sample = {sizeof(sample),         std::ssize(names),        sample_->columns,
              sample_->values.data(), sample_->clusters.data(), names.data()};
    if (!sample_->pixels.empty()) {
      const Shape& shape = trainer_.task.data.test.inputs.shape;
      sample.pixels = reinterpret_cast<const uint8_t*>(sample_->pixels.data());
      sample.height = shape[1];
      sample.width = shape[2];
      sample.channels = shape[3];
    }
    report.embeddings = &sample;
  }
  for (const auto& [name, reporter] : trainer_.folder->reporters()) {
    if (reporter.table.summarize == nullptr) continue;
    report.logged_count = logged_.contains(name) ? logged_.at(name) : 0;
    call(reporter, reporter.table.summarize, report);
  }
}

bool RunReports::call(const Offering<tenon_reporter>& reporter, Callback callback,
                      tenon_run_report report) const {
  ReporterFiles own{*trainer_.folder, reporter};
  const std::vector<const char*> epochs = lent_texts(epochs_);
  report.size = sizeof(report);
  report.folder = own.folder.path().c_str();
  report.recipe = recipe_.c_str();
  report.epochs = epochs.data();
  report.epoch_count = epochs.size();
  report.time = report_time(trainer_);
  report.run = &own;
  lend_files(report);
  try {
    call_plugin("its callback", [&] { return callback(reporter.self.get(), &report); });
    return true;
  } catch (const Error& error) {
    if (warned_.insert(reporter.name).second) {
      host->log(TENON_LOG_WARNING,
                text("the reporter '", reporter.name, "' of the plugin '", reporter.plugin,
                     "' failed, and the run goes on: ", error.what())
                    .c_str());
    }
    return false;
  }
}

}  // namespace tenon::training
