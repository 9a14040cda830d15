// k-means++ draws each next centroid with a chance in proportion to a row's cost: its weight times
// its squared distance from the centroids so far. The greedy form draws several candidates, and
// keeps the one that lowers the total cost most. Two things make that cheap here.
//
// Costs are counted on a weighted sample. Half of it is drawn by cost, again as the centroids grow
// in number, so a few far rows are not missed.
//
// With many centroids, a round keeps many. For example, with 64 chosen and 936 to go, it draws 768
// candidates and finds each sampled row's nearest four. It then keeps the best 192 one by one, and
// lowers the others' gains by what each has taken. A round ends early once the total cost has
// fallen so far that its candidates are no longer a fair draw.
#include "seeding.hpp"

#include <bit>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <queue>

namespace tenon::clustering {
namespace {

// Up to here a round keeps one centroid, as the usual greedy start does.
constexpr int64_t kMostOneByOne = 32;
constexpr int64_t kCandidatesInBatch = 4;  // for each that is kept
// The shares of the total cost at which a round's candidates, and a sample, are stale.
constexpr double kStaleRound = 0.5;
constexpr double kStaleSample = 1.0 / 16;

// Draws indices with chances in proportion to some weights.
class Lottery {
 public:
  template <class Weight>
  Lottery(int64_t count, const Weight& weight) : ends_(count) {
    double total = 0;
    for (int64_t i = 0; i < count; ++i) ends_[i] = total += weight(i);
  }
  double total() const { return ends_.back(); }
  // `share` is from 0 to below 1.
  int32_t at(double share) const {
    const double point = std::min(share * total(), std::nextafter(total(), 0));
    // As upper_bound, but with no branch to mispredict.
    int64_t first = 0;
    for (int64_t left = std::ssize(ends_); left > 1; left -= left / 2) {
      first += left / 2 * static_cast<int64_t>(ends_[first + left / 2 - 1] <= point);
    }
    return static_cast<int32_t>(first);
  }

 private:
  std::vector<double> ends_;
};

// One set's candidates, as each sampled row's nearest few of them.
struct Candidates {
  std::span<const int32_t> rows;  // their own indices in the sample
  int64_t listed;
  std::span<const int32_t> indices;  // [rows, listed]
  std::span<const float> distances;
};

// A sampled row whose cost a candidate would lower.
struct Gainer {
  int32_t candidate;
  int32_t row;
  float distance;
};

struct Totals {
  double weight = 0;
  double cost = 0;

  void add(double more_weight, double more_cost) {
    weight += more_weight;
    cost += more_cost;
  }
};

class Seeding {
 public:
  Seeding(const Fit& fit, int64_t sets, Random& random)
      : fit_(fit), sets_(sets), random_(random), chosen_(sets), costs_(sets) {
    constexpr int64_t kValues = 1 << 21;
    size_ = std::max(std::clamp<int64_t>(kValues / fit.columns, 2048, 16384), 6 * fit.clusters);
  }

  std::vector<int32_t> run() {
    const bool samples = size_ < fit_.rows;
    if (!samples) take_all_rows();
    choose_firsts(samples);
    const int64_t all = fit_.clusters;
    for (int64_t due = 1; have() < all;) {
      if (samples && (have() >= due || total_of(costs_[0]) < kStaleSample * sampled_cost_)) {
        draw_sample();
        due = have() < all / 2 ? all / 2 : have() < all - all / 8 ? all - all / 8 : all;
      }
      const int64_t left = all - have();
      // The last rounds are small, since there a poor choice is not made good later.
      const int64_t batch = std::min(3 * have(), std::max(left / 2, std::min(left, all / 32)));
      choose_next(all <= kMostOneByOne ? 1 : std::max<int64_t>(batch, 1));
    }
    return chosen_since(0, sets_);
  }

 private:
  int64_t have() const { return std::ssize(chosen_[0]); }
  double cost_of(float distance) const {
    const double bounded = std::min(distance, FLT_MAX);
    return fit_.metric == TENON_METRIC_COSINE ? bounded : bounded * bounded;
  }

  // A distance that obeys the triangle inequality. Its square is the cost.
  double length_of(float distance) const {
    return fit_.metric == TENON_METRIC_COSINE ? std::sqrt(distance) : std::min(distance, FLT_MAX);
  }
  double total_of(const std::vector<double>& costs) const {
    return std::transform_reduce(costs.begin(), costs.end(), weights_.begin(), 0.0);
  }

  std::vector<int32_t> chosen_since(int64_t first, int64_t sets) const {
    std::vector<int32_t> rows;
    for (int64_t set = 0; set < sets; ++set) {
      rows.insert(rows.end(), chosen_[set].begin() + first, chosen_[set].end());
    }
    return rows;
  }

  // Of each of the rows that are seen, from the nearest centroid of each set that is placed.
  std::span<const float> distances(int64_t sets, int64_t rows) {
    distances_.resize(std::max<size_t>(distances_.size(), sets * rows));
    check(fit_.nearest(fit_.self, 1, nullptr, distances_.data()));
    return std::span(distances_).first(sets * rows);
  }

  // In the order of their distances from their mean. The start then does not depend on the rows'
  // order, and a row of weight 2 is as two rows.
  void take_all_rows() {
    fit_.place_at_mean();
    const std::span keys = distances(1, fit_.rows);
    sample_.resize(fit_.rows);
    std::iota(sample_.begin(), sample_.end(), 0);
    std::ranges::stable_sort(sample_, {}, [&](int32_t row) { return keys[row]; });
    for (const int32_t row : sample_) weights_.push_back(fit_.weight(row));
    fit_.select_rows(sample_);
  }

  void choose_firsts(bool samples) {
    if (samples) {
      Fit one = fit_;
      one.clusters = 1;
      const std::vector<int32_t> rows = random_rows(one, sets_, random_);
      for (int64_t set = 0; set < sets_; ++set) chosen_[set] = {rows[set]};
      return;
    }
    const Lottery lottery(fit_.rows, [&](int64_t i) { return weights_[i]; });
    for (auto& rows : chosen_) rows = {sample_[lottery.at(uniform(random_))]};
    if (fit_.clusters > 1) lower_costs(0);
  }

  // By the centroids from that one on.
  void lower_costs(int64_t first) {
    const int64_t rows = std::ssize(sample_);
    fit_.place_at(sets_, chosen_since(first, sets_));
    const std::span found = distances(sets_, rows);
    for (int64_t set = 0; set < sets_; ++set) {
      if (first == 0) costs_[set].assign(rows, INFINITY);
      for (int64_t i = 0; i < rows; ++i) {
        costs_[set][i] = std::min(costs_[set][i], cost_of(found[set * rows + i]));
      }
    }
  }

  // The first set's costs guide it. One row is drawn from each of equal stretches of the chances.
  void draw_sample() {
    fit_.select_rows({});
    fit_.place_at(1, chosen_since(measured_, 1));
    const std::span found = distances(1, fit_.rows);
    nearest_.resize(fit_.rows, INFINITY);
    measured_ = have();
    std::ranges::transform(nearest_, found, nearest_.begin(),
                           [](float a, float b) { return std::min(a, b); });
    // Most blocks of rows have no draw, and are passed over by their totals.
    constexpr int32_t kBlock = 8;
    const auto end_of = [&](int64_t first) { return std::min(first + kBlock, fit_.rows); };
    Totals all;
    blocks_.clear();
    blocks_.reserve(fit_.rows / kBlock + 1);
    for (int64_t first = 0; first < fit_.rows; first += kBlock) {
      Totals block;
      for (int64_t row = first; row < end_of(first); ++row) {
        block.add(fit_.weight(row), fit_.weight(row) * cost_of(nearest_[row]));
      }
      blocks_.push_back(block);
      all.add(block.weight, block.cost);
    }
    const double by_weight = static_cast<double>(size_) / 2 / all.weight;
    const double by_cost = all.cost > 0 ? static_cast<double>(size_) / 2 / all.cost : 0;
    sample_.clear();
    weights_.clear();
    double reached = 0;
    double next = uniform(random_);
    for (int64_t first = 0; first < fit_.rows; first += kBlock) {
      const Totals& block = blocks_[first / kBlock];
      const double end = reached + (by_weight * block.weight + by_cost * block.cost);
      for (int64_t row = first; next < end && row < end_of(first); ++row) {
        const double chance = by_weight + by_cost * cost_of(nearest_[row]);
        reached += fit_.weight(row) * chance;
        if (next >= reached) continue;
        sample_.push_back(static_cast<int32_t>(row));
        double& drawn = weights_.emplace_back();
        while (next < reached) {
          drawn += 1 / chance;
          next = std::floor(next) + 1 + uniform(random_);
        }
      }
      reached = end;
    }
    fit_.select_rows(sample_);
    lower_costs(0);
    sampled_cost_ = total_of(costs_[0]);
  }

  void choose_next(int64_t batch) {
    const int64_t rows = std::ssize(sample_);
    const int64_t trials =
        std::min<int64_t>(2 + std::llround(std::floor(std::log(fit_.clusters))), 12);
    const int64_t count = batch == 1 ? trials
                                     : std::max(kCandidatesInBatch * batch,
                                                std::min(2 * trials * batch, fit_.clusters / 2));
    const int64_t listed = count <= 12 ? count : kCandidatesInBatch;
    std::vector<int32_t> drawn;
    for (const std::vector<double>& costs : costs_) {
      Lottery lottery(rows, [&](int64_t i) { return weights_[i] * costs[i]; });
      // Every row lies on a centroid.
      if (lottery.total() <= 0) lottery = {rows, [&](int64_t i) { return weights_[i]; }};
      for (int64_t i = 0; i < count; ++i) drawn.push_back(lottery.at(uniform(random_)));
    }
    std::vector<int32_t> drawn_rows(drawn.size());
    std::ranges::transform(drawn, drawn_rows.begin(), [&](int32_t i) { return sample_[i]; });
    fit_.place_at(sets_, drawn_rows);
    const int64_t each = rows * listed;
    indices_.resize(sets_ * each);
    distances_.resize(std::max<size_t>(distances_.size(), sets_ * each));
    check(fit_.nearest(fit_.self, listed, indices_.data(), distances_.data()));
    const int64_t first = have();
    for (int64_t set = 0; set < sets_; ++set) {
      const Candidates candidates{std::span(drawn).subspan(set * count, count), listed,
                                  std::span(indices_).subspan(set * each, each),
                                  std::span(distances_).subspan(set * each, each)};
      // All sets keep as many as the first.
      const int64_t most = set == 0 ? batch : have() - first;
      for (const int64_t best : keep_best(candidates, most, set == 0, costs_[set])) {
        chosen_[set].push_back(drawn_rows[set * count + best]);
      }
    }
    if (listed < count && have() < fit_.clusters) lower_costs(first);
  }

  // Sorts them by candidate.
  void find_gainers(const Candidates& candidates, const std::vector<double>& costs) {
    // Each pair is written, and only a gainer is then kept, which needs no branch.
    unsorted_.resize(std::max(unsorted_.size(), candidates.indices.size()));
    size_t count = 0;
    for (int32_t row = 0; row < std::ssize(costs); ++row) {
      for (int64_t i = row * candidates.listed; i < (row + 1) * candidates.listed; ++i) {
        unsorted_[count] = {candidates.indices[i], row, candidates.distances[i]};
        count += static_cast<size_t>(cost_of(candidates.distances[i]) < costs[row]);
      }
    }
    const std::span found = std::span(unsorted_).first(count);
    starts_.assign(candidates.rows.size() + 2, 0);
    for (const Gainer& one : found) ++starts_[one.candidate + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    gainers_.resize(std::max(gainers_.size(), count));
    for (const Gainer& one : found) gainers_[starts_[one.candidate + 1]++] = one;
  }

  std::span<const Gainer> gainers_of(int64_t candidate) const {
    return {gainers_.data() + starts_[candidate], gainers_.data() + starts_[candidate + 1]};
  }

  // Lowers the costs by a candidate that is kept, and gives by how much. In a far group with many
  // candidates, most rows do not list this one. They are reached by way of those that they do list,
  // and the length of that path bounds their distance. `reaches` has each candidate's least so far.
  double keep(const Candidates& candidates, int64_t kept, std::vector<double>& reaches,
              std::vector<double>& costs) const {
    double gain = 0;
    reaches[kept] = 0;
    for (std::queue<int64_t> waiting({kept}); !waiting.empty(); waiting.pop()) {
      for (const Gainer& one : gainers_of(waiting.front())) {
        const double path = reaches[one.candidate] + length_of(one.distance);
        const double before = costs[one.row];
        costs[one.row] = std::min(before, path * path);
        gain += weights_[one.row] * (before - costs[one.row]);
        if (4 * path * path >= before) continue;
        for (int64_t i = 0; i < candidates.listed; ++i) {
          const int64_t slot = one.row * candidates.listed + i;
          const double reach = path + length_of(candidates.distances[slot]);
          if (2 * reach >= reaches[candidates.indices[slot]]) continue;
          reaches[candidates.indices[slot]] = reach;
          waiting.push(candidates.indices[slot]);
        }
      }
    }
    return gain;
  }

  // A gain only falls as others are kept, so only the best so far is counted again.
  std::vector<int64_t> keep_best(const Candidates& candidates, int64_t most, bool may_stop,
                                 std::vector<double>& costs) {
    find_gainers(candidates, costs);
    // Rounded, so that the order of a sum settles no tie. Of equal ones, the first drawn wins.
    const auto ranked = [&](int64_t i) {
      double gain = 0;
      for (const Gainer& one : gainers_of(i)) {
        const double cost = costs[one.row];
        gain += weights_[one.row] * (cost - std::min(cost, cost_of(one.distance)));
      }
      return std::pair(std::bit_cast<uint64_t>(gain) >> 20, -i);
    };
    std::priority_queue<std::pair<uint64_t, int64_t>> queue;
    std::vector<double> reaches;
    for (const int32_t row : candidates.rows) {
      queue.push(ranked(std::ssize(reaches)));
      reaches.push_back(std::sqrt(costs[row]));
    }
    std::vector<int64_t> kept;
    double allowed = may_stop && most > 1 ? (1 - kStaleRound) * total_of(costs) : INFINITY;
    while (std::ssize(kept) < most && allowed >= 0) {
      const int64_t best = -queue.top().second;
      queue.pop();
      if (!kept.empty() && !queue.empty()) {
        if (const auto now = ranked(best); now < queue.top()) {
          queue.push(now);
          continue;
        }
      }
      kept.push_back(best);
      allowed -= keep(candidates, best, reaches, costs);
    }
    return kept;
  }

  const Fit& fit_;
  int64_t sets_;
  Random& random_;
  int64_t size_;  // of a sample
  std::vector<std::vector<int32_t>> chosen_;
  std::vector<int32_t> sample_;
  std::vector<double> weights_;
  std::vector<std::vector<double>> costs_;  // by set and sampled row, for a weight of 1
  // Of every row, from the first `measured_` centroids of the first set.
  std::vector<float> nearest_;
  int64_t measured_ = 0;
  double sampled_cost_ = 0;  // the first set's, when the sample was drawn
  std::vector<int32_t> indices_;
  std::vector<float> distances_;
  std::vector<Totals> blocks_;
  std::vector<Gainer> unsorted_;
  std::vector<Gainer> gainers_;
  std::vector<int64_t> starts_;  // of each candidate's gainers
};

}  // namespace

std::vector<int32_t> random_rows(const Fit& fit, int64_t sets, Random& random) {
  std::vector<int32_t> rows;
  for (int64_t set = 0; set < sets; ++set) {
    if (fit.weights == nullptr) {
      // One from each of equal stretches.
      for (int64_t i = 0; i < fit.clusters; ++i) {
        const int64_t first = i * fit.rows / fit.clusters;
        const int64_t count = (i + 1) * fit.rows / fit.clusters - first;
        rows.push_back(static_cast<int32_t>(first + random() % count));
      }
      continue;
    }
    // The first to ring of as many exponential clocks.
    std::vector<std::pair<double, int32_t>> clocks(fit.rows);
    for (int32_t row = 0; row < fit.rows; ++row) {
      clocks[row] = {(DBL_MIN - std::log1p(-uniform(random))) / fit.weights[row], row};
    }
    std::ranges::partial_sort(clocks, clocks.begin() + fit.clusters);
    for (int64_t i = 0; i < fit.clusters; ++i) rows.push_back(clocks[i].second);
  }
  return rows;
}

std::vector<int32_t> spread_rows(const Fit& fit, int64_t sets, Random& random) {
  return Seeding(fit, sets, random).run();
}

}  // namespace tenon::clustering
