// One example of an op or a component, which can be emitted into any number of graphs.
#pragma once

#include "check/examples.hpp"
#include "check/interpreter.hpp"
#include "check/trial.hpp"

namespace tenon::conformance {

// The states, beside its inputs, that a component may read.
constexpr const char* kStepState = "step";
constexpr const char* kRowsState = "rows";
constexpr const char* kLengthsState = "lengths";
constexpr int64_t kTotalSteps = 16;

// Every length in turn, from `positions` down to 0.
Tensor mixed_lengths(int64_t samples, int64_t positions);

class Usage {
 public:
  Usage(tenon_context* context, Component component, Example example);

  tenon_context* context() const { return context_; }
  const Component& component() const { return component_; }
  const Example& example() const { return example_; }
  bool is_op() const { return !probe_; }
  // Bit i says that input i has a row for each sample.
  uint64_t sample_inputs() const;

  // The states "input 0" onward; with `samples`, only that many of those that have rows.
  Values inputs(Graph graph, int64_t samples = 0) const;
  Node emit_op(Graph graph, const Values& inputs) const;
  // A component must be initialised first.
  Values emit(Graph graph, const Values& inputs, tenon_purpose purpose) const;
  // The states of a component that has been initialised.
  std::vector<std::string> parameters() const;
  // The inputs and the job's values.
  StateValues start() const;

 private:
  tenon_context* context_;
  Component component_;
  Example example_;
  std::shared_ptr<tenon_probe> probe_;
};

// The program that gives a component's variables their first values.
class Initialiser {
 public:
  Initialiser(const Bench& bench, const Usage& usage);
  // `start` with those variables.
  StateValues run(StateValues start);

 private:
  std::optional<Trial> trial_;
};

// A graph on the device and in float64.
class Comparison {
 public:
  // What `more` assigns is left to the device alone.
  Comparison(const Bench& bench, const std::function<void(Graph)>& build,
             const std::function<void(Graph)>& more = {},
             tenon_precision precision = TENON_PRECISION_FP32);

  Trial& trial() { return *trial_; }
  const Interpreter& interpreter() const { return *interpreter_; }
  // Makes the check "values" of what one run on the device `got` from `start`.
  void judge(const StateValues& start, const StateValues& got, const Notes& notes);

 private:
  OwnedGraph graph_;
  tenon_precision precision_;
  std::optional<Interpreter> interpreter_;
  std::optional<Trial> trial_;
};

// Each compiles the checks of a usage, and gives what runs them.
Bench::Job prepare_function(Bench& bench, const Usage& usage, const Notes& notes);
Bench::Job prepare_update(Bench& bench, const Usage& usage, const Notes& notes);
Bench::Job prepare_clusterer(Bench& bench, const Component& component, const Example& example,
                             const Notes& notes);
// Whether a layer's real positions, in "result 0", stay as they are when its padding changes.
void check_padding(Trial& trial, const StateValues& start, const StateValues& got,
                   const Notes& notes);
// What these give takes the usage's inputs and variables.
std::function<void(const StateValues&)> prepare_norms(const Bench& bench, const Usage& usage,
                                                      const Notes& notes);
std::function<void(const StateValues&)> prepare_slots(const Bench& bench, const Usage& usage,
                                                      const Notes& notes);

}  // namespace tenon::conformance
