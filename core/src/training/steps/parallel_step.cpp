#include "training/steps/parallel_step.hpp"

namespace tenon::training {
namespace {

// Large enough for a link's full bandwidth, and small enough that little is left to send once the
// backward pass has ended.
constexpr int64_t kBucketBytes = int64_t{4} << 20;

// Replaces the values at these indices by their sums. The buckets' numbers keep them apart even
// where their inputs are the same zeros.
void sum_bucket(Values& values, const std::vector<size_t>& indices, int64_t number, bool early) {
  if (indices.empty()) return;
  Values inputs;
  for (const size_t index : indices) inputs.push_back(values[index]);
  const Node sums =
      inputs[0].graph().emit("tenon.all_sum", inputs, {{"bucket", number}, {"early", early}});
  for (size_t i = 0; i < indices.size(); ++i) values[indices[i]] = sums.output(i);
}

}  // namespace

tenon_share share_of(const Plan& plan, int64_t rows) {
  // A norm over the batch cannot do with one.
  const bool needs_two = std::ranges::any_of(
      plan.variables, [](const auto& one) { return one.second.role == TENON_VARIABLE_BUFFER; });
  return plan.division.share(rows, needs_two ? 2 : 1);
}

void merge_layer_states(const tenon_share& share, model::Assignments& next) {
  if (!is_shared(share)) return;
  const double weight = share.stands_in != 0
                            ? 0
                            : static_cast<double>(share.count) / static_cast<double>(share.total);
  Values values;
  std::vector<size_t> reals;
  for (const model::Assignment& one : next) {
    const tenon_dtype dtype = one.value.dtype();
    if (is_real(dtype)) reals.push_back(values.size());
    values.push_back(is_real(dtype)
                         ? one.value * weight
                         : cast(from_first_rank(share, cast(one.value, TENON_I64)), dtype));
  }
  sum_bucket(values, reals, 0, true);
  for (size_t i = 0; i < next.size(); ++i) next[i].value = values[i];
}

// The backward pass reaches the last parameters first.
void sum_over_ranks(const ranks::Division& division, Values& gradients) {
  if (!division.divides()) return;
  std::vector<size_t> bucket;
  int64_t bytes = 0;
  int64_t number = 0;
  for (size_t index = gradients.size(); index-- > 0;) {
    bucket.push_back(index);
    bytes += gradients[index].bytes();
    if (bytes < kBucketBytes && index > 0) continue;
    sum_bucket(gradients, std::exchange(bucket, {}), ++number, index > 0);
    bytes = 0;
  }
}

void take_first_ranks_model(model::Assignments& next) {
  Values values;
  for (const model::Assignment& one : next) {
    if (one.variable->is_saved()) values.push_back(one.value);
  }
  const Node taken = values.at(0).graph().emit("tenon.from_first_rank", values);
  size_t index = 0;
  for (model::Assignment& one : next) {
    if (one.variable->is_saved()) one.value = taken.output(index++);
  }
}

}  // namespace tenon::training
