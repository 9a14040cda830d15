#include "runtime/profile/record.hpp"

#include <algorithm>

namespace tenon::profile {
namespace {

double total(const std::vector<Part>& parts, double Part::* amount) {
  double sum = 0;
  for (const Part& part : parts) sum += part.*amount;
  return sum;
}

// From one stamp to the next. A timed run stands for all the runs until the next timed one.
double mean_interval(const ProgramRecord& program, size_t stamp, Quantiles quantiles) {
  std::vector<std::pair<int64_t, int64_t>> intervals;  // with their weights
  intervals.reserve(program.timed.size());
  for (size_t i = 0; i < program.timed.size(); ++i) {
    const TimedRun& run = program.timed[i];
    const int64_t next = i + 1 < program.timed.size() ? program.timed[i + 1].number : program.runs;
    intervals.emplace_back(run.stamps[stamp + 1] - run.stamps[stamp], next - run.number);
  }
  std::ranges::sort(intervals);
  double sum = 0;
  double end = 0;
  for (const auto& [nanoseconds, weight] : intervals) {
    const double start = std::clamp(end, quantiles.low, quantiles.high);
    end += static_cast<double>(weight) / static_cast<double>(program.runs);
    sum +=
        static_cast<double>(nanoseconds) * (std::clamp(end, quantiles.low, quantiles.high) - start);
  }
  return sum / (quantiles.high - quantiles.low) / 1e9;
}

}  // namespace

double KernelRecord::bytes() const { return total(parts, &Part::bytes); }
double KernelRecord::multiply_adds() const { return total(parts, &Part::multiply_adds); }

double ProgramRecord::stamp_seconds(Quantiles quantiles) const {
  return mean_interval(*this, kernels.size(), quantiles);
}

double ProgramRecord::kernel_seconds(size_t kernel, Quantiles quantiles) const {
  return std::max(0.0, mean_interval(*this, kernel, quantiles) - stamp_seconds(quantiles));
}

}  // namespace tenon::profile
