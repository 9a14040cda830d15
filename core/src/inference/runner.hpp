// Runs a saved model on a device over any number of rows, a chunk at a time.
#pragma once

#include "inference/samples.hpp"

namespace tenon::inference {

class Runner {
 public:
  struct Job {
    std::string purpose;  // programs are kept by it, so it must stand for `build`
    Programs::Build build;
    // The chunks are the training's, and not the ladder's, so that a test set is rounded as there.
    bool as_in_training = false;
    // Its results are the same however much padding follows a token sequence.
    bool ignores_padding = false;
  };
  using OnRows = std::function<void(int64_t first, int64_t count, int64_t columns, const float*)>;

  // The results are at the start of `state`.
  using OnChunk = std::function<void(int64_t first, int64_t count, int64_t columns,
                                     const Session& session, const std::string& state)>;

  Runner(const SavedModel& saved, tenon_device* device, const tenon_session_options& options)
      : saved_(saved), device_(device), options_(options) {}

  void run(const Job& job, const Samples& samples, const OnRows& on_rows);
  // Whether `run` takes the rows by their lengths, which `run_chunks` cannot.
  bool sorts(const Job& job, const Samples& samples) const;
  // As `run`, but it downloads no results.
  void run_chunks(const Job& job, const Samples& samples, const OnChunk& on_chunk);
  tenon_device* device() const { return device_; }

 private:
  Ladder ladder() const;
  bool is_host() const;
  int64_t best_chunk() const;
  std::vector<Chunk> chunks_for(const Job& job, const Samples& samples) const;
  void run_sorted(const Job& job, const Samples& samples, const OnRows& on_rows);
  // Gives the chunks that `plan` makes, whose programs then exist. They shrink if the device lacks
  // the memory.
  std::vector<Chunk> prepare(const Job& job, const Samples& samples,
                             const std::function<std::vector<Chunk>()>& plan);
  bool provide(const Programs::Builds& needed, bool keeps_others, bool is_last_try);
  bool compile_if_it_fits(const Programs::Builds& builds, bool is_last_try);

  const SavedModel& saved_;
  tenon_device* device_;
  tenon_session_options options_;
  int64_t most_rows_ = INT64_MAX;  // in a chunk, for want of memory
  std::optional<Programs> programs_;
};

}  // namespace tenon::inference
