#include "compiler/passes/cast.hpp"

#include <unordered_set>

#include "compiler/passes/primitives.hpp"

namespace tenon {
namespace {

// The bf16 value of which this one is a cast and perhaps a reshape, or null.
tenon_value* before_widening(tenon_value* value) {
  const tenon_node& node = *without_reshapes(value)->node;
  const bool widens = node.op == "tenon.cast" && value->type.dtype == TENON_F32 &&
                      node.inputs[0]->type.dtype == TENON_BF16;
  return widens ? node.inputs[0] : nullptr;
}

// Appends a node that gives `from` as bf16 or f32, in the shape of `like`.
tenon_value* append_like(NodeList& nodes, const char* op, tenon_value* from, tenon_dtype dtype,
                         const tenon_value& like) {
  const tenon_graph::Deriving deriving(*like.node->graph, *like.node);
  nodes.push_back(like.node->graph->add(op, {from}));
  return nodes.back()->add_output(make_type(dtype, shape_of(like.type)));
}

class Caster {
 public:
  NodeList run(const NodeList& nodes) {
    for (tenon_node* node : nodes) {
      if (kind_of(*node) == Kind::kNative) {
        cast_kernel(*node);
      } else if (!node->outputs.empty() && node->output()->type.dtype == TENON_F32) {
        follow_operands(*node);
      }
      nodes_.push_back(node);
    }
    return std::move(nodes_);
  }

 private:
  void cast_kernel(tenon_node& node) {
    const tenon_op& op = node.definition->table;
    const bool narrow = (op.flags & TENON_OP_TAKES_BF16) != 0 && !node.read_attrs().has("wide");
    const auto is_narrow = [&](uint64_t wide, size_t i) {
      return narrow && (i >= 64 || (wide >> i & 1) == 0);
    };
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      tenon_value*& input = node.inputs[i];
      if (!is_narrow(op.wide_inputs, i)) {
        if (narrowed_.contains(input)) input = converted(input, TENON_F32);
      } else if (input->type.dtype == TENON_F32) {
        input = converted(input, TENON_BF16);
      }
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      tenon_value* output = node.outputs[i].get();
      if (is_narrow(op.wide_outputs, i) && output->type.dtype == TENON_F32) make_narrow(output);
    }
  }

  // A result is bf16 if its full-size operands all are. Constants, masks and broadcast operands
  // have no say, so activations stay narrow through a norm, and a master weight stays wide.
  void follow_operands(tenon_node& node) {
    const Primitive primitive = primitive_of(node);
    tenon_value* output = node.output();
    if (primitive.kind == Kind::kState || primitive.kind == Kind::kStream ||
        primitive.opcode == TENON_LOOP_REDUCE_SUM || primitive.opcode == TENON_LOOP_CAST ||
        primitive.opcode == TENON_LOOP_UNIFORM) {
      return;
    }
    const size_t first = primitive.opcode == TENON_LOOP_SELECT ? 1 : 0;
    bool any_narrow = false;
    bool any_wide = false;
    for (size_t i = first; i < node.inputs.size(); ++i) {
      const tenon_value* input = node.inputs[i];
      if (!is_real(input->type.dtype) || neutral_.contains(input)) continue;
      (narrowed_.contains(input) ? any_narrow : any_wide) = true;
    }
    // A reshape shares its input's memory, and so its type.
    const bool shares = primitive.kind == Kind::kReshape && narrowed_.contains(node.inputs[0]);
    if (shares || (any_narrow && !any_wide)) make_narrow(output);

    const bool mask = primitive.opcode == TENON_LOOP_LESS || primitive.opcode == TENON_LOOP_EQUAL;
    const bool spread =
        primitive.kind == Kind::kView && output->elements() > node.inputs[0]->elements();
    if (mask || spread || (!any_narrow && !any_wide)) neutral_.insert(output);
  }

  void make_narrow(tenon_value* value) {
    value->type.dtype = TENON_BF16;
    narrowed_.insert(value);
  }

  tenon_value* converted(tenon_value* value, tenon_dtype dtype) {
    tenon_value*& result = conversions_[value];
    if (result == nullptr) {
      tenon_value* narrow = before_widening(value);
      result = narrow != nullptr ? append_like(nodes_, "tenon.reshape", narrow, dtype, *value)
                                 : append_like(nodes_, "tenon.cast", value, dtype, *value);
    }
    return result;
  }

  NodeList nodes_;
  std::unordered_set<const tenon_value*> narrowed_;
  std::unordered_set<const tenon_value*> neutral_;
  std::unordered_map<const tenon_value*, tenon_value*> conversions_;
};

}  // namespace

void gather_before_widening(Lowered& program) {
  NodeList nodes;
  for (tenon_node* node : program.nodes) {
    if (kind_of(*node) == Kind::kGather) {
      tenon_value*& table = node->inputs[0];
      if (tenon_value* narrow = before_widening(table)) {
        table = append_like(nodes, "tenon.reshape", narrow, TENON_BF16, *table);
      }
    }
    nodes.push_back(node);
  }
  program.nodes = std::move(nodes);
}

void cast_to_bf16(Lowered& program) { program.nodes = Caster().run(program.nodes); }

}  // namespace tenon
