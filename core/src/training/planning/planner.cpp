#include "training/planning/planner.hpp"

#include "training/steps/accumulation.hpp"

namespace tenon::training {
namespace {

// Enough that the start of a copy costs little beside it.
constexpr int64_t kHalfWindowBytes = int64_t{8} << 20;
// For its place, and the alignment of its rows.
constexpr int64_t kWindowExtraBytes = 512;

class Planner {
 public:
  Planner(const Target& target, Workload& work) : target_(target), work_(work) {}

  Programs plan(const Sizes& wanted) {
    std::optional<Programs> programs = fit(wanted);
    if (programs) return std::move(*programs);
    Sizes sizes = wanted;
    if (may_split(wanted)) {
      const int64_t fewest = work_.mechanism ? kFewestSlots : 1;
      const bool hopeless = fixed_bytes() > available_;
      while (!programs && sizes.micro_batch > fewest) {
        sizes.micro_batch = hopeless ? fewest : std::max(fewest, (sizes.micro_batch + 1) / 2);
        sizes.chunk = std::min(sizes.chunk, sizes.micro_batch);
        programs = fit(sizes);
      }
      if (programs) return std::move(*programs);
    }

    const std::string message = shortfall(wanted, sizes.micro_batch);
    if (!target_.dry_run) fail(TENON_ERROR_MEMORY, message);
    work_.window = {};
    Programs unfit = compile_programs(target_, work_, wanted);
    unfit.shortfall = message;
    return unfit;
  }

 private:
  // What a plan that failed would need, were no inputs on the device.
  struct Miss {
    Sizes sizes;
    int64_t other_bytes;
    int64_t most_rows;
  };

  std::optional<Programs> fit(const Sizes& sizes) {
    misses_.clear();
    least_needed_ = INT64_MAX;
    std::optional<Programs> programs = attempt(sizes, {});
    // Evaluation gives the same results in smaller chunks, so it gives way first.
    if (!programs && sizes.chunk > sizes.micro_batch) {
      programs = attempt({sizes.batch, sizes.micro_batch, sizes.micro_batch}, {});
    }
    const auto& [train, test] = std::tie(work_.data.train, work_.data.test);
    if (!programs) programs = stream({test.name}, input_bytes(train));
    if (!programs) programs = stream({train.name}, input_bytes(test));
    if (!programs) programs = stream({train.name, test.name}, 0);
    return programs;
  }

  // `kept_bytes` are the inputs that stay on the device.
  std::optional<Programs> stream(const std::set<std::string>& splits, int64_t kept_bytes) {
    const Data& data = work_.data;
    for (const Split* split : {&data.train, &data.test}) {
      // Only the host's rows can be streamed.
      if (split->inputs.on_device && splits.contains(split->name)) return std::nullopt;
    }
    const int64_t width = row_bytes(data.train.inputs);
    const int64_t wanted =
        std::min(kHalfWindowBytes / width,
                 std::max(work_.planned_rows(data.train), work_.planned_rows(data.test)));
    for (const Miss& miss : misses_) {
      const int64_t least =
          miss.other_bytes + kept_bytes + 2 * miss.most_rows * width + kWindowExtraBytes;
      if (least > available_) {
        least_needed_ = std::min(least_needed_, least);
        continue;
      }
      // Half of what is spare stays so, since streaming changes the programs' temporaries a little.
      const int64_t more = std::min(wanted - miss.most_rows, (available_ - least) / (4 * width));
      auto programs = attempt(miss.sizes, {splits, miss.most_rows + std::max<int64_t>(more, 0)});
      if (programs) return programs;
    }
    return std::nullopt;
  }

  std::optional<Programs> attempt(const Sizes& sizes, Window window) {
    work_.window = std::move(window);
    Programs programs = compile_programs(target_, work_, sizes);
    const auto needed =
        static_cast<int64_t>(programs.planned.state_bytes + programs.planned.arena_bytes);
    const auto fits = [&] {
      const uint64_t available = programs.session.usage().available_bytes;
      available_ = static_cast<int64_t>(std::min<uint64_t>(available, INT64_MAX));
      return needed <= available_;
    };
    try {
      if (fits() && !target_.dry_run) programs.session.allocate();
    } catch (const Error& error) {
      if (error.status() != TENON_ERROR_MEMORY) throw;
      // Another plan would be chosen by the true number of rows.
      if (fits()) {
        fail(TENON_ERROR_MEMORY,
             "too little memory: the job was planned for the data's public size, and has more "
             "rows; raise 'rows' under [privacy]");
      }
    }
    if (fits()) return programs;
    least_needed_ = std::min(least_needed_, needed);
    if (work_.window.splits.empty()) {
      const Data& data = work_.data;
      misses_.push_back(
          {sizes, needed - input_bytes(data.train) - input_bytes(data.test), programs.most_rows});
    }
    return std::nullopt;
  }

  bool may_split(const Sizes& sizes) const {
    return work_.mechanism || (sizes.micro_batch > 1 && splits_exactly(OwnedGraph(target_.context),
                                                                       work_, sizes.micro_batch));
  }

  int64_t input_bytes(const Split& split) const {
    return work_.planned_bytes(split, &Split::inputs);
  }

  int64_t fixed_bytes() const {
    return work_.planned_bytes(work_.data.train, &Split::targets) +
           work_.planned_bytes(work_.data.test, &Split::targets) +
           static_cast<int64_t>(variable_bytes(work_));
  }

  // After `fit` has failed with micro-batches of `tried` rows.
  std::string shortfall(const Sizes& wanted, int64_t tried) {
    const int64_t needed = least_needed_;
    const int64_t fitting = fitting_batch_size(wanted.micro_batch);
    const char* unit = work_.mechanism ? "micro-batch" : "batch size";
    const bool limited = std::cmp_equal(target_.options.max_memory, available_);
    return text(
        "too little memory: with a ", tried < wanted.micro_batch ? "micro-batch" : unit, " of ",
        tried, " the job needs ", needed, " bytes (", (needed + (1 << 20) - 1) >> 20, " MiB), and ",
        limited ? "--max-memory allows " : "the device has ", available_, "; ",
        fitting > 0
            ? text("a batch size of ", fitting, " fits")
            : text("no ", unit, " fits: the model, the optimizer and the targets take ",
                   fixed_bytes(), " bytes",
                   work_.job.embeddings ? ", and [embeddings] keeps every row's embedding" : ""));
  }

  // Zero if there is none.
  int64_t fitting_batch_size(int64_t too_large) {
    if (fixed_bytes() > available_ || work_.mechanism) return 0;
    for (int64_t size = too_large / 2; size >= 1; size /= 2) {
      try {
        if (fit({std::min(size * work_.job.accumulate, work_.data.train.rows()), size, size})) {
          return size;
        }
      } catch (const Error& error) {
        // A layer may refuse a size, or the last batch that it leaves.
        if (error.status() != TENON_ERROR_INPUT) throw;
      }
    }
    return 0;
  }

  const Target& target_;
  Workload& work_;
  int64_t available_ = 0;
  // Both are of the latest call of `fit`.
  int64_t least_needed_ = 0;
  std::vector<Miss> misses_;
};

}  // namespace

Programs plan_programs(const Target& target, Workload& work, const Sizes& wanted) {
  return Planner(target, work).plan(wanted);
}

}  // namespace tenon::training
