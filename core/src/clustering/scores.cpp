#include "clustering/scores.hpp"

#include <cmath>
#include <functional>
#include <numeric>
#include <unordered_map>

#include "registry/registry.hpp"
#include "runtime/tensors/borrowed.hpp"
#include "tenon/cluster.h"

namespace tenon::clustering {
namespace {

// The Hungarian method, by shortest augmenting paths. There are no more rows than columns.
int64_t heaviest_matching(int64_t rows, int64_t columns,
                          const std::function<int64_t(int64_t, int64_t)>& weight) {
  constexpr int64_t kFree = -1;
  // The last column is a dummy that holds the row being added.
  std::vector<int64_t> row_in(columns + 1, kFree);
  std::vector<int64_t> column_price(columns + 1);
  std::vector<int64_t> row_price(rows);
  for (int64_t added = 0; added < rows; ++added) {
    std::vector<int64_t> slack(columns, INT64_MAX);
    std::vector<int64_t> came_from(columns);
    std::vector<char> reached(columns + 1);
    int64_t at = columns;
    for (row_in[at] = added; row_in[at] != kFree;) {
      reached[at] = 1;
      const int64_t row = row_in[at];
      int64_t nearest = kFree;
      for (int64_t column = 0; column < columns; ++column) {
        if (reached[column] != 0) continue;
        const int64_t gap = row_price[row] + column_price[column] - weight(row, column);
        if (gap < slack[column]) {
          slack[column] = gap;
          came_from[column] = at;
        }
        // Sparse tables tie often, and a free column ends the search.
        if (nearest == kFree || slack[column] < slack[nearest] ||
            (slack[column] == slack[nearest] && row_in[column] == kFree)) {
          nearest = column;
        }
      }
      const int64_t step = slack[nearest];
      for (int64_t column = 0; column <= columns; ++column) {
        if (reached[column] != 0) {
          row_price[row_in[column]] -= step;
          column_price[column] += step;
        } else {
          slack[column] -= step;
        }
      }
      at = nearest;
    }
    for (; at != columns; at = came_from[at]) row_in[at] = row_in[came_from[at]];
  }
  int64_t total = 0;
  for (int64_t column = 0; column < columns; ++column) {
    if (row_in[column] != kFree) total += weight(row_in[column], column);
  }
  return total;
}

struct Partition {
  Partition(std::span<const int32_t> sizes, double rows) {
    for (const double size : sizes) {
      if (size > 0) entropy -= size / rows * std::log(size / rows);
      pairs += size * (size - 1) / 2;
    }
  }

  double entropy = 0;
  double pairs = 0;  // of rows that share a part
};

// Each row's value, numbered from 0 in the order in which they first come.
struct Numbered {
  explicit Numbered(const tensors::Borrowed& tensor) : rows(tensor.rows()) {
    require(tensor.shape().size() == 1, tensor.name(), ": the tensor must be [rows], not ",
            tensor.description());
    std::vector<double> values(rows.size());
    tensor.read(0, tensor.rows(), values.data());
    std::unordered_map<double, int32_t> numbers;
    for (size_t row = 0; row < rows.size(); ++row) {
      require(values[row] == std::floor(values[row]) && std::abs(values[row]) < 0x1p53,
              tensor.name(), ": row ", row, " (counting from 0) is no whole number below 2^53");
      rows[row] = numbers.try_emplace(values[row], numbers.size()).first->second;
    }
    count = std::ssize(numbers);
  }

  std::vector<int32_t> rows;
  int64_t count = 0;
};

Scores score_rows(const Numbered& labels, const Numbered& classes) {
  require(labels.rows.size() == classes.rows.size(), "there are ", labels.rows.size(),
          " labels, but ", classes.rows.size(), " classes");
  check_table_size(labels.count, classes.count);
  std::vector<int32_t> table(labels.count * classes.count);
  for (size_t row = 0; row < labels.rows.size(); ++row) {
    ++table[labels.rows[row] * classes.count + classes.rows[row]];
  }
  return score(table, classes.count);
}

}  // namespace

void check_table_size(int64_t cluster_count, int64_t class_count) {
  constexpr int64_t kMostCells = int64_t{1} << 26;
  require(cluster_count * class_count <= kMostCells, "cannot score ", cluster_count,
          " clusters against ", class_count, " classes: their product may be at most ", kMostCells);
}

Value contingency(Value labels, Value classes, int64_t cluster_count, int64_t class_count) {
  check_table_size(cluster_count, class_count);
  const Shape column{labels.elements(), 1};
  const Value cells =
      select(less(-1, minimum(labels, classes)), labels * class_count + classes, -1);
  const Node sums =
      labels.graph().emit("tenon.segment_sums",
                          {constant(labels.graph(), TENON_F32, column, 0), reshape(cells, column)},
                          {{"size", cluster_count * class_count}, {"bound", 1.0}});
  return reshape(sums.output(1), {cluster_count, class_count});
}

Scores score(std::span<const int32_t> table, int64_t class_count) {
  const int64_t cluster_count = std::ssize(table) / class_count;
  std::vector<int32_t> cluster_sizes(cluster_count);
  std::vector<int32_t> class_sizes(class_count);
  for (int64_t cell = 0; cell < std::ssize(table); ++cell) {
    cluster_sizes[cell / class_count] += table[cell];
    class_sizes[cell % class_count] += table[cell];
  }
  const double rows = std::reduce(class_sizes.begin(), class_sizes.end());
  const Partition clusters(cluster_sizes, rows);
  const Partition classes(class_sizes, rows);
  const Partition both(table, rows);

  const bool transposed = cluster_count > class_count;
  const int64_t matched = heaviest_matching(
      std::min(cluster_count, class_count), std::max(cluster_count, class_count),
      [&](int64_t row, int64_t column) {
        return table[transposed ? column * class_count + row : row * class_count + column];
      });
  const double accuracy = static_cast<double>(matched) / rows;
  // Equal partitions agree fully, also where chance could not do otherwise.
  if (both.pairs == clusters.pairs && both.pairs == classes.pairs) return {accuracy, 1, 1};
  const double entropies = clusters.entropy + classes.entropy;
  const double by_chance = clusters.pairs * classes.pairs / (rows * (rows - 1) / 2);
  return {accuracy, std::max(0.0, 2 * (entropies - both.entropy) / entropies),
          (both.pairs - by_chance) / ((clusters.pairs + classes.pairs) / 2 - by_chance)};
}

}  // namespace tenon::clustering

tenon_status tenon_cluster_score(tenon_device* device, const tenon_tensor* labels,
                                 const tenon_tensor* classes, tenon_cluster_scores* scores) {
  using namespace tenon::clustering;
  return tenon::guard([&] {
    const tenon::tensors::Site site{nullptr, device};
    const Scores found = score_rows(Numbered({labels, "the labels", site}),
                                    Numbered({classes, "the classes", site}));
    tenon::fill_sized(scores, {0, found.accuracy, found.nmi, found.ari}, "the scores");
  });
}
