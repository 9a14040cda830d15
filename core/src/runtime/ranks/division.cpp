#include "runtime/ranks/division.hpp"

#include <cmath>
#include <numeric>

namespace tenon::ranks {
namespace {

// A norm over the batch takes no fewer.
constexpr int64_t kStandIns = 2;

Shape in_proportion(int64_t total, const std::vector<double>& weights) {
  std::vector<double> sums(weights.size());
  std::partial_sum(weights.begin(), weights.end(), sums.begin());
  Shape counts;
  int64_t given = 0;
  for (const double sum : sums) {
    counts.push_back(std::llround(sum / sums.back() * static_cast<double>(total)) - given);
    given += counts.back();
  }
  return counts;
}

}  // namespace

Division::Division(int32_t rank, std::vector<double> weights)
    : divides_(true), rank_(rank), fractions_(std::move(weights)) {
  const double sum = std::accumulate(fractions_.begin(), fractions_.end(), 0.0);
  for (double& fraction : fractions_) fraction /= sum;
}

Shape Division::counts(int64_t total, int64_t fewest) const {
  std::vector<size_t> fastest_first(fractions_.size());
  std::iota(fastest_first.begin(), fastest_first.end(), 0);
  std::ranges::stable_sort(fastest_first, std::greater(),
                           [&](size_t rank) { return fractions_[rank]; });
  const auto too_few = [&](int64_t count) { return count > 0 && count < fewest; };
  for (std::vector<double> weights = fractions_;; fastest_first.pop_back()) {
    Shape counts = in_proportion(total, weights);
    if (fastest_first.size() == 1 || std::ranges::none_of(counts, too_few)) return counts;
    weights[fastest_first.back()] = 0;
  }
}

Range Division::own(const Shape& counts) const {
  return {std::reduce(counts.begin(), counts.begin() + rank_), counts[rank_]};
}

tenon_share Division::share_of(const Shape& counts) const {
  auto share = sized<tenon_share>();
  if (!divides_) return share;
  const auto [first, count] = own(counts);
  share.ranks = static_cast<int32_t>(counts.size());
  share.rank = rank_;
  share.total = std::reduce(counts.begin(), counts.end());
  share.stands_in = count == 0 ? 1 : 0;
  share.first = count == 0 ? 0 : first;
  share.count = count == 0 ? std::min(kStandIns, share.total) : count;
  return share;
}

}  // namespace tenon::ranks
