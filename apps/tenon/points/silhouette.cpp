#include "points/silhouette.hpp"

#include <cmath>
#include <random>
#include <set>

namespace tenon::app {
namespace {

// Floyd's method: every set of `count` rows is as likely. They come in order.
std::vector<int64_t> draw_rows(int64_t rows, int64_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::set<int64_t> drawn;
  for (int64_t last = rows - count; last < rows; ++last) {
    if (!drawn.insert(static_cast<int64_t>(random() % (last + 1))).second) drawn.insert(last);
  }
  return {drawn.begin(), drawn.end()};
}

struct SampledRows {
  const tenon_rows& all;
  std::span<const int64_t> sample;
};

tenon_status read_sampled(void* user, int64_t first, int64_t count, double* values) {
  const auto& [all, sample] = *static_cast<const SampledRows*>(user);
  tenon_status status = TENON_OK;
  for (int64_t i = 0; i < count && status == TENON_OK; ++i) {
    status = all.read(all.user, sample[first + i], 1, values + i * all.columns);
  }
  return status;
}

tenon_status keep_distances(void* matrix, int64_t first, int64_t count, const float* distances) {
  std::copy_n(distances, count, static_cast<float*>(matrix) + first);
  return TENON_OK;
}

}  // namespace

Silhouette::Silhouette(const ChosenDevice& device, const tenon_cluster_job& job, int64_t most_rows)
    : sample_(draw_rows(job.points->rows, std::min(job.points->rows, most_rows), job.seed)),
      distances_(sample_.size() * sample_.size()) {
  SampledRows source{*job.points, sample_};
  const tenon_rows rows{sizeof(rows),       source.all.name, std::ssize(sample_),
                        source.all.columns, read_sampled,    &source};
  tenon_pairwise_result result{sizeof(result), keep_distances, distances_.data()};
  Pairwise(device, {sizeof(tenon_pairwise_job), &rows, job.metric, job.session}).run(result);
  device_bytes_ = result.device_bytes;
}

double Silhouette::of(std::span<const int32_t> labels, int64_t clusters) const {
  const int64_t count = std::ssize(sample_);
  std::vector<int32_t> sampled(count);
  std::vector<int64_t> sizes(clusters);
  for (int64_t row = 0; row < count; ++row) {
    sampled[row] = labels[sample_[row]];
    ++sizes[sampled[row]];
  }
  if (sizes[sampled[0]] == count) return NAN;

  double total = 0;
  std::vector<double> sums(clusters);
  for (int64_t row = 0; row < count; ++row) {
    const int32_t own = sampled[row];
    if (sizes[own] == 1) continue;  // A row that is alone counts as 0.
    std::ranges::fill(sums, 0);
    for (int64_t other = 0; other < count; ++other) {
      sums[sampled[other]] += distances_[row * count + other];
    }
    const double within = sums[own] / (sizes[own] - 1);
    double nearest = INFINITY;
    for (int64_t cluster = 0; cluster < clusters; ++cluster) {
      if (cluster == own || sizes[cluster] == 0) continue;
      nearest = std::min(nearest, sums[cluster] / sizes[cluster]);
    }
    if (nearest != within) total += (nearest - within) / std::max(nearest, within);
  }
  return total / count;
}

}  // namespace tenon::app
