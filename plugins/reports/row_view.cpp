#include "row_view.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "html.hpp"
#include "projection.hpp"
#include "scatter.hpp"
#include "tenon/base.hpp"

namespace tenon::reports {
namespace {

constexpr int64_t kMostRows = 3000;
constexpr int64_t kFewestRows = 50;
constexpr int64_t kMostValues = 1 << 20;
constexpr size_t kProjectionWork = 20'000'000;
// A row is far if it is this many times as far from the middle as nine rows in ten.
constexpr double kFar = 10;
constexpr size_t kMostNamed = 5;

struct Row {
  int64_t number = 0;
  std::vector<double> values;
  double length = 0;
};

double length_of(const std::vector<double>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

// One from each of equal stretches, so that neither a sorted file nor a periodic one misleads.
std::vector<Row> draw_rows(const tenon_clustering_report& source) {
  const int64_t count =
      std::min(source.rows, std::clamp(kMostValues / source.columns, kFewestRows, kMostRows));
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): one run gives one picture
  std::vector<Row> rows(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = i * source.rows / count;
    const int64_t stretch = (i + 1) * source.rows / count - first;
    Row& row = rows[i];
    row.number = first + static_cast<int64_t>(random()) % stretch;
    row.values.resize(source.columns);
    check(source.read_row(source.clustering, row.number, row.values.data()));
    if (source.metric != TENON_METRIC_COSINE) continue;
    const double length = length_of(row.values);
    for (double& value : row.values) value /= length;
  }
  return rows;
}

// On the columns' medians, which an outlier does not move.
void centre(std::vector<Row>& rows) {
  std::vector<double> column(rows.size());
  const auto median = column.begin() + std::ssize(column) / 2;
  for (size_t i = 0; i < rows[0].values.size(); ++i) {
    std::ranges::transform(rows, column.begin(), [&](const Row& row) { return row.values[i]; });
    std::ranges::nth_element(column, median);
    for (Row& row : rows) row.values[i] -= *median;
  }
  for (Row& row : rows) row.length = length_of(row.values);
}

// Takes out the rows that would shrink all others to a dot.
std::vector<Row> take_far(std::vector<Row>& rows) {
  std::vector<double> lengths;
  for (const Row& row : rows) {
    if (row.length > 0) lengths.push_back(row.length);
  }
  if (lengths.empty()) return {};
  std::ranges::sort(lengths);
  const double limit = kFar * lengths[(lengths.size() - 1) * 9 / 10];
  const auto far =
      std::ranges::stable_partition(rows, [&](const Row& row) { return row.length <= limit; });
  std::vector<Row> taken(far.begin(), far.end());
  rows.erase(far.begin(), far.end());
  return taken;
}

struct Plane {
  std::vector<std::array<float, 2>> points;
  std::string axes;  // words on what they are
};

Plane flatten(const std::vector<Row>& rows, int64_t columns) {
  const double longest = std::ranges::max_element(rows, {}, &Row::length)->length;
  std::vector<float> values;
  values.reserve(rows.size() * columns);
  for (const Row& row : rows) {
    for (const double value : row.values) {
      values.push_back(longest > 0 ? static_cast<float>(value / longest) : 0);
    }
  }
  if (columns > 2) {
    auto [points, shares] = project(std::move(values), columns, kProjectionWork);
    return {std::move(points),
            fmt::format("on the first two principal components of their {} columns, which hold {} "
                        "and {} of the variance",
                        grouped(columns), percent(shares[0]), percent(shares[1]))};
  }
  Plane plane{.axes = columns == 2 ? "with the first column across and the second upwards"
                                   : "with their one column across and their order downwards"};
  for (size_t i = 0; i < rows.size(); ++i) {
    const float order = static_cast<float>(i) / static_cast<float>(rows.size());
    plane.points.push_back({values[i * columns], columns == 2 ? values[2 * i + 1] : -order / 3});
  }
  return plane;
}

std::string name_far(const std::vector<Row>& far, std::span<const int32_t> labels) {
  if (far.empty()) return "";
  std::string html = "<p>Too far out to draw, counting from 0:";
  for (size_t i = 0; i < std::min(far.size(), kMostNamed); ++i) {
    add(html, "{} row {} in cluster {}", i == 0 ? "" : ",", far[i].number, labels[far[i].number]);
  }
  if (far.size() > kMostNamed) add(html, ", and {} more", far.size() - kMostNamed);
  return html + ".</p>\n";
}

}  // namespace

std::string row_view(const tenon_clustering_report& clustering) {
  const std::span labels(clustering.labels, clustering.rows);
  std::vector<Row> rows = draw_rows(clustering);
  const int64_t drawn = std::ssize(rows);
  centre(rows);
  const std::vector<Row> far = take_far(rows);
  auto [points, axes] = flatten(rows, clustering.columns);
  std::vector<int32_t> own(rows.size());
  std::ranges::transform(rows, own.begin(), [&](const Row& row) { return labels[row.number]; });
  const std::vector<Cluster> clusters = group(own);
  return fmt::format(
      "<p>{}{}, {}.{}</p>\n{}{}",
      drawn < clustering.rows ? text("A sample of ", grouped(drawn), " rows") : "All rows",
      clustering.metric == TENON_METRIC_COSINE ? " at unit length" : "", axes,
      std::ranges::max(own) >= kColours ? " Colours repeat." : "", name_far(far, labels),
      scatter_plot("rows", std::move(points), clusters));
}

}  // namespace tenon::reports
