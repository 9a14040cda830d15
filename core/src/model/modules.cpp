// Building a converted model. Each of its modules gets a scope, so that messages, profiles and
// weights files name them as PyTorch does.
#include "base/shapes.hpp"
#include "model/builder.hpp"
#include "recipe/converted.hpp"
#include "recipe/replay.hpp"
#include "tenon/ops.hpp"

namespace tenon::model {
namespace {

using recipe::GraphFile;

Value as_argument(const GraphFile::Input& wanted, Value rows, int64_t vocabulary) {
  Shape shape = rows.shape();
  shape.erase(shape.begin());
  require(without_ones(shape) == without_ones(wanted.shape), "its input '", wanted.name,
          "' was converted for samples of the shape ", wanted.shape, ", but the data's are ", shape,
          shape.size() == 3 ? " (images have their channels last here)" : "");
  require(wanted.vocabulary == 0 || vocabulary <= wanted.vocabulary, "its input '", wanted.name,
          "' takes ", wanted.vocabulary, " different tokens, but the data has ", vocabulary);
  shape = wanted.shape;
  shape.insert(shape.begin(), rows.dim(0));
  rows = reshape(rows, shape);
  if (wanted.dtype != TENON_U8) return cast(rows, wanted.dtype);
  // Pixels arrive scaled to 0..1.
  return cast(is_real(rows.dtype()) ? rows * 255 + 0.5 : rows, TENON_I32);
}

}  // namespace

Value Builder::converted(const recipe::LayerUse& use, tenon_scope& whole, Value input) {
  const GraphFile& file = *use.graph;
  const std::vector<recipe::LayerUse>& modules = use.layers.at(recipe::kModules);
  const auto in_module = [&](size_t index,
                             const std::function<void(tenon_scope*)>& work) -> Author& {
    return in_scope(modules[index], modules[index].path, modules[index].title, work);
  };

  Values arguments{as_argument(file.inputs[0], input, whole.vocabulary())};
  for (const GraphFile::Input& wanted : std::span(file.inputs).subspan(1)) {
    const Value rows = whole.column(wanted.name);
    arguments.push_back(as_argument(wanted, rows, sequence_of(rows).vocabulary));
  }
  for (const GraphFile::Variable& variable : file.variables) {
    in_module(variable.module, [&](tenon_scope* scope) {
      const Shape& axes = variable.file_axes;
      scope->variable({sizeof(tenon_variable), variable.name.c_str(), variable.role, axes.data()},
                      constant(input.graph(), TENON_F32, variable.shape, 0));
    });
  }

  const GraphFile::Function& function = whole.training() ? file.train : file.evaluate;
  const std::vector<GraphFile::Node>& nodes = function.nodes;
  recipe::Replay replay(file, function, arguments);
  for (size_t end = 0; end < nodes.size();) {
    const size_t module = nodes[end].module;
    while (end < nodes.size() && nodes[end].module == module) ++end;
    Author& author = in_module(module, [&](tenon_scope* scope) { replay.emit_until(end, *scope); });
    author.output = replay.value(end - 1).shape();
  }
  for (const auto& [path, node] : function.module_outputs) outputs_[path] = replay.value(node);
  head_input_ = function.embedding ? replay.value(*function.embedding) : input;
  return replay.value(function.output);
}

}  // namespace tenon::model
