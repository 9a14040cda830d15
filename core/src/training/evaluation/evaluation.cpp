#include "training/evaluation/evaluation.hpp"

#include "model/chunks.hpp"
#include "privacy/step/keys.hpp"
#include "privacy/step/noisy_metrics.hpp"
#include "privacy/step/unit_rows.hpp"
#include "runtime/ranks/world.hpp"
#include "training/evaluation/test_metrics.hpp"

namespace tenon::training {

using model::count_chunks;
using model::even_chunk;

Evaluation::Evaluation(const Split& split, int64_t limit, int64_t preferred,
                       const ranks::Division& division)
    : split_(split),
      own_(division.range(split.rows())),
      chunk_(even_chunk(own_.count, limit, preferred)),
      chunks_(own_.count > 0 ? count_chunks(own_.count, chunk_) : 0) {}

Evaluation Evaluation::for_metrics(const Task& task, const Plan& plan, const Split& split,
                                   int64_t limit, int64_t preferred) {
  Evaluation made(split, limit, preferred, plan.division);
  if (!task.is_secret(split)) return made;
  const bool takes_part = ranks::world().is_first();
  made.is_secret_ = true;
  made.own_ = {0, takes_part ? split.real_rows() : 0};
  made.chunk_ = even_chunk(task.planned_rows(split), limit, preferred);
  made.chunks_ = takes_part ? count_chunks(made.own_.count, made.chunk_) : 0;
  return made;
}

void Evaluation::build_start(Graph graph, const Plan& plan) const {
  cursor().seek(graph, own_.first);
  sums().clear(graph, plan);
}

void Evaluation::build_chunk(Graph graph, const Task& task, const Plan& plan) const {
  model::JobValues job = model::job_values(graph);
  job.rows = cursor().take(graph);
  if (is_secret_) {
    const Value first = cast(reshape(slice(job.rows, 0, 0, 1), {}), TENON_I64);
    job.secrets = privacy::evaluation_secrets(split_, job.step, first, chunk_);
  }
  model::Builder builder(model::Builder::Purpose::kEvaluate, plan.variables, job);
  // Outside training no layer mixes samples, so a mask makes the last chunk exact.
  const bool ragged = is_secret_ || own_.count % chunk_ != 0;
  const Value counts = ragged ? less(job.rows, end_row()) : Value();
  const bool is_test = !split_.is_train();
  const Forward pass =
      forward(builder, task, plan, split_, job.rows, is_test ? Augment::kTestViews : Augment::kNo);
  if (is_secret_) privacy::require_separate_scores(builder, pass, job.secrets);
  const Value shares =
      is_secret_ && split_.units ? privacy::unit_shares(split_, job.rows) : Value();
  sums().add(pass, pass.hits, counts, shares);
  if (!is_test) return;
  add_test_metrics(builder, task, pass, counts, shares, job.secrets);
  if (task.job.test_views.empty() || is_secret_) return;
  single_view_sums().add(pass, pass.single_hits, counts);
}

}  // namespace tenon::training
