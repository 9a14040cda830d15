// How many rows each cluster has.
#include <algorithm>
#include <numeric>

#include "chart.hpp"
#include "html.hpp"
#include "scatter.hpp"
#include "sections.hpp"

namespace tenon::reports {
namespace {

constexpr size_t kMostBars = 30;
constexpr size_t kBarsAmongMany = 10;
constexpr size_t kMostPoints = 400;

// `order` lists the clusters from the largest.
std::string ranked(const std::vector<int64_t>& sizes, const std::vector<size_t>& order) {
  Line line;
  const size_t count = std::min(order.size(), kMostPoints);
  for (size_t i = 0; i < count; ++i) {
    const size_t rank = i * (order.size() - 1) / (count - 1);
    line.points.push_back({static_cast<double>(rank + 1), static_cast<double>(sizes[order[rank]])});
  }
  return fmt::format("<p>From {} to {} rows, with a median of {}. Empty clusters: {}.</p>\n{}",
                     grouped(sizes[order.back()]), grouped(sizes[order.front()]),
                     grouped(sizes[order[order.size() / 2]]), grouped(std::ranges::count(sizes, 0)),
                     line_chart("rows", "rank", {line}, false));
}

}  // namespace

std::string cluster_sizes(const std::vector<int64_t>& sizes) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t cluster) { return sizes[cluster]; });
  std::string html;
  if (order.size() > kMostBars) {
    add(html, "{}<h3>The largest {}</h3>", ranked(sizes, order), kBarsAmongMany);
    order.resize(kBarsAmongMany);
  }
  const auto total = static_cast<double>(std::reduce(sizes.begin(), sizes.end()));
  const auto largest = static_cast<double>(sizes[order[0]]);
  html += R"(<table class="phases sizes">)";
  for (const size_t cluster : order) {
    const auto size = static_cast<double>(sizes[cluster]);
    add(html, R"(<tr class="c{}"><th>{}<td>{}<td>{}<td><div style="width:{}"></div>)",
        cluster % kColours, cluster, grouped(sizes[cluster]), percent(size / total),
        percent(size / largest));
  }
  return html + "</table>";
}

}  // namespace tenon::reports
