// The two ways in which a job's rows are clustered, by the kind of its clusterer.
#pragma once

#include "clustering/search/device_rows.hpp"
#include "recipe/job.hpp"
#include "tenon/backend.hpp"
#include "tenon/cluster.h"

namespace tenon::clustering {

// A job, once it has been checked. All that it refers to outlives the method.
struct Task {
  tensors::Site site;
  const tenon_cluster_job& job;               // valid only while the method is made
  const recipe::UseOf<tenon_clusterer>* use;  // null if the rows are only to be labelled
  const search::RowSource& rows;
  const search::RowSource* start;
  std::span<const double> weights;
  const ranks::Division& division;
  search::Range own;  // this rank's rows
};

class Method : public Interface {
 public:
  // Writes the labels of this rank's rows, if there is a place. Sets the result's inertia, of those
  // rows alone, and all from its iterations to `streamed`, its precision and its bytes. Sets
  // `empty_clusters` too, unless the labels go to the host.
  virtual void run(const search::Place& labels, tenon_cluster_result& result) = 0;
  // Of the latest run, as F32 or F64.
  virtual void write_centroids(const search::Place& place, tenon_element element) = 0;
  virtual bool needs_labels_on_host() const { return false; }
};

// For a clusterer with `fit`, or none.
std::unique_ptr<Method> directed_method(const Task& task);
// For one that builds graphs.
std::unique_ptr<Method> graph_method(const Task& task);

}  // namespace tenon::clustering
