#include "runtime/listing.hpp"

namespace tenon {
namespace {

std::string describe_loop(const tenon_loop& loop) {
  std::string line = "loop";
  for (int32_t axis = 0; axis < loop.rank; ++axis) {
    const bool reduced = ((loop.reduced_axes >> axis) & 1U) != 0;
    line += text(axis == 0 ? " " : " x ", reduced ? "reduce " : "", loop.dims[axis]);
  }
  return text(line, ", ", loop.instruction_count, " instructions");
}

std::string describe_values(const ValueList& values, const std::vector<Storage>& storages) {
  std::string line;
  for (const tenon_value* value : values) {
    const std::string& state = storages[value->storage].state;
    line += text(line.empty() ? "" : ", ", state.empty() ? text("%", value->storage) : state, " ",
                 type_name(value->type));
  }
  return line;
}

}  // namespace

std::string listing(const std::vector<NodeList>& tasks, const std::vector<Storage>& storages) {
  std::string lines = text("program of ", tasks.size(), " kernels");
  for (size_t task = 0; task < tasks.size(); ++task) {
    for (const tenon_node* node : tasks[task]) {
      lines += text("\n  ", task, ": ", node->loop ? describe_loop(node->loop->view) : node->op,
                    node->read_attrs().has("skips") ? ", skips padding" : "", ": ",
                    describe_values(node->inputs, storages), " -> ",
                    describe_values(node->results(), storages));
    }
  }
  return lines;
}

}  // namespace tenon
