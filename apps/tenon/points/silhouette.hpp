// The mean silhouette of labellings, on one random sample of the rows.
#pragma once

#include "points/setup.hpp"

namespace tenon::app {

class Silhouette {
 public:
  // Draws at most `most_rows` rows, and keeps the distances between them on the host.
  Silhouette(const ChosenDevice& device, const tenon_cluster_job& job, int64_t most_rows);

  // `labels` are those of all rows. NaN if the sample has only one cluster.
  double of(std::span<const int32_t> labels, int64_t clusters) const;
  // What the distances took on the device.
  uint64_t device_bytes() const { return device_bytes_; }

 private:
  std::vector<int64_t> sample_;
  std::vector<float> distances_;  // [sample, sample]
  uint64_t device_bytes_ = 0;
};

}  // namespace tenon::app
