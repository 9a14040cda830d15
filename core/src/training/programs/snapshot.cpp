#include "training/programs/snapshot.hpp"

#include <cstring>
#include <numeric>

#include "model/finite.hpp"
#include "runtime/ranks/world.hpp"
#include "runtime/states.hpp"
#include "training/steps/sampling.hpp"

namespace tenon::training {
namespace {

// With their bytes. Constants have a file of their own, the rows of a batch follow from the step,
// and a private run's keys and draws are never stored.
std::map<std::string, size_t> fixed_states(const Plan& plan) {
  std::map<std::string, size_t> states{{model::kStepState, sizeof(int64_t)}};
  for (const auto& [name, variable] : plan.variables) {
    if (!variable.is_constant) states[variable.state()] = variable.bytes();
  }
  return states;
}

// There is a sum for each slot, and another plan may have other slots.
void restore_sums(const Session& session, const std::string& state, const std::string& saved) {
  std::vector<float> sums = as_floats(saved);
  const size_t slots = state_bytes(*session.get(), state) / sizeof(float);
  if (!ranks::world().is_first()) sums.clear();
  if (sums.size() != slots) {
    const double total = std::reduce(sums.begin(), sums.end(), 0.0);
    sums.assign(slots, 0);
    sums[0] = static_cast<float>(total);
  }
  session.write(state, sums);
}

// Its rows have paid for one release, which must not be made twice.
void restore_histogram(const Session& session, const Task& task, const runs::NamedTexts& states) {
  const std::string name = MetricSums::histogram_state(task.data.train);
  std::string bytes(privacy::histogram::kBins * sizeof(int64_t), '\0');
  const auto saved = states.find(name);
  if (saved != states.end() && ranks::world().is_first() && task.mechanism->continues_exactly()) {
    saved->second.copy(bytes.data(), bytes.size());
  }
  session.write(name, bytes.data(), bytes.size());
}

}  // namespace

std::vector<float> as_floats(const std::string& bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  std::copy_n(bytes.data(), values.size() * sizeof(float), reinterpret_cast<char*>(values.data()));
  return values;
}

runs::NamedTexts take_snapshot(const Programs& programs, const Task& task) {
  runs::NamedTexts states;
  const auto take = [&](const std::string& state) {
    std::string& bytes = states[state];
    bytes.resize(state_bytes(*programs.session.get(), state));
    check(tenon_session_read(programs.session.get(), state.c_str(), bytes.data(), bytes.size()));
  };
  for (const auto& [state, bytes] : fixed_states(programs.plan)) take(state);
  if (task.is_secret(task.data.train)) {
    take(MetricSums::histogram_state(task.data.train));
  } else {
    std::ranges::for_each(MetricSums::states(task.data.train, programs.plan), take);
  }
  return states;
}

bool has_finite_weights(const runs::NamedTexts& states, const Plan& plan) {
  return std::ranges::all_of(plan.variables, [&](const auto& entry) {
    const model::Variable& variable = entry.second;
    return !variable.is_saved() || variable.is_constant ||
           model::all_finite(as_floats(states.at(variable.state())));
  });
}

void check_snapshot(const runs::NamedTexts& states, const Task& task, const Plan& plan,
                    const std::string& name) {
  std::map<std::string, size_t> wanted = fixed_states(plan);
  // A private checkpoint has one kind of sums or the other, by its noise and its release.
  std::vector<std::string> names = MetricSums::states(task.data.train, plan);
  if (task.mechanism) names.push_back(MetricSums::histogram_state(task.data.train));
  for (const std::string& sums : names) {
    const auto saved = states.find(sums);
    if (saved == states.end() && task.mechanism) continue;
    wanted[sums] = saved == states.end() || saved->second.empty() ? 1 : saved->second.size();
  }
  for (const auto& [state, bytes] : wanted) {
    const auto saved = states.find(state);
    require(saved != states.end(), "cannot resume: the model has '", state, "', and ", name,
            " does not");
    require(saved->second.size() == bytes, "cannot resume: the model's '", state, "' has ", bytes,
            " bytes, but ", saved->second.size(), " in ", name);
  }
  for (const auto& [state, bytes] : states) {
    require(wanted.contains(state), "cannot resume: ", name, " has '", state,
            "', and the model does not");
  }
}

void restore_snapshot(const runs::NamedTexts& states, const Programs& programs, const Task& task,
                      int64_t place) {
  const Session& session = programs.session;
  if (place > 0) {
    int64_t step = 0;
    std::memcpy(&step, states.at(model::kStepState).data(), sizeof(step));
    // Poisson steps are independent, so those that are left may as well come from a new draw. Its
    // nonce is the epoch's first step.
    session.write(model::kStepState, std::vector{programs.sampler ? step - place : step});
    session.run(programs.start_epoch);
    programs.sampler ? programs.sampler->seek(session, place)
                     : seek_sampling(session, programs.batching, place);
  }
  for (const auto& [state, bytes] : fixed_states(programs.plan)) {
    session.write(state, states.at(state).data(), bytes);
  }
  if (task.is_secret(task.data.train)) return restore_histogram(session, task, states);
  for (const std::string& sums : MetricSums::states(task.data.train, programs.plan)) {
    restore_sums(session, sums, states.contains(sums) ? states.at(sums) : "");
  }
}

}  // namespace tenon::training
