#include "scatter.hpp"

#include <algorithm>
#include <map>

#include "html.hpp"

namespace tenon::reports {
namespace {

constexpr size_t kMostLabelled = 30;
constexpr float kPlotWidth = 1000;
constexpr float kMostPlotHeight = 640;

// Moves the points into the plot, with one scale for both axes, and gives the plot's height.
float fit(std::vector<std::array<float, 2>>& points) {
  constexpr float kMargin = 20;
  const auto [left, right] = std::ranges::minmax(points, {}, [](const auto& p) { return p[0]; });
  const auto [bottom, top] = std::ranges::minmax(points, {}, [](const auto& p) { return p[1]; });
  const float unit = std::max({(right[0] - left[0]) / (kPlotWidth - 2 * kMargin),
                               (top[1] - bottom[1]) / (kMostPlotHeight - 2 * kMargin), 1e-20F});
  const float height = std::max((top[1] - bottom[1]) / unit + 2 * kMargin, kMostPlotHeight / 4);
  for (auto& [x, y] : points) {
    x = kPlotWidth / 2 + (x - (left[0] + right[0]) / 2) / unit;
    y = height / 2 - (y - (bottom[1] + top[1]) / 2) / unit;
  }
  return height;
}

}  // namespace

std::vector<Cluster> group(std::span<const int32_t> labels) {
  std::map<int32_t, std::vector<size_t>> members;
  for (size_t i = 0; i < labels.size(); ++i) members[labels[i]].push_back(i);
  std::vector<Cluster> clusters;
  clusters.reserve(members.size());
  for (auto& [number, places] : members) clusters.push_back({number, std::move(places)});
  std::ranges::stable_sort(clusters, std::greater(),
                           [](const Cluster& one) { return one.members.size(); });
  return clusters;
}

std::string scatter_plot(const char* name, std::vector<std::array<float, 2>> points,
                         const std::vector<Cluster>& clusters) {
  const float height = fit(points);
  std::string dots;
  std::string labels;
  for (const auto& [number, members] : clusters) {
    std::array<float, 2> middle{};
    add(dots, R"(<path class="c{}" d=")", number % kColours);
    for (const size_t member : members) {
      add(dots, "M{:.0f} {:.0f}h0", points[member][0], points[member][1]);
      for (const int k : {0, 1})
        middle[k] += points[member][k] / static_cast<float>(members.size());
    }
    dots += "\"/>\n";
    if (clusters.size() > kMostLabelled) continue;
    add(labels, R"(<text x="{:.0f}" y="{:.0f}">{}</text>)", middle[0], middle[1], number);
  }
  return fmt::format(
      R"(<svg class="scatter" role="img" aria-label="{}" viewBox="0 0 {} {:.0f}">{}{}</svg>)", name,
      kPlotWidth, height, dots, labels);
}

}  // namespace tenon::reports
