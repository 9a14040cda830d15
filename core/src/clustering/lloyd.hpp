// A step of Lloyd's algorithm: each centroid moves to the mean of the rows that are nearest to it.
//
// Where all rows stay on the device, so do their labels and the clusters' sums, and a step moves
// only the rows that changed their cluster. Ranks add up their sums on the host.
//
// Waiting for a GPU takes about as long as a small step does. So a few such steps are queued at
// once, and their results are given out one by one.
#pragma once

#include <deque>

#include "clustering/passes.hpp"

namespace tenon::clustering {

class Lloyd {
 public:
  // `is_shared` if ranks divide the rows.
  Lloyd(search::Engine& engine, Passes& passes, bool is_shared);

  Centroids& centroids() { return centroids_; }
  // Forgets earlier steps.
  void start_from(Centroids centroids);
  // As tenon_fit's.
  void step(uint32_t flags, double* moves, double* inertias);
  void nearest(Centroids& centroids, int64_t count, int32_t* indices, float* distances);
  // Of the rows that are seen, on all ranks.
  void add_up(std::span<double> values) const;

 private:
  struct Step {
    Centroids centroids;
    std::vector<double> summary;
  };

  int64_t width() const { return centroids_.matrix().columns + TENON_SUM_TOTALS; }
  int64_t sum_count() const { return centroids_.matrix().rows * width(); }
  bool spans_ranks() const { return is_shared_ && !passes_.is_selection(); }
  void add_rows(const Passes::Block& block, const int32_t* earlier, bool clears);
  void assign(bool keeps_sums, double* inertias);
  std::vector<double> sums_of_all_ranks(Range clusters) const;
  void queue_move(Range clusters, const double* sums, double* summary);
  void move(Range clusters, const double* sums);
  void move_all();
  Centroids take_next();
  bool is_short_step() const;
  void run_ahead();
  // Both give whether a row has moved.
  bool fill_empty(int64_t set);
  bool move_row(int64_t row, double distance, std::span<double> from, std::span<double> to) const;

  search::Engine& engine_;
  Passes& passes_;
  bool is_shared_;
  Centroids centroids_;
  search::Buffer labels_;
  bool labels_match_sums_ = false;
  search::Buffer sums_;
  search::Buffer next_;
  std::vector<double> summary_;
  std::deque<Step> ahead_;
};

}  // namespace tenon::clustering
