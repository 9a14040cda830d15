#include "privacy/clipping/separation.hpp"

#include "compiler/passes/primitives.hpp"

namespace tenon::clipping {
namespace {

constexpr int64_t kShared = 0;

Shape shape_of(const tenon_value* value) { return tenon::shape_of(value->type); }

}  // namespace

tenon_value* decomposed(const tenon_value& value) {
  const ValueList outputs = value.node->results();
  const tenon_graph::Deriving deriving(*value.node->graph, *value.node);
  return decompose(*value.node)[std::ranges::find(outputs, &value) - outputs.begin()];
}

Separation::Separation(int64_t samples, const Values& roots) : samples_(samples) {
  require(samples >= 2, "one sample alone cannot show whether samples are kept apart");
  for (const Value root : roots) {
    roots_.insert(root.get()->node);
    proven_.insert({root.get(), root.elements() / samples});
  }
}

bool Separation::is_shared(Value value) {
  const tenon_node& wanted = *value.get()->node;
  while (sees_samples_.size() <= wanted.id) {
    const tenon_node& node = *wanted.graph->nodes[sees_samples_.size()];
    const auto sees = [&](const tenon_value* input) { return sees_samples_[input->node->id]; };
    sees_samples_.push_back(roots_.contains(&node) || std::ranges::any_of(node.inputs, sees));
  }
  return !sees_samples_[wanted.id];
}

const tenon_node* Separation::obstacle(Value value, int64_t stride) {
  struct Task {
    Claim claim;
    Claim needed_by;
    const tenon_node* blamed;     // within a decomposition, the node that was decomposed
    const tenon_node* last_rows;  // the last such node that still had a row for each sample
    int depth;
  };
  std::map<Claim, Claim> assumed;  // each with the claim that first needed it
  const auto refute = [&](Claim claim, const tenon_node* culprit) {
    for (; claim.value != nullptr; claim = assumed.at(claim)) refuted_.emplace(claim, culprit);
    return culprit;
  };
  const tenon_node* const start = value.get()->node;
  const size_t first_decomposed = start->graph->nodes.size();
  std::vector<Task> tasks{{{value.get(), stride}, {}, start, start, 0}};
  while (!tasks.empty()) {
    auto [claim, needed_by, blamed, last_rows, depth] = tasks.back();
    tasks.pop_back();
    if (proven_.contains(claim) || !assumed.emplace(claim, needed_by).second) continue;
    if (refuted_.contains(claim)) return refute(claim, refuted_.at(claim));
    const tenon_node& node = *claim.value->node;
    if (node.id < first_decomposed) {
      blamed = &node;
      depth = 0;
    }
    if (claim.value->elements() == claim.stride * samples_) last_rows = blamed;
    if (roots_.contains(&node) || claim.value->elements() % (claim.stride * samples_) != 0) {
      return refute(claim, last_rows);
    }
    if (const Premises needed = premises(claim)) {
      for (const Claim& premise : *needed) {
        if (premise.stride != kShared) {
          tasks.push_back({premise, claim, blamed, last_rows, depth});
        } else if (!is_shared(premise.value)) {
          return refute(claim, blamed);
        }
      }
    } else if (node.definition->table.decompose != nullptr && depth < kMaxDecompositionDepth) {
      const Claim equal{decomposed(*claim.value), claim.stride};
      tasks.push_back({equal, claim, blamed, last_rows, depth + 1});
    } else {
      return refute(claim, blamed);
    }
  }
  for (const auto& [claim, needed_by] : assumed) proven_.insert(claim);
  return nullptr;
}

std::optional<Separation::SampleAxis> Separation::locate(const Shape& shape, int64_t stride) const {
  const Shape strides = row_major_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t step = stride / strides[axis];
    if (stride % strides[axis] == 0 && shape[axis] % (step * samples_) == 0) return {{axis, step}};
  }
  return std::nullopt;
}

Separation::Premises Separation::premises(const Claim& claim) const {
  const tenon_node& node = *claim.value->node;
  const std::optional<SampleAxis> found = locate(shape_of(claim.value), claim.stride);
  std::vector<Claim> needed;
  switch (kind_of(node)) {
    case Kind::kConstant:
    case Kind::kReshape:
    case Kind::kPointwise:
      for (tenon_value* input : node.inputs) needed.push_back({input, claim.stride});
      return needed;
    case Kind::kIota:
      if (!found || std::cmp_equal(found->axis, node.read_attrs().integer("axis"))) break;
      return needed;
    case Kind::kReduce:
      if (!found) break;
      return {{{node.inputs[0],
                row_major_strides(shape_of(node.inputs[0]))[found->axis] * found->step}}};
    case Kind::kView:
      return of_view(node, claim.stride);
    case Kind::kGather:
      return of_gather(node, claim.stride);
    case Kind::kNative:
      return node.op == "tenon.matmul" ? of_matmul(node, claim.stride) : of_promise(claim);
    default:
      break;
  }
  return std::nullopt;
}

Separation::Premises Separation::of_view(const tenon_node& node, int64_t stride) const {
  Shape shape = shape_of(node.output());
  Shape strides = node.read_attrs().ints("strides");
  const std::optional<SampleAxis> found = locate(shape, stride);
  if (!found) return std::nullopt;
  const int64_t source = strides[found->axis] * found->step;
  if (source == 0) return {{{node.inputs[0], kShared}}};

  // In the input, samples are `source` elements apart. The offset and all other axes together must
  // stay short of that, or they would reach the next sample. Whole batches do not count.
  const int64_t batch = source * samples_;
  shape[found->axis] = found->step;
  int64_t reach = node.read_attrs().integer("offset") % batch;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    reach += strides[axis] % batch * (shape[axis] - 1);
  }
  if (reach >= source) return std::nullopt;
  return {{{node.inputs[0], source}}};
}

Separation::Premises Separation::of_gather(const tenon_node& node, int64_t stride) const {
  tenon_value* table = node.inputs[0];
  tenon_value* indices = node.inputs[1];
  const int64_t axis = node.read_attrs().integer("axis");
  const int64_t rows = table->type.dims[axis];
  const int64_t width = row_major_strides(shape_of(table))[axis];
  const auto found =
      locate({table->elements() / (rows * width), indices->elements(), width}, stride);
  if (!found) return std::nullopt;
  if (found->axis == 1) return {{{table, kShared}, {indices, found->step}}};
  return {{{table, found->step * (found->axis == 0 ? rows * width : 1)}, {indices, kShared}}};
}

Separation::Premises Separation::of_matmul(const tenon_node& node, int64_t stride) const {
  const Value result = node.output();
  const Value a = node.inputs[0];
  const Value b = node.inputs[1];
  const int64_t matrices = result.rank() == 3 ? result.dim(0) : 1;
  const auto found = locate({matrices, result.dim(-2), result.dim(-1)}, stride);
  if (!found) return std::nullopt;
  const int64_t step = found->step;
  if (found->axis == 0) {
    return {{{a.get(), step * a.elements() / matrices}, {b.get(), step * b.elements() / matrices}}};
  }
  if (found->axis == 1) {
    const bool transposed = node.read_attrs().flag("transpose_a");
    return {{{a.get(), step * (transposed ? 1 : a.dim(-1))}, {b.get(), kShared}}};
  }
  const bool transposed = node.read_attrs().flag("transpose_b");
  return {{{a.get(), kShared}, {b.get(), step * (transposed ? b.dim(-1) : 1)}}};
}

Separation::Premises Separation::of_promise(const Claim& claim) const {
  const tenon_node& node = *claim.value->node;
  const uint64_t promise = node.definition->table.sample_inputs;
  const Shape shape = shape_of(claim.value);
  const auto found = locate(shape, claim.stride);
  if (promise == 0 || !found || found->axis != 0) return std::nullopt;
  std::vector<Claim> needed;
  for (const Value input : node.inputs) {
    const bool has_rows = needed.size() < 64 && (promise >> needed.size() & 1U) != 0;
    if (has_rows && (input.rank() == 0 || input.dim(0) != shape[0])) return std::nullopt;
    needed.push_back({input.get(), has_rows ? input.elements() / shape[0] * found->step : kShared});
  }
  return needed;
}

}  // namespace tenon::clipping
