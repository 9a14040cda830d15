// Loss and accuracy over a whole split, chunk by chunk.
#pragma once

#include "training/steps/metric_sums.hpp"
#include "training/steps/sampling.hpp"

namespace tenon::training {

class Evaluation {
 public:
  // The chunk has at most `limit` rows. It has `preferred` rows, if that is given and wastes
  // little: passes with one chunk size share most of their kernels. It covers this rank's rows.
  Evaluation(const Split& split, int64_t limit, int64_t preferred = 0,
             const ranks::Division& division = {});

  // As that, but a secret split's chunk follows from its public size, and rank 0 takes all its
  // rows. So no row's loss is rounded in another way because of the rows before it.
  static Evaluation for_metrics(const Task& task, const Plan& plan, const Split& split,
                                int64_t limit, int64_t preferred = 0);

  int64_t first_row() const { return own_.first; }
  int64_t end_row() const { return own_.first + own_.count; }

  int64_t chunk() const { return chunk_; }
  int64_t chunks() const { return chunks_; }
  Cursor cursor() const { return {split_.name + "/cursor", chunk_}; }
  MetricSums sums() const { return {split_.name, chunk_, is_secret_}; }
  // Where the job has test views: the right answers without them.
  MetricSums single_view_sums() const { return {"single_view", chunk_}; }

  void build_start(Graph graph, const Plan& plan) const;
  void build_chunk(Graph graph, const Task& task, const Plan& plan) const;

 private:
  const Split& split_;
  ranks::Range own_;
  int64_t chunk_ = 0;
  int64_t chunks_ = 0;
  bool is_secret_ = false;
};

}  // namespace tenon::training
