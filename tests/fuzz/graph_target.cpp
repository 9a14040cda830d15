// The graph file of a converted model.
#include "fuzz/targets.hpp"
#include "recipe/graph_file.hpp"

namespace tenon::fuzz {
namespace {

Seeds graph_seeds() {
  const std::string function = R"({"nodes": [
    {"op": "input", "module": 0, "inputs": [], "attrs": {"index": 0}},
    {"op": "variable", "module": 1, "inputs": [], "attrs": {"index": 0}},
    {"op": "reshape", "module": 1, "inputs": [0], "attrs": {"shape": ["2n", 3]}},
    {"op": "constant", "module": 1, "inputs": [],
     "attrs": {"dtype": "f32", "shape": [], "value": -1e39}},
    {"op": "matmul", "module": 1, "inputs": [2, 1], "attrs": {"transpose_b": true}}],
    "output": 4, "embedding": 2, "module_outputs": {"fc": 4}})";
  return {R"({"format": "tenon-graph", "version": 1,
    "inputs": [{"name": "x", "dtype": "f32", "shape": [2, 3], "vocabulary": 0}],
    "modules": [{"name": "", "type": "Net"}, {"name": "fc", "type": "Linear"}],
    "variables": [{"name": "weight", "module": 1, "role": "parameter", "shape": [4, 3],
                   "file_axes": [0, 1]}],
    "mixing": [1], "loss": "{ type = 'mse' }", "train": )" +
          function + R"(, "evaluate": )" + function + R"(, "sample_loss": )" + function + "}"};
}

void check_function(const recipe::GraphFile& file, const recipe::GraphFile::Function& function) {
  const size_t count = function.nodes.size();
  expect(function.output < count && function.embedding.value_or(0) < count, "results are nodes");
  for (const auto& [path, node] : function.module_outputs) expect(node < count, "so are modules'");
  for (size_t i = 0; i < count; ++i) {
    const recipe::GraphFile::Node& node = function.nodes[i];
    expect(node.module < file.modules.size(), "a node has a module");
    for (const size_t input : node.inputs) expect(input < i, "a node reads earlier ones");
    for (const auto& [name, at] : node.per_sample) {
      expect(std::get<Shape>(node.attrs.entries.at(name)).at(at) > 0, "a multiple is positive");
    }
  }
}

void read_graph(const std::string& input, const fs::path& folder) {
  const recipe::GraphFile file = recipe::read_graph_file(write(folder / "graph.json", input));
  expect(!file.inputs.empty(), "a model has an input");
  for (const recipe::GraphFile::Variable& variable : file.variables) {
    expect(!file.name_of(variable).empty() && element_count(variable.shape) > 0 &&
               variable.file_axes.size() == variable.shape.size(),
           "a variable has a name, values and an order of axes");
  }
  check_function(file, file.train);
  check_function(file, file.evaluate);
  if (file.sample_loss) check_function(file, *file.sample_loss);
}

}  // namespace

Target graph_target() { return {"graph", graph_seeds, read_graph}; }

}  // namespace tenon::fuzz
