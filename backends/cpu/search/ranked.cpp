#include "search/ranked.hpp"

#include <array>
#include <bit>
#include <mutex>
#include <numeric>
#include <optional>

namespace tenon::cpu {
namespace {

constexpr int64_t kTile = 64;  // of the base's rows
using Lowers = std::array<float, (kTile + 3) * kMostPanelRows>;

// A block of queries stays in the second-level cache while the base passes by.
int64_t block_rows(const Search& search, int64_t queries) {
  const int64_t cached = (192 << 10) / (2 * search.base.columns);
  const int64_t even = divide_up(queries, search.pool.size());
  return round_up(std::clamp<int64_t>(std::min(cached, even), 1, 256), panel_rows());
}

double ranking_cycles(const Search& search, int64_t queries) {
  const auto columns = static_cast<double>(search.base.columns);
  return static_cast<double>(queries) * (search.base.count * (columns / 32 + 1) + columns);
}

void make_panels(const Rounded& queries, Range positions, float residual,
                 std::vector<QueryPanel>& panels) {
  panels.clear();
  for (int64_t first = positions.begin; first < positions.end; first += panel_rows()) {
    panels.push_back(
        query_panel(queries, {first, std::min(first + panel_rows(), positions.end)}, residual));
  }
}

// One query's contenders. Their bounds thin them out, and only those that stay are measured.
class Shortlist {
 public:
  void start(const Search& search, int64_t query) {
    search_ = &search;
    query_ = query;
    pending_.clear();
    nearest_.start(search.job.count);
    has_overflowed_ = false;
  }
  bool has_overflowed() const { return has_overflowed_; }

  // May lower the bar, which a row's lower bound must not exceed.
  void add(int32_t row, float lower, float upper, float& bar, std::vector<double>& values) {
    if (row == search_->own_row(query_)) return;
    pending_.push_back({lower, upper, row});
    const int64_t count = search_->job.count;
    if (std::ssize(pending_) < 2 * count + kSpare) return;
    thin_out(bar);
    if (2 * std::ssize(pending_) < 3 * count + kSpare) return;
    has_overflowed_ = true;
    settle(values);
    bar = std::min(bar, nearest_.farthest().upper);
  }

  std::span<const Neighbor> finish(float bar, std::vector<double>& values) {
    if (std::ssize(pending_) >= search_->job.count) thin_out(bar);
    settle(values);
    return nearest_.in_order();
  }

 private:
  static constexpr int64_t kSpare = 16;
  struct Contender {
    float lower;
    float upper;
    int32_t row;
  };

  void thin_out(float& bar) {
    const auto last = pending_.begin() + search_->job.count - 1;
    std::ranges::nth_element(pending_, last, {}, &Contender::upper);
    bar = std::min(bar, last->upper);
    std::erase_if(pending_, [&](const Contender& one) { return one.lower > bar; });
  }

  void settle(std::vector<double>& values) {
    const Rows& base = search_->base;
    for (const Contender& one : pending_) prefetch(base.at(one.row));
    read_rows(search_->queries, {query_, query_ + 1}, values.data());
    for (const Contender& one : pending_) {
      nearest_.offer({key_of(values.data(), base, one.row), one.row, one.upper});
    }
    pending_.clear();
  }

  const Search* search_ = nullptr;
  int64_t query_ = 0;
  std::vector<Contender> pending_;
  Nearest nearest_;
  bool has_overflowed_ = false;
};

// A block of queries against some of the base's tiles.
class ShortlistSearch {
 public:
  ShortlistSearch(const Search& search, const Rounded& base, int64_t block, float residual)
      : search_(search),
        base_(base),
        residual_(residual),
        rounded_(base.centring(), block),
        lists_(block),
        bars_(block),
        values_(search.base.columns) {}

  void start(const RowList& queries, Range range) {
    rounded_.fill(search_.queries, queries, range, 0);
    make_panels(rounded_, {0, range.size()}, residual_, panels_);
    std::ranges::fill(bars_, -INFINITY);
    for (int64_t i = 0; i < range.size(); ++i) {
      lists_[i].start(search_, queries[range.begin + i]);
      bars_[i] = INFINITY;
    }
  }

  void meet(Range tile) {
    const int64_t width = panel_rows();
    for (int64_t panel = 0; panel < std::ssize(panels_); ++panel) {
      lower_bounds(panels_[panel], base_, tile, lowers_.data());
      mark_hits(lowers_.data(), tile.size(), &bars_[panel * width], hits_.data());
      for (int64_t i = 0; i < tile.size(); ++i) {
        for (uint32_t lanes = hits_[i]; lanes != 0; lanes &= lanes - 1) {
          const int lane = std::countr_zero(lanes);
          const int64_t own = panel * width + lane;
          const float lower = lowers_[i * width + lane];
          if (lower > bars_[own]) continue;
          const bool is_bounded = rounded_.terms()[own].length <= bounds::kFarQuery;
          const float upper = is_bounded ? bounds::upper(lower, panels_[panel].errors[lane],
                                                         base_.terms()[tile.begin + i])
                                         : bounds::kNever;
          lists_[own].add(static_cast<int32_t>(tile.begin + i), lower, upper, bars_[own], values_);
        }
      }
    }
  }

  std::span<const Neighbor> finish(int64_t i) { return lists_[i].finish(bars_[i], values_); }
  bool has_overflowed(int64_t i) const { return lists_[i].has_overflowed(); }

 private:
  const Search& search_;
  const Rounded& base_;
  float residual_;
  Rounded rounded_;
  std::vector<QueryPanel> panels_;
  std::vector<Shortlist> lists_;
  std::vector<float> bars_;
  std::vector<double> values_;
  Lowers lowers_;
  std::array<uint32_t, kTile> hits_;
};

// A block of queries against all sets.
class NearestRanking {
 public:
  NearestRanking(const Search& search, const Rounded& base, const Rounded* kept, int64_t block,
                 float residual)
      : search_(search),
        base_(base),
        kept_(kept),
        residual_(residual),
        least_(block / panel_rows()) {
    if (kept == nullptr) own_.emplace(base.centring(), block);
  }

  // Adds each set and query that is in doubt.
  void rank(Range range, std::vector<std::pair<int64_t, int32_t>>& doubts) {
    if (own_) own_->fill(search_.queries, {search_.queries.count}, range, 0);
    const Rounded& queries = own_ ? *own_ : *kept_;
    const int64_t first = own_ ? 0 : range.begin;
    make_panels(queries, {first, first + range.size()}, residual_, panels_);
    const int64_t width = panel_rows();
    const int64_t size = search_.set_size();
    for (int64_t start = 0; start < search_.base.count; start += kTile) {
      const Range tile{start, std::min(start + kTile, search_.base.count)};
      for (int64_t panel = 0; panel < std::ssize(panels_); ++panel) {
        lower_bounds(panels_[panel], base_, tile, lowers_.data());
        // A tile may hold several sets, and a set may span several tiles.
        for (int64_t at = tile.begin, count = 0; at < tile.end; at += count) {
          count = std::min(size - at % size, tile.end - at);
          keep_least_two(&lowers_[(at - start) * width], count, static_cast<int32_t>(at % size),
                         least_[panel]);
          if ((at + count) % size != 0) continue;
          const int64_t lanes = std::min(width, range.size() - panel * width);
          decide(at / size, panel, queries.terms() + first + panel * width,
                 {range.begin + panel * width, range.begin + panel * width + lanes}, doubts);
        }
      }
    }
  }

 private:
  void decide(int64_t set, int64_t panel, const bounds::Terms* own, Range queries,
              std::vector<std::pair<int64_t, int32_t>>& doubts) const {
    const LeastTwo& least = least_[panel];
    const bounds::Terms* rows = base_.terms() + set * search_.set_size();
    for (int64_t i = 0; i < queries.size(); ++i) {
      search_.write_index(set * search_.queries.count + queries.begin + i, least.place[i]);
      const float bar =
          bounds::upper(least.first[i], panels_[panel].errors[i], rows[least.place[i]]);
      if (least.second[i] <= bar || own[i].length > bounds::kFarQuery) {
        doubts.emplace_back(set, static_cast<int32_t>(queries.begin + i));
      }
    }
  }

  const Search& search_;
  const Rounded& base_;
  const Rounded* kept_;
  std::optional<Rounded> own_;
  float residual_;
  std::vector<QueryPanel> panels_;
  std::vector<LeastTwo> least_;
  Lowers lowers_;
};

}  // namespace

std::vector<std::vector<int32_t>> rank_nearest(const Search& search, const Rounded& base,
                                               const Rounded* kept) {
  const int64_t queries = search.queries.count;
  const int64_t block = block_rows(search, queries);
  const float residual = std::ranges::max(base.residuals());
  std::vector<std::vector<std::pair<int64_t, int32_t>>> doubts(divide_up(queries, block));
  search.share_out(std::ssize(doubts), ranking_cycles(search, queries), [&] {
    return [&, ranking = NearestRanking(search, base, kept, block, residual)](int64_t i) mutable {
      ranking.rank({i * block, std::min((i + 1) * block, queries)}, doubts[i]);
    };
  });
  std::vector<std::vector<int32_t>> by_set(search.job.sets);
  for (const auto& some : doubts) {
    for (const auto& [set, query] : some) by_set[set].push_back(query);
  }
  return by_set;
}

int64_t search_by_shortlists(const Search& search, const Rounded& base, const RowList& queries) {
  const int64_t block = block_rows(search, queries.count);
  const int64_t blocks = divide_up(queries.count, block);
  const int64_t tiles = divide_up(search.base.count, kTile);
  // Threads that few queries would leave idle divide the base.
  const int64_t parts = std::clamp<int64_t>(search.pool.size() / blocks, 1, tiles / 64 + 1);
  // Rows that are sorted would each be the nearest so far, so the tiles come in another order.
  auto leap = static_cast<int64_t>(0.618 * static_cast<double>(tiles));
  while (std::gcd(leap, tiles) != 1) ++leap;

  const float residual = std::ranges::max(base.residuals());
  std::vector<Nearest> merged(parts > 1 ? queries.count : 0);
  for (Nearest& nearest : merged) nearest.start(search.job.count);
  std::mutex merging;
  std::atomic<int64_t> overflows = 0;
  search.share_out(blocks * parts, ranking_cycles(search, queries.count), [&] {
    return [&, lists = ShortlistSearch(search, base, block, residual)](int64_t item) mutable {
      const int64_t first = item / parts * block;
      const Range range{first, std::min(first + block, queries.count)};
      lists.start(queries, range);
      for (auto [turn, end] = share(tiles, item % parts, parts); turn < end; ++turn) {
        const int64_t start = turn * leap % tiles * kTile;
        lists.meet({start, std::min(start + kTile, search.base.count)});
        if (turn % 1024 == 0) search.stop_if_asked();
      }
      for (int64_t i = 0; i < range.size(); ++i) {
        if (item % parts == 0 && lists.has_overflowed(i)) ++overflows;
        const std::span found = lists.finish(i);
        if (parts == 1) {
          search.write(0, queries[first + i], found);
          continue;
        }
        const std::scoped_lock lock(merging);
        for (const Neighbor& neighbor : found) merged[first + i].offer(neighbor);
      }
    };
  });
  for (size_t i = 0; i < merged.size(); ++i) search.write(0, queries[i], merged[i].in_order());
  return overflows;
}

}  // namespace tenon::cpu
