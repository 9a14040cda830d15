#include "compiler/passes/primitives.hpp"

namespace tenon {
namespace {

constexpr int kCheap = 1;
constexpr int kCostly = 12;
constexpr int kSlow = 300;

const std::unordered_map<std::string_view, Primitive>& primitives() {
  static const std::unordered_map<std::string_view, Primitive> kPrimitives = {
      {"tenon.state", {Kind::kState}},
      {"tenon.assign", {Kind::kAssign}},
      {"tenon.constant", {Kind::kConstant, TENON_LOOP_CONSTANT}},
      {"tenon.iota", {Kind::kIota, TENON_LOOP_POSITION}},
      {"tenon.reshape", {Kind::kReshape}},
      {"tenon.view", {Kind::kView}},
      {"tenon.gather", {Kind::kGather, TENON_LOOP_GATHER, kCostly}},
      {"tenon.secure_bits", {Kind::kStream, TENON_LOOP_SECURE_BITS, kCostly}},
      {"tenon.secure_normal", {Kind::kStream, TENON_LOOP_SECURE_NORMAL, kCostly}},
      {"tenon.secure_discrete", {Kind::kStream, TENON_LOOP_SECURE_DISCRETE, kSlow}},
      {"tenon.reduce_sum", {Kind::kReduce, TENON_LOOP_REDUCE_SUM}},
      {"tenon.reduce_max", {Kind::kReduce, TENON_LOOP_REDUCE_MAX}},
      {"tenon.reduce_argmax", {Kind::kReduce, TENON_LOOP_REDUCE_ARGMAX}},
      {"tenon.cast", {Kind::kPointwise, TENON_LOOP_CAST, kCheap}},
      {"tenon.neg", {Kind::kPointwise, TENON_LOOP_NEG, kCheap}},
      {"tenon.abs", {Kind::kPointwise, TENON_LOOP_ABS, kCheap}},
      {"tenon.exp", {Kind::kPointwise, TENON_LOOP_EXP, kCostly}},
      {"tenon.log", {Kind::kPointwise, TENON_LOOP_LOG, kCostly}},
      {"tenon.sqrt", {Kind::kPointwise, TENON_LOOP_SQRT, kCostly}},
      {"tenon.tanh", {Kind::kPointwise, TENON_LOOP_TANH, kCostly}},
      {"tenon.sigmoid", {Kind::kPointwise, TENON_LOOP_SIGMOID, kCostly}},
      {"tenon.erf", {Kind::kPointwise, TENON_LOOP_ERF, kCostly}},
      {"tenon.cos", {Kind::kPointwise, TENON_LOOP_COS, kCostly}},
      {"tenon.uniform", {Kind::kPointwise, TENON_LOOP_UNIFORM, kCheap}},
      {"tenon.add", {Kind::kPointwise, TENON_LOOP_ADD, kCheap}},
      {"tenon.sub", {Kind::kPointwise, TENON_LOOP_SUB, kCheap}},
      {"tenon.mul", {Kind::kPointwise, TENON_LOOP_MUL, kCheap}},
      {"tenon.div", {Kind::kPointwise, TENON_LOOP_DIV, kCostly}},
      {"tenon.mod", {Kind::kPointwise, TENON_LOOP_MOD, kCostly}},
      {"tenon.min", {Kind::kPointwise, TENON_LOOP_MIN, kCheap}},
      {"tenon.max", {Kind::kPointwise, TENON_LOOP_MAX, kCheap}},
      {"tenon.less", {Kind::kPointwise, TENON_LOOP_LESS, kCheap}},
      {"tenon.equal", {Kind::kPointwise, TENON_LOOP_EQUAL, kCheap}},
      {"tenon.hash", {Kind::kPointwise, TENON_LOOP_HASH, kCostly}},
      {"tenon.select", {Kind::kPointwise, TENON_LOOP_SELECT, kCheap}},
  };
  return kPrimitives;
}

}  // namespace

Primitive primitive_of(const tenon_node& node) {
  static constexpr Primitive kNone;
  const Primitive* known = node.primitive.load(std::memory_order_relaxed);
  if (known == nullptr) {
    const auto found = primitives().find(node.op);
    known = found == primitives().end() ? &kNone : &found->second;
    node.primitive.store(known, std::memory_order_relaxed);
  }
  return *known;
}

bool runs_in_loops(const tenon_node& node, const tenon_device_interface& device,
                   tenon_precision precision) {
  const Primitive primitive = primitive_of(node);
  if (primitive.opcode < TENON_LOOP_SECURE_DISCRETE) return primitive.kind != Kind::kNative;
  return device.supports(device.self, &node, precision) != 0;
}

int64_t count_slow(const std::vector<tenon_instruction>& instructions) {
  int64_t count = 0;
  for (const auto& [op, primitive] : primitives()) {
    if (primitive.cost < kSlow) continue;
    count += std::ranges::count(instructions, primitive.opcode, &tenon_instruction::opcode);
  }
  return count;
}

tenon_value* without_reshapes(tenon_value* value) {
  while (kind_of(*value->node) == Kind::kReshape) value = value->node->inputs[0];
  return value;
}

}  // namespace tenon
