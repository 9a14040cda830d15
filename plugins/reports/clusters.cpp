// The embeddings in two dimensions, and samples from each cluster.
#include <algorithm>
#include <cmath>

#include "html.hpp"
#include "projection.hpp"
#include "scatter.hpp"
#include "sections.hpp"
#include "thumbnail.hpp"

namespace tenon::reports {
namespace {

constexpr size_t kMostListed = 100;
constexpr size_t kImagesInAll = 200;
constexpr size_t kMostImagesEach = 8;
constexpr size_t kRowNumbersEach = 5;

std::string scatter(const Clusters& sample, const std::vector<Cluster>& clusters) {
  if (!std::ranges::all_of(sample.embeddings, [](float value) { return std::isfinite(value); })) {
    return "<p>Some embeddings are not finite, so they cannot be drawn.</p>";
  }
  auto [points, shares] = project(sample.embeddings, sample.dimensions);
  return fmt::format(
      "<p>{} test rows, on the first two principal components of their {} dimensions, which hold "
      "{} and {} of the variance.{}</p>\n{}",
      grouped(std::ssize(points)), grouped(sample.dimensions), percent(shares[0]),
      percent(shares[1]), clusters.size() > kColours ? " Colours repeat." : "",
      scatter_plot("embeddings", points, clusters));
}

std::string samples(const Clusters& sample, std::vector<Cluster> clusters) {
  std::string html = "<h3>Samples from each cluster</h3>";
  if (clusters.size() > kMostListed) {
    add(html, "<p>The largest {} of the {} among these rows.</p>", kMostListed, clusters.size());
    clusters.resize(kMostListed);
  }
  std::ranges::sort(clusters, {}, &Cluster::number);
  const size_t each = sample.images.empty()
                          ? kRowNumbersEach
                          : std::min(kImagesInAll / clusters.size(), kMostImagesEach);
  add(html, R"(<div class="samples" style="--n:{}">)", each);
  for (const auto& [number, members] : clusters) {
    add(html, R"(<figure><figcaption><b class="key c{}">{}</b><span>{}</span></figcaption><div>)",
        number % kColours, number,
        percent(static_cast<double>(members.size()) / static_cast<double>(sample.rows.size())));
    const size_t shown = std::min(each, members.size());
    for (size_t i = 0; i < shown; ++i) {
      // Evenly spaced, so that they are no tidier than the cluster is.
      const size_t member = members[i * members.size() / shown];
      if (sample.images.empty()) {
        add(html, "{}{}", i == 0 ? "rows " : ", ", escape(sample.rows[member]));
      } else {
        add(html, R"(<img alt="{0}" title="{0}" src="{1}">)", escape(sample.rows[member]),
            thumbnail_uri(sample.images[member]));
      }
    }
    html += "</div></figure>\n";
  }
  return html + "</div>";
}

}  // namespace

std::string cluster_views(const Clusters& sample) {
  if (sample.rows.empty()) return "";
  const std::vector<Cluster> clusters = group(sample.clusters);
  return scatter(sample, clusters) + samples(sample, clusters);
}

}  // namespace tenon::reports
