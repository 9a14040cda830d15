#include "privacy/audit/canaries.hpp"

#include <cmath>
#include <set>

#include "privacy/step/keys.hpp"
#include "privacy/step/noisy_sum.hpp"

namespace tenon::privacy {
namespace {

// A canary's gradient, in clipping norms.
constexpr double kCanaryNorm = 1000;

model::Variable for_each_canary(std::string name, const Mechanism& mechanism) {
  return {std::move(name), TENON_VARIABLE_STATE, TENON_F32, {mechanism.settings.canaries}, {0}};
}

std::vector<model::Variable> canary_coordinates(const Mechanism& mechanism,
                                                const model::Variables& variables) {
  if (mechanism.settings.canaries == 0) return {};
  std::set<const void*> groups;
  for (const auto& [name, variable] : variables) {
    if (variable.is_trained())
      groups.insert(mechanism.settings.per_layer ? variable.owner : nullptr);
  }
  std::vector<model::Variable> coordinates;
  while (coordinates.size() < groups.size()) {
    coordinates.push_back(for_each_canary(text("audit/", coordinates.size()), mechanism));
  }
  return coordinates;
}

Value value_of(Graph graph, const model::Variable& variable) {
  return state(graph, variable.state(), variable.dtype, variable.shape);
}

// log(1 - q + q e^y), which does not overflow.
Value log_of_mixture(double q, Value y) {
  if (q == 1) return y;
  const Value odds = y + std::log(q / (1 - q));
  return maximum(odds, 0) + log(1 + exp(-abs(odds))) + std::log1p(-q);
}

}  // namespace

void start_canaries(Graph graph, const Mechanism& mechanism, model::Variables& variables) {
  if (mechanism.settings.canaries == 0) return;
  require(mechanism.noise_multiplier > 0, mechanism.settings.place,
          ": a run with a noise multiplier of 0 has no epsilon to audit");
  const Shape shape{mechanism.settings.canaries};
  const auto start = [&](const char* name, Value first) {
    const auto entry = variables.try_emplace(name, for_each_canary(name, mechanism)).first;
    assign(entry->second.state(), first);
  };
  // The sampler's own nonces are never negative.
  const Value bits =
      secure_bits(secret_key(graph, Secret::kSampling), constant(graph, TENON_I64, {}, -1), shape);
  start(kCanaryCoins, cast(less(bits, 0), TENON_F32));
  for (const char* name : {kCanaryScores, kCanarySignals, kCanarySquares}) {
    start(name, constant(graph, TENON_F32, shape, 0));
  }
  for (const model::Variable& group : canary_coordinates(mechanism, variables)) {
    NoisySum::clear(graph, group);
  }
}

Canaries::Canaries(const Mechanism& mechanism, const model::Variables& variables, Value drawn)
    : mechanism_(mechanism),
      variables_(variables),
      coordinates_(canary_coordinates(mechanism, variables)),
      drawn_(drawn) {
  if (coordinates_.empty()) return;
  present_ = gather(value_of(drawn.graph(), variables.at(kCanaryCoins)), drawn);
}

Value Canaries::also_marked(Value marks) const {
  if (!present_) return marks;
  const int64_t slots = present_.dim(0);
  return reshape(maximum(reshape(marks, {slots, -1}), reshape(present_, {slots, 1})),
                 marks.shape());
}

void Canaries::append_samples(Values& samples) const {
  if (present_) samples.insert(samples.end(), {drawn_, present_});
}

void Canaries::append_gradients(std::vector<clipping::Gradient>& gradients,
                                std::vector<const model::Variable*>& summed) const {
  for (size_t group = 0; group < coordinates_.size(); ++group) {
    const Value own = present_ * (kCanaryNorm * mechanism_.max_grad_norm);
    gradients.push_back(
        {scatter_add(own, drawn_, mechanism_.settings.canaries), group, "the audit's canaries"});
    summed.push_back(&coordinates_[group]);
  }
}

Values Canaries::score(Values means, model::Assignments& next) const {
  if (!present_) return means;
  Value total;
  for (size_t group = 0; group < coordinates_.size(); ++group) {
    total = total ? total + means.back() : means.back();
    means.pop_back();
  }
  const double deviation = mechanism_.noise_multiplier * mechanism_.max_grad_norm *
                           std::sqrt(static_cast<double>(coordinates_.size()));
  const Value x = total * (mechanism_.divisor / deviation);
  const double shift = 1 / mechanism_.noise_multiplier;
  const auto add = [&](const char* name, Value term) {
    const model::Variable& sum = variables_.at(name);
    next.push_back({&sum, sum.state(), value_of(x.graph(), sum) + term, "the audit"});
  };
  add(kCanaryScores, log_of_mixture(mechanism_.sample_rate, (x - shift / 2) * shift));
  add(kCanarySignals, x * shift);
  add(kCanarySquares, x * x - 1);
  return means;
}

}  // namespace tenon::privacy
