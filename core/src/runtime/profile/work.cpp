#include "runtime/profile/work.hpp"

#include <cmath>
#include <set>

#include "compiler/ops/multiplications.hpp"

namespace tenon::profile {
namespace {

double elements(Value value) { return static_cast<double>(value.elements()); }

// By input. A loop may take a few rows of a whole data set.
std::vector<double> elements_read(const tenon_node& node) {
  std::vector<double> counts(node.inputs.size(), node.loop ? 0 : INFINITY);
  if (!node.loop) return counts;
  const tenon_loop& loop = node.loop->view;
  std::vector<uint32_t> varies;  // by instruction, a bit for each axis
  for (const tenon_instruction& instruction : node.loop->instructions) {
    uint32_t axes = 0;
    for (const int32_t operand : instruction.operands) axes |= operand < 0 ? 0 : varies[operand];
    const tenon_opcode opcode = instruction.opcode;
    if (opcode >= TENON_LOOP_REDUCE_SUM && opcode <= TENON_LOOP_REDUCE_ARGMAX) {
      axes &= ~loop.reduced_axes;
    }
    double points = 1;
    for (int32_t axis = 0; axis < loop.rank; ++axis) {
      if (instruction.strides[axis] != 0) axes |= 1U << axis;
      if (((axes >> axis) & 1U) != 0) points *= static_cast<double>(loop.dims[axis]);
    }
    varies.push_back(axes);
    if (opcode == TENON_LOOP_LOAD || opcode == TENON_LOOP_GATHER) {
      counts[instruction.buffer] += points;
    }
  }
  return counts;
}

std::string shapes_of(const tenon_node& node) {
  std::string line;
  if (!node.loop) {
    for (size_t i = 0; i < std::min<size_t>(node.inputs.size(), 2); ++i) {
      line += text(i == 0 ? "" : " ", shape_of(node.inputs[i]->type));
    }
    return line;
  }
  const tenon_loop& loop = node.loop->view;
  for (int32_t axis = 0; axis < loop.rank; ++axis) {
    const bool reduced = ((loop.reduced_axes >> axis) & 1U) != 0;
    line += text(axis == 0 ? "" : " x ", reduced ? "reduce " : "", loop.dims[axis]);
  }
  return line;
}

void name_layer(const tenon_node& node, const Section& section, Part& part) {
  part.layer = section.name;
  part.type = section.type;
  part.position = section.first_node;
  part.backward = node.backward;
}

}  // namespace

std::vector<const Section*> sections_by_node(const tenon_graph& graph) {
  std::vector<const Section*> innermost(graph.nodes.size());
  for (const Section& section : graph.sections) {
    for (size_t node = section.first_node; node < section.end_node; ++node) {
      if (innermost[node] == nullptr) innermost[node] = &section;
    }
  }
  return innermost;
}

std::vector<Part> describe_work(const NodeList& nodes, const std::vector<const Section*>& sections,
                                const std::function<bool(int64_t storage)>& has_memory) {
  if (nodes.empty()) return {{.op = "wait for the other ranks"}};
  std::vector<Part> parts;
  std::set<int64_t> at_hand;  // what the kernel has read or made so far
  for (const tenon_node* node : nodes) {
    Part& part = parts.emplace_back(Part{node->op, shapes_of(*node)});
    if (node->origin < sections.size() && sections[node->origin] != nullptr) {
      name_layer(*node, *sections[node->origin], part);
    }
    part.multiply_adds = static_cast<double>(multiplications(*node));
    const auto move = [&](Value value, double most_elements) {
      if (!has_memory(value.get()->storage)) return;
      part.bytes += std::min(elements(value), most_elements) *
                    static_cast<double>(element_bytes(value.dtype()));
    };
    const std::vector<double> read = elements_read(*node);
    for (size_t i = 0; i < read.size(); ++i) {
      if (at_hand.insert(node->inputs[i]->storage).second) move(node->inputs[i], read[i]);
    }
    for (const auto& output : node->outputs) {
      at_hand.insert(output->storage);
      move(output.get(), INFINITY);
    }
  }
  return parts;
}

}  // namespace tenon::profile
