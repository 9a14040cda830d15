// Batch normalization.
#include <numeric>

#include "layers.hpp"
#include "tenon/collective.hpp"

namespace tenon::layers {
namespace {

Value per_channel(Value input, double number) {
  return constant(input.graph(), TENON_F32, {input.dim(-1)}, number);
}

// As "tenon.normalize", over all ranks' samples. The ranks exchange means and variances, which keep
// their digits where sums of squares would not.
Values normalize_together(const tenon_share& share, Value x, const Shape& axes, double epsilon) {
  const Value own_mean = mean(x, axes);
  const Value distance = x - stop_gradient(own_mean);
  const double own_weight =
      share.stands_in != 0 ? 0
                           : static_cast<double>(share.count) / static_cast<double>(share.total);
  const Value all = all_sum(share, by_rank(share, concat({full_like(own_mean, own_weight), own_mean,
                                                          mean(distance * distance, axes)},
                                                         0)));
  const auto pooled = [&](Value values) {
    return reshape(sum(values * stop_gradient(slice(all, 1, 0, 1)), {0}), own_mean.shape());
  };
  const Value means = slice(all, 1, 1, 1);
  const Value centre = pooled(means);
  const Value variance = pooled(slice(all, 1, 2, 1) + nn::square(means - centre));
  return {(x - centre) * nn::rsqrt(variance + epsilon), centre, variance};
}

Value standardize(Scope scope, Options options, Value input) {
  const double epsilon = options.real("epsilon");
  const Value running_mean = scope.buffer("running_mean", per_channel(input, 0));
  const Value running_variance = scope.buffer("running_var", per_channel(input, 1));
  if (!scope.training()) return (input - running_mean) * nn::rsqrt(running_variance + epsilon);

  const tenon_share share = options.flag("sync") ? scope.share() : tenon_share{};
  int64_t count = input.elements() / input.dim(-1);
  if (is_shared(share)) count = count / share.count * share.total;
  require(count > 1,
          "it needs more than one value per channel to train, but gets a batch of one sample (",
          describe(input), ")");
  Shape axes(input.rank() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  const Values normalized = is_shared(share) ? normalize_together(share, input, axes, epsilon)
                                             : scope.graph()
                                                   .emit("tenon.normalize", {input},
                                                         {{"axes", axes}, {"epsilon", epsilon}})
                                                   .outputs();

  const double momentum = options.real("momentum");
  const auto follow = [&](const char* name, Value running, Value latest, double correction) {
    scope.assign(name, running * (1 - momentum) +
                           reshape(latest, running.shape()) * (momentum * correction));
  };
  const double unbiased = static_cast<double>(count) / static_cast<double>(count - 1);
  follow("running_mean", running_mean, normalized[1], 1);
  follow("running_var", running_variance, normalized[2], unbiased);
  return normalized[0];
}

Value batch_norm(Scope scope, Options options, Value input) {
  require(input.rank() >= 2 && input.rank() <= 4,
          "it needs vectors, sequences or images, but gets ", describe(input),
          "; add { type = \"flatten\" } before it");
  require(!is_padded(scope, input),
          "its statistics would count the padding after each row's tokens; use layer_norm, or put "
          "it after mean_tokens or a recurrent layer's last state");
  if (!options.flag("affine")) return standardize(scope, options, input);
  // Declared before the statistics, which is PyTorch's order in a weights file.
  const Value ones = per_channel(input, 1);
  const bool scales = options.flag("scale");
  const Value weight = scales ? scope.parameter("weight", ones) : scope.buffer("weight", ones);
  const Value bias = scope.parameter("bias", per_channel(input, 0));
  return standardize(scope, options, input) * weight + bias;
}

}  // namespace

void offer_normalization(const Registrar& registrar) {
  offer_on_reals(
      registrar,
      {"batch_norm",
       "Standardizes each channel over the batch, and by running statistics in evaluation",
       {{"momentum", TENON_OPTION_REAL, "0.1", "Each batch's share in the running statistics", 0,
         1},
        {"epsilon", TENON_OPTION_REAL, "1e-5", "Added to the variance", 0, 1},
        {"affine", TENON_OPTION_BOOL, "true", "Learn a scale and a shift"},
        {"scale", TENON_OPTION_BOOL, "true", "Without it, the scale stays as it starts"},
        {"sync", TENON_OPTION_BOOL, "false",
         "On several ranks, use the whole batch and not each rank's share"}}},
      batch_norm);
}

}  // namespace tenon::layers
