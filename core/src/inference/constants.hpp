// The states that a model's programs only read: its weights, and its inputs' mean and std.
#pragma once

#include <set>

#include "inference/trace.hpp"

namespace tenon::inference {

class Constants {
 public:
  // Makes the graph hold, already transposed, each small weight that it only multiplies with a few
  // rows. A processor would otherwise spend most of a run on transposing it. Nothing may be emitted
  // after this.
  void transpose_weights(const SavedModel& saved, Graph graph);
  // Notes a "tenon.state" node's contents, unless it is the inputs or the targets.
  bool add(const Trace& trace, const tenon_node& state);
  // The traces must still be there. It passes over those in `written`, and adds the rest to it.
  void write(const Session& session, std::set<std::string>& written) const;

 private:
  struct Transposed {
    const std::vector<float>* values;
    int64_t rows;  // of `values`
    bool is_read = false;
  };

  std::map<std::string, const std::vector<float>*> plain_;
  std::map<std::string, Transposed> transposed_;
};

}  // namespace tenon::inference
