#include "check/usage.hpp"

#include <numeric>

#include "check/checks.hpp"
#include "check/compare.hpp"

namespace tenon::conformance {
namespace {

bool depends_on_lengths(Value result) {
  std::set<const tenon_value*> reached;
  const auto is_reached = [&](Value value) { return reached.contains(value.get()); };
  for (const Node node : nodes_of(result.graph())) {
    const bool is_lengths =
        node.op() == "tenon.state" && node.attrs().string("name") == kLengthsState;
    if (!is_lengths && std::ranges::none_of(node.inputs(), is_reached)) continue;
    for (const Value output : node.outputs()) reached.insert(output.get());
  }
  return is_reached(result);
}

}  // namespace

Tensor mixed_lengths(int64_t samples, int64_t positions) {
  Tensor lengths{{samples}, {}, TENON_I32};
  for (int64_t row = 0; row < samples; ++row) {
    lengths.values.push_back(static_cast<double>(positions - row % (positions + 1)));
  }
  return lengths;
}

Usage::Usage(tenon_context* context, Component component, Example example)
    : context_(context), component_(std::move(component)), example_(std::move(example)) {
  const std::string& kind = component_.kind;
  if (kind == "op") return;
  const size_t wanted = kind == "schedule" ? 0 : 1;
  const size_t given = example_.inputs.size();
  require(given == wanted || (component_.takes_targets() && given == 2), "the example has ", given,
          " inputs, which no ", kind, " takes");
  require(given == 0 || kind == "optimizer" || !example_.inputs[0].shape.empty(),
          "the example's first input needs an axis for the samples");
  tenon_probe* probe = nullptr;
  check(tenon_probe_create(context, kind.c_str(), example_.entry(component_.name).c_str(), &probe));
  probe_.reset(probe, tenon_probe_destroy);
}

uint64_t Usage::sample_inputs() const {
  if (component_.takes_targets()) return 3;
  return component_.sample_inputs != 0 ? component_.sample_inputs : 1;
}

Values Usage::inputs(Graph graph, int64_t samples) const {
  Values values;
  for (const Input& input : example_.inputs) {
    Shape shape = input.shape;
    const bool has_rows = values.size() < 64 && (sample_inputs() >> values.size() & 1U) != 0;
    if (samples > 0 && has_rows && !shape.empty()) shape[0] = samples;
    values.push_back(state(graph, text("input ", values.size()), input.dtype, shape));
  }
  return values;
}

Node Usage::emit_op(Graph graph, const Values& inputs) const {
  return graph.emit(component_.name.c_str(), inputs, example_.attrs());
}

Values Usage::emit(Graph graph, const Values& inputs, tenon_purpose purpose) const {
  if (is_op()) return emit_op(graph, inputs).outputs();
  auto call = sized<tenon_probe_call>();
  call.purpose = purpose;
  call.step = state(graph, kStepState, TENON_I64, {}).get();
  call.steps_per_epoch = kTotalSteps / 4;
  call.total_steps = kTotalSteps;
  if (!inputs.empty()) call.first = inputs[0].get();
  if (inputs.size() > 1) call.second = inputs[1].get();
  if (component_.kind == "optimizer") {
    // The gradient of half the squared distance to all ones.
    call.second = (inputs[0] - 1).get();
  } else if (!inputs.empty()) {
    call.rows = state(graph, kRowsState, TENON_I32, {inputs[0].dim(0)}).get();
    if (example_.padded) {
      call.lengths = state(graph, kLengthsState, TENON_I32, {inputs[0].dim(0)}).get();
    }
    if (inputs[0].dtype() == TENON_I32 && inputs[0].rank() == 2) {
      call.vocabulary = static_cast<int64_t>(example_.inputs[0].high);
    }
  }
  tenon_value* result = nullptr;
  check(tenon_probe_emit(probe_.get(), &call, &result));
  return {result};
}

std::vector<std::string> Usage::parameters() const {
  std::vector<std::string> names;
  while (const char* name = tenon_probe_parameter(probe_.get(), names.size())) {
    names.emplace_back(name);
  }
  return names;
}

StateValues Usage::start() const {
  StateValues values = example_.values();
  values[kStepState] = {{}, {0}, TENON_I64};
  if (!example_.inputs.empty() && !example_.inputs[0].shape.empty()) {
    const int64_t samples = example_.inputs[0].shape[0];
    Tensor& rows = values[kRowsState] = {{samples}, std::vector<double>(samples), TENON_I32};
    std::iota(rows.values.begin(), rows.values.end(), 0);
    if (example_.padded) {
      values[kLengthsState] = mixed_lengths(samples, example_.inputs[0].shape[1]);
    }
  }
  return values;
}

Initialiser::Initialiser(const Bench& bench, const Usage& usage) {
  if (usage.is_op()) return;
  const OwnedGraph graph(bench.context());
  usage.emit(graph, usage.inputs(graph), TENON_PURPOSE_INITIALIZE);
  trial_.emplace(bench, graph);
}

StateValues Initialiser::run(StateValues start) {
  if (trial_) start.merge(trial_->run(start));
  return start;
}

Comparison::Comparison(const Bench& bench, const std::function<void(Graph)>& build,
                       const std::function<void(Graph)>& more, tenon_precision precision)
    : graph_(bench.context()), precision_(precision) {
  build(graph_);
  interpreter_.emplace(graph_);
  if (more) more(graph_);
  trial_.emplace(bench, graph_, precision);
}

void Comparison::judge(const StateValues& start, const StateValues& got, const Notes& notes) {
  if (!interpreter_->obstacle().empty()) return notes.cannot("values", interpreter_->obstacle());
  const bool narrow =
      precision_ == TENON_PRECISION_BF16 ||
      std::ranges::any_of(got, [](const auto& state) { return state.second.dtype == TENON_BF16; });
  for (const auto& [name, expected] : interpreter_->run(start, got)) {
    const std::string fault = mismatch(got.at(name), expected, narrow ? 0x1p-5 : 1e-4);
    if (fault.empty()) continue;
    return notes.judge("values", text(name, " at ", precision_name(precision_), ": ", fault));
  }
  notes.judge("values", "");
}

void check_component(Bench& bench, const Component& component, bool every_input) {
  const std::string& kind = component.kind;
  Subject& subject = bench.begin(kind, component.name);
  std::vector<Example> examples;
  try {
    examples = examples_for(component, every_input, [&](const Example& example) {
      if (kind == "clusterer") return false;
      const Usage usage(bench.context(), component, example);
      const OwnedGraph graph(bench.context());
      const Values results = usage.emit(graph, usage.inputs(graph), TENON_PURPOSE_INITIALIZE);
      return example.padded && depends_on_lengths(results.at(0));
    });
  } catch (const Error& error) {
    const Notes notes{subject};
    if (error.status() == TENON_ERROR_UNSUPPORTED) return notes.cannot("runs", error.what());
    return notes.judge("examples", error.what());
  }
  for (const Example& example : examples) {
    const Notes notes{subject, example.title()};
    // A backend need not have a kernel for every plugin's op.
    bench.add(notes, true, [&] {
      if (kind == "clusterer") return prepare_clusterer(bench, component, example, notes);
      const Usage usage(bench.context(), component, example);
      const bool updates = kind == "optimizer" || kind == "schedule";
      return (updates ? prepare_update : prepare_function)(bench, usage, notes);
    });
  }
}

}  // namespace tenon::conformance
