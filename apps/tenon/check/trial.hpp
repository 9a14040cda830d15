// One graph on a device: run between guard bytes, run again, and replayed.
#pragma once

#include <optional>
#include <set>

#include "check/bench.hpp"
#include "check/tensor.hpp"

namespace tenon::conformance {

tenon_session_options trial_options(tenon_precision precision, bool guards);
std::vector<Node> nodes_of(Graph graph);
// Each state that the graph reads or assigns, as a tensor without values.
StateValues states_of(Graph graph);
// Gives all `states` afterwards. One that `start` lacks begins with a number that is no result.
StateValues run_from(const Session& session, tenon_program* program, const StateValues& states,
                     const StateValues& start, int64_t times);

// A session with one program, which takes its memory when it first runs.
class CompiledGraph {
 public:
  CompiledGraph(const Bench& bench, Graph graph, const tenon_session_options& options);
  // As `run_from`. Throws Overrun.
  StateValues run(const StateValues& states, const StateValues& start, int64_t times);

 private:
  Session session_;
  tenon_program* program_;
  bool allocated_ = false;
};

class Trial {
 public:
  // The graph is not kept.
  Trial(const Bench& bench, Graph graph, tenon_precision precision = TENON_PRECISION_FP32);

  // Throws Overrun.
  StateValues run(const StateValues& start, int64_t times = 1) {
    return guarded_.run(states_, start, times);
  }
  // As `run`, and makes the checks "guards", "repeat" and "replay".
  StateValues examine(const StateValues& start, const Notes& notes, int64_t times = 1);

 private:
  StateValues states_;
  std::set<std::string> assigned_;
  CompiledGraph guarded_;
  std::optional<CompiledGraph> replayed_;
};

}  // namespace tenon::conformance
