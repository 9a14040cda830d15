#include "training/steps/parallel_step.hpp"

#include "training/steps/update.hpp"

namespace tenon::training {
namespace {

// Large enough for a link's full bandwidth, and small enough that little is left to send once the
// backward pass has ended.
constexpr int64_t kBucketBytes = int64_t{4} << 20;

// Replaces the values at these places by their sums. The buckets' numbers keep them apart even
// where their inputs are the same zeros.
void sum_bucket(Values& values, const std::vector<size_t>& places, int64_t number, bool early) {
  if (places.empty()) return;
  Values inputs;
  for (const size_t place : places) inputs.push_back(values[place]);
  const Node sums =
      inputs[0].graph().emit("tenon.all_sum", inputs, {{"bucket", number}, {"early", early}});
  for (size_t i = 0; i < places.size(); ++i) values[places[i]] = sums.output(i);
}

}  // namespace

tenon_share share_of(const Workload& work, int64_t rows) {
  // A norm over the batch cannot do with one.
  const bool needs_two = std::ranges::any_of(
      work.variables, [](const auto& one) { return one.second.role == TENON_VARIABLE_BUFFER; });
  return work.division.share(rows, needs_two ? 2 : 1);
}

Value losses_of_views(model::Builder& builder, const recipe::Job& job, Value output) {
  const tenon_share& share = builder.share();
  if (!is_shared(share)) return builder.losses(job.loss, output, {});
  const int64_t views = job.loss.calls.views;
  Shape shape = output.shape();
  const Value own = reshape(output, {views, share.count, output.elements() / shape[0]});
  shape[0] = views * share.total;
  const Value all = reshape(all_sum(share, among_all(share, own, 1)), shape);
  return own_part(share, builder.losses(job.loss, all, {}));
}

void merge_layer_states(model::Builder& builder) {
  const tenon_share& share = builder.share();
  const double weight = share.stands_in != 0
                            ? 0
                            : static_cast<double>(share.count) / static_cast<double>(share.total);
  builder.release([&](Values& values) {
    std::vector<size_t> reals;
    for (size_t place = 0; place < values.size(); ++place) {
      Value& value = values[place];
      if (is_real(value.dtype())) {
        value = value * weight;
        reals.push_back(place);
      } else {
        value = cast(from_first_rank(share, cast(value, TENON_I64)), value.dtype());
      }
    }
    sum_bucket(values, reals, 0, true);
  });
}

// The backward pass reaches the last parameters first.
void sum_over_ranks(const Workload& work, Values& gradients) {
  if (!work.division.divides()) return;
  std::vector<size_t> bucket;
  int64_t bytes = 0;
  int64_t number = 0;
  for (size_t place = gradients.size(); place-- > 0;) {
    bucket.push_back(place);
    bytes += gradients[place].bytes();
    if (bytes < kBucketBytes && place > 0) continue;
    sum_bucket(gradients, std::exchange(bucket, {}), ++number, place > 0);
    bytes = 0;
  }
}

void update_together(Graph graph, model::Builder& builder, const Workload& work, Values gradients) {
  sum_over_ranks(work, gradients);
  update_alike(graph, builder, work, std::move(gradients));
}

void update_alike(Graph graph, model::Builder& builder, const Workload& work, Values gradients) {
  if (!work.division.divides()) return update(graph, builder, work.job, std::move(gradients));
  // Unlike devices round the update differently, so all take rank 0's model. Their optimizers'
  // states then differ in their last bits, but only rank 0's has any effect.
  if (work.mixed_devices) builder.hold_back(&model::Variable::is_saved);
  update(graph, builder, work.job, std::move(gradients));
  builder.release(
      [&](Values& values) { values = graph.emit("tenon.from_first_rank", values).outputs(); });
}

}  // namespace tenon::training
