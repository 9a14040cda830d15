// The normalizations whose statistics come from one sample at a time.
#include "layers.hpp"

namespace tenon::layers {
namespace {

// Above zero, because a row of nothing but padding has no variance.
constexpr Option kEpsilon{"epsilon", TENON_OPTION_REAL, "1e-5", "Added to the variance", 1e-12, 1};

constexpr Option affine(const char* fallback) {
  return {"affine", TENON_OPTION_BOOL, fallback, "Learn a scale and a shift for each channel"};
}

// As nn::standardize, with statistics from the real steps of `groups`, [N, T, groups, channels].
Value normalize_real_steps(Scope scope, Options options, Value groups, const Shape& axes) {
  const Value share = 1 / (real_steps(scope, groups) * groups.dim(3));
  const Value centre = sum(zero_padding(scope, groups), axes) * share;
  const Value distance = zero_padding(scope, groups - centre);
  const Value variance = sum(distance * distance, axes) * share;
  return distance * nn::rsqrt(variance + options.real("epsilon"));
}

Value scale_and_shift(Scope scope, Options options, Value x) {
  return options.flag("affine") ? nn::scale_and_shift(scope, x) : x;
}

void require_several(int64_t values, Value input, const char* remedy) {
  require(values > 1, "it would standardize each value alone in ", describe(input),
          ", which always gives zero; ", remedy);
}

Value normalize_groups(Scope scope, Options options, Value input, int64_t groups) {
  const int64_t channels = input.dim(-1);
  const Value x = reshape(input, {input.dim(0), -1, groups, channels / groups});
  const Shape axes{1, 3};
  const Value y = is_padded(scope, input) ? normalize_real_steps(scope, options, x, axes)
                                          : nn::standardize(x, axes, options.real("epsilon"));
  return scale_and_shift(scope, options, reshape(y, input.shape()));
}

void require_channels(Value input) {
  require(input.rank() >= 2, "it needs vectors, sequences or images, but gets ", describe(input));
}

Value group_norm(Scope scope, Options options, Value input) {
  require_channels(input);
  const int64_t groups = options.integer("groups");
  require(input.dim(-1) % groups == 0, "'groups' is ", groups, ", which does not divide the ",
          input.dim(-1), " channels of ", describe(input));
  require_several(element_count(sample_shape(input)) / groups, input, "use fewer groups");
  return normalize_groups(scope, options, input, groups);
}

Value instance_norm(Scope scope, Options options, Value input) {
  require_channels(input);
  require_several(element_count(sample_shape(input)) / input.dim(-1), input, "use layer_norm");
  return normalize_groups(scope, options, input, input.dim(-1));
}

Value layer_norm(Scope scope, Options options, Value input) {
  require_channels(input);
  require_several(input.dim(-1), input, "put it after a layer with more channels");
  return scale_and_shift(scope, options, nn::standardize(input, {-1}, options.real("epsilon")));
}

Value rms_norm(Scope scope, Options options, Value input) {
  require_channels(input);
  const Value weight =
      scope.parameter("weight", constant(scope.graph(), TENON_F32, {input.dim(-1)}, 1));
  return input * nn::rsqrt(mean(input * input, {-1}) + options.real("epsilon")) * weight;
}

Value l2_normalize(Scope, Options, Value input) {
  require_channels(input);
  return input * nn::rsqrt(maximum(sum(input * input, {-1}), 1e-24));
}

}  // namespace

void offer_sample_normalization(const Registrar& registrar) {
  offer_on_reals(registrar,
                 {"group_norm",
                  "Standardizes each group of channels within each sample",
                  {{"groups", TENON_OPTION_INT, nullptr, "How many; it must divide the channels", 1,
                    kMaxOutputs},
                   kEpsilon,
                   affine("true")}},
                 group_norm);
  offer_on_reals(registrar,
                 {"instance_norm",
                  "Standardizes each channel within each sample",
                  {kEpsilon, affine("false")}},
                 instance_norm);
  offer_on_reals(registrar,
                 {"layer_norm",
                  "Standardizes each vector, step or pixel over its channels",
                  {kEpsilon, affine("true")}},
                 layer_norm);
  offer_on_reals(registrar,
                 {"rms_norm",
                  "Divides each vector, step or pixel by its root mean square, and learns a scale",
                  {{"epsilon", TENON_OPTION_REAL, "1e-6", "Added to the mean square", 1e-12, 1}}},
                 rms_norm);
  offer_on_reals(registrar, {"l2_normalize", "Scales each vector, step or pixel to length 1"},
                 l2_normalize);
}

}  // namespace tenon::layers
