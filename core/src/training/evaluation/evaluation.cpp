#include "training/evaluation/evaluation.hpp"

namespace tenon::training {

Evaluation::Evaluation(const Split& split, int64_t limit, int64_t preferred,
                       const ranks::Division& division)
    : split_(split), own_(division.range(split.rows())) {
  const int64_t rows = std::max<int64_t>(own_.count, 1);
  const int64_t fewest_chunks = (rows + limit - 1) / limit;
  const int64_t even = (rows + fewest_chunks - 1) / fewest_chunks;
  chunk_ = preferred <= even + even / 4 && preferred >= (even + 1) / 2 ? preferred : even;
}

void Evaluation::build_start(Graph graph) const {
  cursor().seek(graph, own_.first);
  tally().clear(graph);
}

void Evaluation::build_chunk(Graph graph, const Workload& work) const {
  model::JobValues job = job_values(graph);
  job.rows = cursor().take(graph);
  model::Builder builder(model::Builder::Purpose::kEvaluate, work.variables, job);
  // Outside training no layer mixes samples, so a mask makes the last chunk exact.
  const bool ragged = own_.count % chunk_ != 0;
  const Value counts = ragged ? less(job.rows, end_row()) : Value();
  const bool in_views = &split_ == &work.data.test && !work.job.test_views.empty();
  Forward batch =
      forward(builder, work, split_, job.rows, in_views ? Augment::kTestViews : Augment::kNo);
  tally().add(batch, counts);
  if (!in_views) return;
  batch.output = batch.single_output;
  single_view_tally().add(batch, counts);
}

}  // namespace tenon::training
