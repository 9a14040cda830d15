// The file that `tenon.convert` writes: a model as lists of ops, for batches of any size.
// docs/graph-file.md defines it. Reading checks its form and limits; the ops check their operands
// when they are replayed.
#pragma once

#include <optional>

#include "base/attrs.hpp"
#include "tenon/plugin.h"

namespace tenon::recipe {

struct GraphFile {
  static constexpr int64_t kVersion = 1;

  struct Input {
    std::string name;
    tenon_dtype dtype = 0;  // F32, I32, or U8 for pixels that the model takes unscaled
    Shape shape;            // of one sample
    int64_t vocabulary = 0;
  };
  struct Module {
    std::string path;  // empty for the whole model, which comes first
    std::string type;
  };
  struct Variable {
    std::string name;  // within its module
    size_t module = 0;
    tenon_variable_role role = 0;
    Shape shape;
    Shape file_axes;
  };
  struct Node {
    std::string op;
    size_t module = 0;
    std::vector<size_t> inputs;  // earlier nodes
    tenon_attrs attrs;
    // The whole numbers in `attrs` that are to be multiplied by the batch's size.
    std::vector<std::pair<std::string, size_t>> per_sample;
  };
  struct Function {
    std::vector<Node> nodes;
    size_t output = 0;
    std::optional<size_t> embedding;
    std::map<std::string, size_t> module_outputs;
  };

  std::string path;
  std::string content;  // which a run's folder keeps
  std::vector<Input> inputs;
  std::vector<Module> modules;
  std::vector<Variable> variables;
  Function train;
  Function evaluate;
  std::vector<size_t> mixing;           // the modules that take statistics over the batch
  std::string loss;                     // empty, or a recipe's table in TOML
  std::optional<Function> batch_loss;   // a scalar
  std::optional<Function> sample_loss;  // [N], each sample's as if it were alone

  std::string name_of(const Variable& variable) const;
};

GraphFile read_graph_file(const std::string& path);

}  // namespace tenon::recipe
