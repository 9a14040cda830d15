// The ops that the core fuses into loops, and what the passes need to know of them.
#pragma once

#include "compiler/graph/graph.hpp"

namespace tenon {

enum class Kind : uint8_t {
  kNative,  // no primitive: it has a kernel
  kState,
  kAssign,
  kConstant,
  kIota,
  kReshape,
  kView,
  kGather,
  kStream,  // elements of a keyed random stream
  kPointwise,
  kReduce,
};

struct Primitive {
  Kind kind = Kind::kNative;
  tenon_opcode opcode = 0;
  int cost = 0;  // in additions, roughly
};

Primitive primitive_of(const tenon_node& node);
inline Kind kind_of(const tenon_node& node) { return primitive_of(node).kind; }

// Whether it is a primitive that this device's loops take. Those newer than ABI 1.0 are optional.
bool runs_in_loops(const tenon_node& node, const tenon_device_interface& device,
                   tenon_precision precision);

// The instructions that cost hundreds of additions. A small loop takes as long as they do.
int64_t count_slow(const std::vector<tenon_instruction>& instructions);

// The value whose elements this one only reshapes.
tenon_value* without_reshapes(tenon_value* value);

}  // namespace tenon
