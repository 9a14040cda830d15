#include "training/run/run_reports.hpp"

#include <chrono>

#include "pictures/describe.hpp"
#include "pictures/events.hpp"
#include "recipe/resolved.hpp"
#include "training/evaluation/confusion.hpp"
#include "training/evaluation/embeddings.hpp"

namespace tenon::training {
namespace {

// None unless the inputs are grey or RGB images.
std::vector<pictures::Image> images_of(const Session& session, const Split& split,
                                       const std::vector<int32_t>& rows) {
  const Shape shape = split.inputs.sample_shape();
  if (split.inputs.dtype != TENON_U8 || shape.size() != 3) return {};
  if (shape[2] != 1 && shape[2] != 3) return {};
  // The host has kept only what is streamed.
  std::vector<char> fetched;
  if (!split.inputs.memory)
    fetched = session.read<char>(split.inputs_state(), split.inputs.bytes());
  const char* pixels = fetched.empty() ? split.inputs.memory.get() : fetched.data();
  std::vector<pictures::Image> images;
  for (const int32_t row : rows) {
    const char* first = pixels + row * element_count(shape);
    images.push_back({shape[0], shape[1], shape[2], {first, first + element_count(shape)}});
  }
  return images;
}

pictures::Clusters sample_clusters(const tenon_trainer& trainer) {
  const Programs& programs = *trainer.programs;
  Embeddings::Sample sample = programs.embeddings->sample(programs.session);
  const Split& test = trainer.work.data.test;
  pictures::Clusters clusters{sample.columns,
                              std::move(sample.values),
                              std::move(sample.clusters),
                              {},
                              images_of(programs.session, test, sample.rows)};
  for (const int32_t row : sample.rows) clusters.rows.push_back(test.row_name(row));
  return clusters;
}

// A private run's folder holds no durations.
double event_time(const tenon_trainer& trainer) {
  if (trainer.budget) return 0;
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

RunPictures::RunPictures(const tenon_trainer& trainer, const std::vector<runs::Json>& lines)
    : trainer_(trainer), epochs_(pictures::epochs_of(lines)) {
  pictures::write_events(trainer_.folder->file(runs::kEventsFile), epochs_, event_time(trainer_));
}

void RunPictures::log(const std::vector<runs::Json>& lines) {
  const std::vector<pictures::Epoch> added = pictures::epochs_of(lines);
  epochs_.insert(epochs_.end(), added.begin(), added.end());
  pictures::append_events(trainer_.folder->file(runs::kEventsFile), added, event_time(trainer_));
}

void RunPictures::study_model() {
  const Programs& programs = *trainer_.programs;
  if (programs.count_confusion.runs > 0) confusion_ = count_confusion(programs, trainer_.work);
  if (programs.embeddings && trainer_.work.job.may_share_test_metrics()) {
    clusters_ = sample_clusters(trainer_);
  }
}

void RunPictures::write_page(const runs::Json& summary) const {
  pictures::Page page = pictures::page_of(summary);
  page.epochs = epochs_;
  page.confusion = confusion_;
  page.clusters = clusters_;
  page.recipe = recipe::to_toml(trainer_.recipe);
  trainer_.folder->write(runs::kPageFile, pictures::render(page));
}

}  // namespace tenon::training
