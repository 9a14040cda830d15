#include "training/planning/planner.hpp"

#include "runtime/fitting.hpp"
#include "runtime/states.hpp"
#include "training/steps/accumulation.hpp"

namespace tenon::training {
namespace {

// Enough that the start of a copy costs little beside it.
constexpr int64_t kHalfWindowBytes = int64_t{8} << 20;
// For its cursor, and the alignment of a column's rows.
constexpr int64_t kWindowExtraBytes = 512;

class Planner {
 public:
  Planner(const Target& target, const Task& task, Plan plan)
      : target_(target), task_(task), plan_(std::move(plan)) {}

  Programs search(const Sizes& wanted) {
    Sizes sizes = wanted;
    if (auto programs = fit_in_parts(wanted, sizes)) return std::move(*programs);
    const int64_t needed_to_keep = least_needed_;
    // Recomputation costs a second forward pass, so it comes last.
    plan_.recomputes = true;
    if (auto programs = fit_in_parts(wanted, sizes)) return std::move(*programs);
    plan_.recomputes = false;

    const int64_t needed = std::min(needed_to_keep, least_needed_);
    const std::string message = shortfall(wanted, sizes.micro_batch, needed);
    if (!target_.dry_run) fail(TENON_ERROR_MEMORY, message);
    plan_.window = {};
    Programs unfit = compile_programs(target_, task_, plan_, wanted);
    unfit.shortfall = message;
    return unfit;
  }

 private:
  int64_t rows_of(int64_t micro_batch) const {
    return micro_batch * (task_.mechanism ? task_.mechanism->rows_per_sample() : 1);
  }

  // With the largest micro-batch that fits. `sizes` becomes the last that were tried.
  std::optional<Programs> fit_in_parts(const Sizes& wanted, Sizes& sizes) {
    sizes = wanted;
    std::optional<Programs> programs;
    const auto try_size = [&](int64_t rows) {
      sizes.micro_batch = rows;
      if (rows < wanted.micro_batch) sizes.chunk = std::min(wanted.chunk, rows_of(rows));
      programs = fit(sizes);
      return programs ? 0 : lack();
    };
    const int64_t first_lack = try_size(wanted.micro_batch);
    const int64_t fewest = task_.mechanism ? privacy::kFewestSlots : 1;
    if (!programs && wanted.micro_batch > fewest && may_split(wanted)) {
      const bool hopeless = fixed_bytes() > available_;
      largest_that_fits(hopeless ? fewest : wanted.micro_batch, fewest, [&](int64_t rows) {
        return rows == wanted.micro_batch ? first_lack : try_size(rows);
      });
    }
    // The message needs all of what the last attempt would take.
    if (!programs && gave_up_) programs = fit(sizes, false);
    return programs;
  }

  // What a plan that failed would need, were all columns streamed that may be.
  struct Miss {
    Sizes sizes;
    int64_t other_bytes;
    int64_t most_rows;
    std::array<int64_t, 2> column_bytes;  // of those, in the training and the test split
  };

  // Where the step alone is too large, neither smaller chunks nor streaming can help.
  std::optional<Programs> fit(const Sizes& sizes, bool may_give_up = true) {
    misses_.clear();
    least_needed_ = INT64_MAX;
    std::optional<Programs> programs = attempt(sizes, {}, may_give_up);
    if (gave_up_) return programs;
    // Evaluation gives the same results in smaller chunks, so it gives way first.
    if (!programs && sizes.chunk > rows_of(sizes.micro_batch)) {
      programs = attempt({sizes.batch, sizes.micro_batch, rows_of(sizes.micro_batch)}, {});
    }
    const auto& [train, test] = std::tie(task_.data.train, task_.data.test);
    if (!programs) programs = stream({test.name});
    if (!programs) programs = stream({train.name});
    if (!programs) programs = stream({train.name, test.name});
    return programs;
  }

  // After `fit` has failed.
  int64_t lack() const { return std::max<int64_t>(least_needed_ - available_, 1); }

  std::optional<Programs> stream(const std::set<std::string>& splits) {
    const Data& data = task_.data;
    for (const Split* split : {&data.train, &data.test}) {
      // Only the host's rows can be streamed.
      if (split->inputs.on_device && splits.contains(split->name)) return std::nullopt;
    }
    const int64_t width = streamed_row_bytes(data.train);
    const int64_t wanted =
        std::min(kHalfWindowBytes / width,
                 std::max(task_.planned_rows(data.train), task_.planned_rows(data.test)));
    for (const Miss& miss : misses_) {
      const int64_t kept_bytes = (splits.contains(data.train.name) ? 0 : miss.column_bytes[0]) +
                                 (splits.contains(data.test.name) ? 0 : miss.column_bytes[1]);
      const int64_t least = miss.other_bytes + kept_bytes + 2 * miss.most_rows * width +
                            kWindowExtraBytes * (1 + std::ssize(data.train.extras));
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

  std::optional<Programs> attempt(const Sizes& sizes, Window window, bool may_give_up = false) {
    plan_.window = std::move(window);
    Programs programs = compile_programs(target_, task_, plan_, sizes, may_give_up);
    gave_up_ = programs.excess_bytes > 0;
    if (gave_up_) {
      available_ = static_cast<int64_t>(programs.session.usage().available_bytes);
      least_needed_ = available_ + programs.excess_bytes;
      return std::nullopt;
    }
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
             "rows; raise '",
             task_.data.train.units ? "rows_per_unit" : "rows", "' under [privacy]");
      }
    }
    if (fits()) return programs;
    least_needed_ = std::min(least_needed_, needed);
    if (plan_.window.splits.empty()) {
      const std::array bytes{streamable_bytes(programs, task_.data.train),
                             streamable_bytes(programs, task_.data.test)};
      misses_.push_back({sizes, needed - bytes[0] - bytes[1], programs.most_rows, bytes});
    }
    return std::nullopt;
  }

  bool may_split(const Sizes& sizes) const {
    return task_.mechanism ||
           (sizes.micro_batch > 1 &&
            splits_exactly(OwnedGraph(target_.context), task_, plan_, sizes.micro_batch));
  }

  // Of the columns that the programs read.
  int64_t streamable_bytes(const Programs& programs, const Split& split) const {
    int64_t bytes = 0;
    for (const Column* column : split.columns()) {
      if (!may_stream(*column)) continue;
      if (state_bytes(*programs.session.get(), split.state_of(*column)) == 0) continue;
      bytes += task_.planned_bytes(split, *column);
    }
    return bytes;
  }

  int64_t fixed_bytes() const {
    auto bytes = static_cast<int64_t>(variable_bytes(plan_));
    for (const Split* split : {&task_.data.train, &task_.data.test}) {
      if (!may_stream(split->targets)) bytes += task_.planned_bytes(*split, split->targets);
    }
    return bytes;
  }

  // After `fit` has failed with micro-batches of `tried` rows.
  std::string shortfall(const Sizes& wanted, int64_t tried, int64_t needed) {
    const int64_t fitting = fitting_batch_size(wanted.micro_batch);
    const char* unit = task_.mechanism ? "micro-batch" : "batch size";
    const bool limited = std::cmp_equal(target_.options.max_memory, available_);
    return text(
        "too little memory: with a ", tried < wanted.micro_batch ? "micro-batch" : unit, " of ",
        tried, " the job needs ", needed, " bytes (", (needed + (1 << 20) - 1) >> 20, " MiB), and ",
        limited ? "--max-memory allows " : "the device has ", available_, "; ",
        fitting > 0
            ? text("a batch size of ", fitting, " fits")
            : text("no ", unit, " fits: the model, the optimizer and the targets take ",
                   fixed_bytes(), " bytes",
                   task_.job.embeddings ? ", and [embeddings] keeps every row's embedding" : ""));
  }

  // Zero if there is none.
  int64_t fitting_batch_size(int64_t too_large) {
    if (fixed_bytes() > available_ || task_.mechanism) return 0;
    const auto attempt_size = [&](int64_t size) -> int64_t {
      try {
        const int64_t batch = std::min(size * task_.job.accumulate, task_.data.train.rows());
        return fit({batch, size, size}) ? 0 : lack();
      } catch (const Error& error) {
        // A layer may refuse a size, or the last batch that it leaves.
        if (error.status() != TENON_ERROR_INPUT) throw;
        return 1;
      }
    };
    return too_large < 2 ? 0 : largest_that_fits(too_large / 2, 1, attempt_size).value_or(0);
  }

  const Target& target_;
  const Task& task_;
  Plan plan_;
  int64_t available_ = 0;
  // These are of the latest call of `fit`.
  bool gave_up_ = false;
  int64_t least_needed_ = 0;
  std::vector<Miss> misses_;
};

}  // namespace

Programs plan_programs(const Target& target, const Task& task, const Plan& plan,
                       const Sizes& wanted) {
  return Planner(target, task, plan).search(wanted);
}

}  // namespace tenon::training
