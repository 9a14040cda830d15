// Metrics of real targets. Private rows are scored within a public range, which bounds what one of
// them adds.
#include <algorithm>
#include <numeric>

#include "metrics.hpp"

namespace tenon::metrics {
namespace {

// Both as [N, P, K], with the outputs on the last axis.
std::pair<Value, Value> errors_and_targets(Value output, Value target) {
  require(is_real(target.dtype()) && output.elements() == target.elements(),
          "it needs a real target for each output, not ", dtype_name(target.dtype()), " ",
          target.shape(), " for ", output.shape());
  const Shape shape{output.dim(0), -1, output.rank() > 1 ? output.dim(-1) : 1};
  return {reshape(output, shape) - reshape(target, shape), reshape(target, shape)};
}

struct Range {
  double low;
  double width;

  explicit Range(Options options) {
    require(options.has("range"), "on private rows it needs the least and the greatest target, ",
            "chosen without looking at them, as in range = [0, 100]; or give a separate test set");
    const std::vector<double> ends = options.reals("range");
    require(ends.size() == 2 && ends[0] < ends[1], "'range' is two numbers, the lesser first");
    low = ends[0];
    width = ends[1] - ends[0];
  }

  // From 0 to 1.
  Value place(Value x) const { return minimum(maximum((x - low) * (1 / width), 0), 1); }
};

Value keep_errors(Scope /*scope*/, Options /*options*/, Value output, Value target) {
  return mean(reshape(abs(errors_and_targets(output, target).first), {output.dim(0), -1}), {1});
}

Value bounded_errors(Scope scope, Options options, Value output, Value target) {
  const Range range(options);
  return keep_errors(scope, options, range.place(output), range.place(target));
}

double mean_absolute_error(Options options, const tenon_metric_totals& totals) {
  if (totals.kept == nullptr) return std::max(totals.means[0], 0.0) * Range(options).width;
  return std::accumulate(totals.kept, totals.kept + totals.samples, 0.0) /
         static_cast<double>(totals.samples);
}

// [N, 3 K]: over each sample's positions, the mean squared error and the targets' mean and
// variance. A sum of squared targets would lose the variance of large ones to rounding.
Value keep_moments(Scope /*scope*/, Options /*options*/, Value output, Value target) {
  const auto [errors, targets] = errors_and_targets(output, target);
  const Value centres = mean(targets, {1});
  const Value table =
      concat({mean(nn::square(errors), {1}), centres, mean(nn::square(targets - centres), {1})}, 2);
  return reshape(table, {output.dim(0), -1});
}

// Likewise, with the mean square in place of the variance, and the range's middle as zero. The
// three are then at most 1, 1/2 and 1/4, and all are scaled by the root of K.
Value bounded_moments(Scope /*scope*/, Options options, Value output, Value target) {
  const Range range(options);
  const auto [errors, targets] =
      errors_and_targets(range.place(output) - 0.5, range.place(target) - 0.5);
  const Value table = concat({nn::square(errors), targets, nn::square(targets)}, 2);
  return reshape(mean(table, {1}), {output.dim(0), -1}) * (1 / std::sqrt(errors.dim(2)));
}

// NaN if the noise hides an output's variance.
double noisy_r2(const tenon_metric_totals& totals) {
  const size_t outputs = totals.width / 3;
  double total = 0;
  for (size_t i = 0; i < outputs; ++i) {
    const double centre = totals.means[outputs + i];
    const double spread = totals.means[2 * outputs + i] - centre * centre * std::sqrt(outputs);
    if (!stands_out(spread, totals, 2)) return NAN;
    total += 1 - std::max(totals.means[i], 0.0) / spread;
  }
  return total / static_cast<double>(outputs);
}

// As in scikit-learn, a constant target scores 1 if it is met exactly, and otherwise 0.
double r2(Options /*options*/, const tenon_metric_totals& totals) {
  if (totals.kept == nullptr) return noisy_r2(totals);
  const size_t outputs = totals.width / 3;
  double total = 0;
  for (size_t i = 0; i < outputs; ++i) {
    double errors = 0;
    double centre = 0;
    double spread = 0;
    for (size_t n = 0; n < totals.samples; ++n) {
      const float* row = totals.kept + n * totals.width + i;
      const double offset = row[outputs] - centre;
      centre += offset / static_cast<double>(n + 1);
      spread += offset * (row[outputs] - centre) + row[2 * outputs];
      errors += row[0];
    }
    total += spread > 0 ? 1 - errors / spread : errors == 0 ? 1 : 0;
  }
  return total / static_cast<double>(outputs);
}

}  // namespace

void offer_regression(const Registrar& registrar) {
  const Option range{"range", TENON_OPTION_REALS,
                     "",      "For private rows: the ends to which targets and outputs are clamped",
                     -1e30,   1e30};
  constexpr const char* kExamples = "inputs = [[6, 3], [6, 3]], options = { range = [-1, 1] }";
  registrar.metric({"mae", "The mean absolute error", {range}, kExamples},
                   {.build = bounded_errors,
                    .bound = 1,
                    .lower_is_better = true,
                    .summarize = mean_absolute_error,
                    .keep = keep_errors});
  registrar.metric(
      {"r2",
       "The share of the targets' variance that is explained, as a mean over the outputs",
       {range},
       kExamples},
      {.build = bounded_moments,
       .bound = std::sqrt(1 + 1.0 / 4 + 1.0 / 16),
       .summarize = r2,
       .keep = keep_moments});
}

}  // namespace tenon::metrics
