#include "runtime/profile/work.hpp"

#include <cmath>
#include <set>

namespace tenon::profile {
namespace {

double elements(Value value) { return static_cast<double>(value.elements()); }

// The elements of one entry, where `axes` number the entries.
double entry_size(Value value, size_t axes) {
  const Shape shape = value.shape();
  return static_cast<double>(element_count({shape.begin() + axes, shape.end()}));
}

double multiply_adds(Node node) {
  const std::string_view op = node.op();
  if (op == "tenon.matmul") {
    return elements(node.input(0)) * static_cast<double>(node.output().dim(-1));
  }
  if (op == "tenon.conv2d") return elements(node.output()) * entry_size(node.input(1), 1);
  if (op == "tenon.conv2d_input_gradient") {
    return elements(node.input(0)) * entry_size(node.input(1), 1);
  }
  if (op == "tenon.conv2d_weight_gradient" || op == "tenon.conv2d_sample_gradients") {
    return elements(node.input(1)) * entry_size(node.output(), node.output().rank() - 3);
  }
  if (op == "tenon.recurrent" || op == "tenon.recurrent_gradient") {
    return elements(node.input(0)) / entry_size(node.input(0), 2) * elements(node.input(1));
  }
  if (op == "tenon.largest_product" || op == "tenon.top_products") {
    return static_cast<double>(node.input(0).dim(0)) * elements(node.input(1));
  }
  return 0;
}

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

void find_layer(const tenon_node& node, const std::vector<Section>& sections, Part& part) {
  const auto found = std::ranges::find_if(sections, [&](const Section& section) {
    return node.origin >= section.first_node && node.origin < section.end_node;
  });
  if (found == sections.end()) return;
  part.layer = found->name;
  part.type = found->type;
  part.position = found->first_node;
  part.backward = node.backward;
}

}  // namespace

std::vector<Part> describe_work(const NodeList& nodes, const std::vector<Section>& sections,
                                const std::function<bool(int64_t storage)>& has_memory) {
  if (nodes.empty()) return {{.op = "wait for the other ranks"}};
  std::vector<Part> parts;
  std::set<int64_t> at_hand;  // what the kernel has read or made so far
  for (const tenon_node* node : nodes) {
    Part& part = parts.emplace_back(Part{node->op, shapes_of(*node)});
    find_layer(*node, sections, part);
    part.multiply_adds = multiply_adds(node);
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
