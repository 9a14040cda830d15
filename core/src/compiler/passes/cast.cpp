#include "compiler/passes/cast.hpp"

#include <unordered_set>

#include "compiler/passes/primitives.hpp"

namespace tenon {
namespace {

class Caster {
 public:
  explicit Caster(tenon_graph& graph) : graph_(graph) {}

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
    const bool narrow =
        (node.definition->table.flags & TENON_OP_TAKES_BF16) != 0 && !node.read_attrs().has("wide");
    for (tenon_value*& input : node.inputs) {
      if (narrow && input->type.dtype == TENON_F32) input = converted(input, TENON_BF16);
      if (!narrow && narrowed_.contains(input)) input = converted(input, TENON_F32);
    }
    for (const auto& output : node.outputs) {
      if (narrow && output->type.dtype == TENON_F32) make_narrow(output.get());
    }
  }

  // A result is bf16 if its full-size operands all are. Constants, masks and broadcast operands
  // have no say, so activations stay narrow through a norm, and a master weight stays wide.
  void follow_operands(tenon_node& node) {
    const Primitive primitive = primitive_of(node);
    tenon_value* output = node.output();
    if (primitive.kind == Kind::kState || primitive.kind == Kind::kSecure ||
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
      const tenon_graph::Deriving deriving(graph_, *value->node);
      nodes_.push_back(graph_.add("tenon.cast", {value}));
      result = nodes_.back()->add_output(make_type(dtype, shape_of(value->type)));
    }
    return result;
  }

  tenon_graph& graph_;
  NodeList nodes_;
  std::unordered_set<const tenon_value*> narrowed_;
  std::unordered_set<const tenon_value*> neutral_;
  std::unordered_map<const tenon_value*, tenon_value*> conversions_;
};

}  // namespace

void cast_to_bf16(Lowered& program) { program.nodes = Caster(*program.graph).run(program.nodes); }

}  // namespace tenon
