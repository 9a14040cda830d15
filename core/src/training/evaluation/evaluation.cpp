#include "training/evaluation/evaluation.hpp"

#include "runtime/ranks/world.hpp"
#include "privacy/step/keys.hpp"

namespace tenon::training {
namespace {

int64_t count_chunks(int64_t rows, int64_t chunk) {
  return (std::max<int64_t>(rows, 1) + chunk - 1) / chunk;
}

int64_t choose_chunk(int64_t rows, int64_t limit, int64_t preferred) {
  const int64_t even = count_chunks(rows, count_chunks(rows, limit));
  return preferred <= even + even / 4 && preferred >= (even + 1) / 2 ? preferred : even;
}

}  // namespace

Evaluation::Evaluation(const Split& split, int64_t limit, int64_t preferred,
                       const ranks::Division& division)
    : split_(split),
      own_(division.range(split.rows())),
      chunk_(choose_chunk(own_.count, limit, preferred)),
      chunks_(own_.count > 0 ? count_chunks(own_.count, chunk_) : 0) {}

Evaluation Evaluation::for_metrics(const Workload& work, const Split& split, int64_t limit,
                                   int64_t preferred) {
  Evaluation made(split, limit, preferred, work.division);
  if (!work.is_secret(split)) return made;
  const bool takes_part = ranks::world().is_first();
  made.is_secret_ = true;
  made.own_ = {0, takes_part ? split.real_rows() : 0};
  made.chunk_ = choose_chunk(work.planned_rows(split), limit, preferred);
  made.chunks_ = takes_part ? count_chunks(made.own_.count, made.chunk_) : 0;
  return made;
}

void Evaluation::build_start(Graph graph) const {
  cursor().seek(graph, own_.first);
  tally().clear(graph);
}

void Evaluation::build_chunk(Graph graph, const Workload& work) const {
  model::JobValues job = job_values(graph);
  job.rows = cursor().take(graph);
  if (is_secret_) {
    // Keys from a row's number would change for every row after a removed one. Steps' nonces are
    // never negative.
    const Value first = cast(reshape(slice(job.rows, 0, 0, 1), {}), TENON_I64);
    job.secrets = secure_bits(secret_key(graph, Secret::kLayers),
                              -1 - (job.step * (int64_t{1} << 30) + first), {chunk_},
                              &split_ == &work.data.test ? 0 : int64_t{1} << 30);
  }
  model::Builder builder(model::Builder::Purpose::kEvaluate, work.variables, job);
  // Outside training no layer mixes samples, so a mask makes the last chunk exact.
  const bool ragged = is_secret_ || own_.count % chunk_ != 0;
  const Value counts = ragged ? less(job.rows, end_row()) : Value();
  const bool in_views = &split_ == &work.data.test && !work.job.test_views.empty();
  Forward batch =
      forward(builder, work, split_, job.rows, in_views ? Augment::kTestViews : Augment::kNo);
  tally().add(batch, counts);
  if (!in_views || is_secret_) return;
  batch.output = batch.single_output;
  single_view_tally().add(batch, counts);
}

}  // namespace tenon::training
