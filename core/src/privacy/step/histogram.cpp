#include "privacy/step/histogram.hpp"

#include <cmath>

#include "runtime/states.hpp"

namespace tenon::privacy::histogram {
namespace {

constexpr const char* kKnotsState = "histogram/knots";
constexpr int64_t kFirstKnot = 2;
constexpr int64_t kZeroKnot = 10;

// -4^6 to -4^-1, then 0, then 2^-8 to 2^44. The two ends also take all that lies beyond them.
double knot(int64_t bin) {
  if (bin == kZeroKnot) return 0;
  return bin < kZeroKnot ? -std::pow(4.0, kZeroKnot - 2 - bin) : std::pow(2.0, bin - kZeroKnot - 9);
}

// From zero outward and short of `end`: the knot after the last that stands out of the noise, which
// still has a part of that one's rows. The zero knot if none stands out.
int64_t outermost(const std::vector<double>& bins, double deviation, int64_t step, int64_t end) {
  constexpr double kAlone = 5;
  constexpr double kBesideAnother = 2.5;
  int64_t next = kZeroKnot;
  for (int64_t bin = kZeroKnot + step; bin + step != end; bin += step) {
    if (bins[bin] > (bin == next ? kBesideAnother : kAlone) * deviation) next = bin + step;
  }
  return next;
}

}  // namespace

// Each bin's centre, and the slopes at which its weight falls to the left and to the right.
void upload_knots(const Session& session) {
  if (state_bytes(*session.get(), kKnotsState) == 0) return;
  std::vector<float> table(3 * kBins, 1);
  table[0] = 0;
  for (int64_t bin = kFirstKnot; bin < kBins; ++bin) {
    table[bin] = static_cast<float>(knot(bin));
    table[kBins + bin] = static_cast<float>(1 / (knot(bin) - knot(bin - 1)));
    table[2 * kBins + bin] = static_cast<float>(1 / (knot(bin + 1) - knot(bin)));
  }
  session.write(kKnotsState, table);
}

Value of(Value losses, Value hits, Value counts, Value shares) {
  const Graph graph = losses.graph();
  const Shape column{losses.dim(0), 1};
  const Value table = state(graph, kKnotsState, TENON_F32, {3, kBins});
  const double largest = knot(kBins - 1);
  const Value bounded = select(less(losses, largest), maximum(losses, knot(kFirstKnot)), largest);
  const Value values = select(less(iota(graph, TENON_I32, {kBins}), kFirstKnot),
                              reshape(hits, column), reshape(bounded, column));
  const Value offsets = values - slice(table, 0, 0, 1);
  const Value fall = maximum(-offsets * slice(table, 0, 1, 1), offsets * slice(table, 0, 2, 1));
  // Truncation keeps a row's two knots within one unit together.
  const Value weights = cast(maximum(1 - fall, 0) * kUnit, TENON_I32);
  Value terms = select(reshape(counts, column), weights, 0);
  if (shares) terms = cast(terms * reshape(shares, column), TENON_I64);
  return reshape(cast(sum(terms, {0}), TENON_I64), {kBins});
}

Estimate estimate(const std::vector<double>& bins, double deviation, bool classifies) {
  const double rows = bins[0] + bins[1];
  if (!(rows > 3 * deviation)) return {};
  Estimate found{.accuracy = std::clamp(bins[1] / rows, 0.0, 1.0)};
  found.accuracy_deviation = std::hypot(found.accuracy, 1 - found.accuracy) * deviation / rows;

  const int64_t first = outermost(bins, deviation, -1, kFirstKnot);
  int64_t last = outermost(bins, deviation, 1, kBins - 1);
  // A classifier's few wrong answers make most of its loss, and seldom stand out.
  constexpr double kLossIfWrong = 4;
  while (classifies && knot(last) < kLossIfWrong) ++last;
  double total = 0;
  double squares = 0;
  double weight = 0;
  for (int64_t bin = first; bin <= last; ++bin) {
    total += bins[bin] * knot(bin);
    weight += bins[bin];
    squares += knot(bin) * knot(bin);
  }
  if (first == last && weight < rows / 2) return found;
  found.loss = (first == kZeroKnot ? std::max(total, 0.0) : total) / rows;
  found.loss_deviation = std::sqrt(squares + 2 * found.loss * found.loss) * deviation / rows;
  return found;
}

}  // namespace tenon::privacy::histogram
