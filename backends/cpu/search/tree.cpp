#include "search/tree.hpp"

#include <array>
#include <bit>
#include <numeric>

namespace tenon::cpu {

Tree::Tree(const Rows& rows, ThreadPool& pool)
    : count_(rows.count),
      columns_(rows.columns),
      leaves_(static_cast<int64_t>(std::bit_ceil<uint64_t>(divide_up(count_, kLeaf)))),
      order_(count_),
      first_rows_(2 * leaves_),
      boxes_(4 * leaves_ * columns_),
      values_(count_ * columns_) {
  std::vector<double> values(count_ * columns_);
  read_rows(rows, {0, count_}, values.data());
  std::iota(order_.begin(), order_.end(), 0);
  for (int64_t width = 1; width <= leaves_; width *= 2) {
    const int parts = pool.parts_for(30.0 * count_, width);
    pool.run_exactly(parts, [&](int part) {
      const auto [begin, end] = share(width, part, parts);
      for (int64_t i = begin; i < end; ++i) split(width + i, values);
    });
  }
}

Range Tree::rows_of(int64_t node) const {
  const int depth = std::bit_width<uint64_t>(node) - 1;
  const int64_t number = node - (int64_t{1} << depth);
  return {count_ * number >> depth, count_ * (number + 1) >> depth};
}

void Tree::split(int64_t node, const std::vector<double>& values) {
  const auto [begin, end] = rows_of(node);
  double* box = &boxes_[2 * node * columns_];
  int64_t widest = 0;
  for (int64_t k = 0; k < columns_; ++k) {
    double low = INFINITY;
    double high = -INFINITY;
    for (int64_t i = begin; i < end; ++i) {
      const double value = values[order_[i] * columns_ + k];
      low = std::min(low, value);
      high = std::max(high, value);
      if (node >= leaves_) values_[begin * columns_ + k * (end - begin) + i - begin] = value;
    }
    box[2 * k] = low;
    box[2 * k + 1] = high;
    if (high - low > box[2 * widest + 1] - box[2 * widest]) widest = k;
  }
  const auto first = order_.begin();
  first_rows_[node] = begin < end ? *std::min_element(first + begin, first + end) : INT32_MAX;
  if (node >= leaves_) return;
  std::ranges::nth_element(first + begin, first + rows_of(2 * node).end, first + end, {},
                           [&](int32_t row) { return values[row * columns_ + widest]; });
}

double Tree::gap(int64_t node, const double* query) const {
  const double* box = &boxes_[2 * node * columns_];
  double total = 0;
  for (int64_t k = 0; k < columns_; ++k) {
    const double outside = query[k] - std::min(std::max(query[k], box[2 * k]), box[2 * k + 1]);
    total += outside * outside;
  }
  return total;
}

// A box that can only tie, and with later rows, is left out. So many equal rows cost nothing.
void Tree::visit(int64_t node, const double* query, int64_t own, Nearest& nearest) const {
  if (node < leaves_) {
    const std::array best{Neighbor{gap(2 * node, query), first_rows_[2 * node]},
                          Neighbor{gap(2 * node + 1, query), first_rows_[2 * node + 1]}};
    const int nearer = best[1] < best[0] ? 1 : 0;
    for (const int child : {nearer, 1 - nearer}) {
      if (!nearest.is_full() || best[child] < nearest.farthest()) {
        visit(2 * node + child, query, own, nearest);
      }
    }
    return;
  }
  const auto [begin, end] = rows_of(node);
  const int64_t size = end - begin;
  std::array<double, kLeaf> keys{};
  for (int64_t k = 0; k < columns_; ++k) {
    const double* column = &values_[begin * columns_ + k * size];
    for (int64_t i = 0; i < size; ++i) keys[i] += (column[i] - query[k]) * (column[i] - query[k]);
  }
  double bar = nearest.bar();
  for (int64_t i = 0; i < size; ++i) {
    if (keys[i] > bar || order_[begin + i] == own) continue;
    nearest.offer({keys[i], order_[begin + i]});
    bar = nearest.bar();
  }
}

void Tree::search(const Search& search) const {
  const int64_t queries = search.queries.count;
  // In the tree's order, each query finds its leaves in the cache.
  const bool are_own = search.queries.values == search.base.values && queries == count_;
  search.share_out(queries, static_cast<double>(queries) * (1000 + 100 * search.job.count), [&] {
    return [&, nearest = Nearest()](int64_t item) mutable {
      const int64_t query = are_own ? order_[item] : item;
      std::array<double, kMostColumns> values;
      read_rows(search.queries, {query, query + 1}, values.data());
      nearest.start(search.job.count);
      visit(1, values.data(), search.own_row(query), nearest);
      search.write(0, query, nearest.in_order());
    };
  });
}

}  // namespace tenon::cpu
