#include "check/slots.hpp"

#include <cstring>
#include <list>
#include <numeric>

#include "check/batch.hpp"
#include "check/compare.hpp"

namespace tenon::conformance {
namespace {

struct Neighbours {
  const char* name;
  void (*replace)(Tensor&);
};

// Integers stay in their range, since they may be indices. The least is a token's padding.
const Neighbours kNeighbours[] = {
    {"zeros",
     [](Tensor& tensor) {
       std::ranges::fill(tensor.values,
                         is_real(tensor.dtype) ? 0 : std::ranges::min(tensor.values));
     }},
    {"other values", [](Tensor& tensor) { std::ranges::reverse(tensor.values); }},
    {"huge values", [](Tensor& tensor) {
       for (double& value : tensor.values) value *= is_real(tensor.dtype) ? 1e38 : 1;
     }}};

// The gradient of a lookup in each sample is one scatter_add over the batch. Decomposed, that takes
// time in the square of the batch's size.
bool scatters_slowly(const Bench& bench, const Usage& usage) {
  const OwnedGraph graph(bench.context());
  usage.emit(graph, usage.inputs(graph), TENON_PURPOSE_TRAIN);
  if (std::ranges::count(nodes_of(graph), "tenon.batched_gather", &Node::op) == 0) return false;
  scatter_add(constant(graph, TENON_F32, {1, 1}, 0), constant(graph, TENON_I32, {1}, 0), 1);
  tenon_route route = 0;
  check(tenon_device_route(bench.device(), nodes_of(graph).back().get(), &route));
  return route != TENON_ROUTE_KERNEL;
}

// Odd, and more than the tiles of most kernels hold. Large or slow examples get fewer.
int64_t slots_for(const Bench& bench, const Usage& usage) {
  constexpr int64_t kSlots = 37;
  constexpr int64_t kMostElements = 1 << 22;
  const Shape& first = usage.example().inputs.at(0).shape;
  require(!first.empty(), "its first input has no axis for the samples");
  const int64_t fitting =
      scatters_slowly(bench, usage) ? 0 : kMostElements / (element_count(first) / first[0]);
  return std::max(first[0], std::clamp<int64_t>(fitting, 3, kSlots)) | 1;
}

// Rows of tokens get every length.
void pad_rows(Tensor& tokens) {
  const double padding = std::ranges::min(tokens.values);
  for (int64_t row = 0; row < tokens.shape[0]; ++row) {
    std::ranges::fill(row_of(tokens, row).last(row % tokens.shape[1]), padding);
  }
}

class SlotChecks {
 public:
  // Fails as bad input where private training would.
  SlotChecks(const Bench& bench, const Usage& usage)
      : usage_(usage), slots_(slots_for(bench, usage)) {
    for (const tenon_precision precision : kPrecisions) {
      try {
        add(bench, precision);
      } catch (const Error& error) {
        const bool optional = precision != TENON_PRECISION_FP32;
        if (!optional || error.status() != TENON_ERROR_UNSUPPORTED) throw;
      }
    }
  }

  void run(const StateValues& variables, const Notes& notes) {
    const StateValues start = with_samples(variables);
    for (Variant& variant : variants_) {
      const std::string fault = dependence_on_batch(
          [&](const StateValues& given) { return variant.program.run(states_, given, 1); }, start,
          samples_, results_);
      if (fault.empty()) continue;
      return notes.judge("slots", text("at ", precision_name(variant.precision), ", ", fault));
    }
    notes.judge("slots", "");
  }

 private:
  struct Variant {
    tenon_precision precision;
    CompiledGraph program;
  };

  void add(const Bench& bench, tenon_precision precision) {
    tenon_session_options options = trial_options(precision, true);
    options.data_independent = 1;
    // A device may run one precision as another.
    if (Session(bench.device(), options).usage().precision != precision) return;

    const OwnedGraph graph(bench.context());
    const PrivateBatch batch = build_batch(graph, usage_, slots_);
    std::vector<std::string> results;
    const auto keep = [&](const std::string& name, Value value) {
      if (value.rank() > 0 && value.dim(0) == slots_) assign(results.emplace_back(name), value);
    };
    for (size_t i = 0; i < batch.outputs.size(); ++i) keep(text("result ", i), batch.outputs[i]);
    const Value norms = emit_clipping(batch, precision).norms;
    const Values gradients =
        batch.scaled.empty()
            ? Values()
            : differentiate(batch.losses, full_like(batch.losses, 1), batch.scaled);
    for (size_t i = 0; i < gradients.size(); ++i) keep(text("input gradient ", i), gradients[i]);
    keep("norm", norms);
    variants_.push_back({precision, CompiledGraph(bench, graph, options)});
    states_ = states_of(graph);
    samples_ = batch.sample_names;
    samples_.emplace_back(kCountsState);
    results_ = results;
  }

  // The variables stay, and the samples are drawn again for this many slots.
  StateValues with_samples(StateValues start) const {
    uint64_t seed = 200;
    for (const auto& [name, state] : states_) {
      if (name.starts_with("gain ")) start[name] = random_tensor(state.shape, ++seed, 1, 1);
      if (name.starts_with("seed ")) start[name] = random_tensor(state.shape, ++seed);
    }
    for (size_t i = 0; i < usage_.example().inputs.size(); ++i) {
      const std::string name = text("input ", i);
      if (std::ranges::count(samples_, name) == 0) continue;
      Input input = usage_.example().inputs[i];
      input.shape[0] = slots_;
      Tensor& tensor = start[name] = input.make(++seed);
      if (tensor.dtype == TENON_I32 && tensor.shape.size() == 2) pad_rows(tensor);
    }
    if (usage_.example().padded) {
      start[kLengthsState] = mixed_lengths(slots_, usage_.example().inputs[0].shape[1]);
    }
    start[kCountsState] = {{slots_}, std::vector<double>(slots_, 1)};
    Tensor& rows = start[kRowsState] = {{slots_}, std::vector<double>(slots_), TENON_I32};
    std::iota(rows.values.begin(), rows.values.end(), 0);
    return start;
  }

  Usage usage_;
  int64_t slots_;
  StateValues states_;
  std::vector<std::string> samples_;
  std::vector<std::string> results_;
  std::list<Variant> variants_;
};

}  // namespace

std::string dependence_on_batch(const std::function<StateValues(const StateValues&)>& run,
                                const StateValues& start, const std::vector<std::string>& samples,
                                const std::vector<std::string>& results) {
  const int64_t slots = start.at(samples.front()).shape[0];
  StateValues first = run(start);
  const auto changed = [&](int64_t slot, StateValues& got, int64_t new_slot) {
    for (const std::string& name : results) {
      const std::span<double> before = row_of(first.at(name), slot);
      const std::span<double> after = row_of(got.at(name), new_slot);
      if (std::memcmp(before.data(), after.data(), before.size_bytes()) == 0) continue;
      return text("'", name, "' of the sample in slot ", slot, " changes its bits");
    }
    return std::string();
  };

  for (const int64_t shift : {int64_t{1}, slots / 2}) {
    StateValues moved = start;
    for (const std::string& name : samples) {
      std::vector<double>& values = moved.at(name).values;
      std::ranges::rotate(values, values.end() - shift * (std::ssize(values) / slots));
    }
    StateValues got = run(moved);
    for (int64_t slot = 0; slot < slots; ++slot) {
      const std::string fault = changed(slot, got, (slot + shift) % slots);
      if (!fault.empty()) return text(fault, " in slot ", (slot + shift) % slots);
    }
  }

  // So few that the neighbours decide what the batch looks like.
  const std::vector<int64_t> kept =
      slots > 3 ? std::vector<int64_t>{0, slots / 2, slots - 1} : std::vector{slots / 2};
  for (const Neighbours& neighbours : kNeighbours) {
    StateValues beside = start;
    for (const std::string& name : samples) {
      Tensor original = start.at(name);
      neighbours.replace(beside.at(name));
      for (const int64_t slot : kept) {
        std::ranges::copy(row_of(original, slot), row_of(beside.at(name), slot).begin());
      }
    }
    StateValues got = run(beside);
    for (const int64_t slot : kept) {
      const std::string fault = changed(slot, got, slot);
      if (!fault.empty()) return text(fault, " beside ", neighbours.name);
    }
  }
  return "";
}

std::function<void(const StateValues&)> prepare_slots(const Bench& bench, const Usage& usage,
                                                      const Notes& notes) {
  try {
    return [=, checks = std::make_shared<SlotChecks>(bench, usage)](const StateValues& start) {
      checks->run(start, notes);
    };
  } catch (const Error& error) {
    if (!is_refusal(error)) throw;
    notes.cannot("slots",
                 text("it cannot be trained privately in an odd, larger batch: ", error.what()));
    return [](const StateValues&) {};
  }
}

}  // namespace tenon::conformance
