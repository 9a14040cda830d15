#include "compiler/passes/loop_builder.hpp"

#include <memory_resource>

namespace tenon {
namespace {

// Thrown out of the recursion over an expression. With a cut, the domain is split and the loop is
// tried again; without one, the roots cannot share a loop.
struct Abandon : std::exception {
  explicit Abandon(tenon_value* at = nullptr, std::optional<SplitAxis> retry = {})
      : obstacle(at), cut(retry) {}
  tenon_value* obstacle;
  std::optional<SplitAxis> cut;
};

tenon_dtype register_dtype(tenon_dtype dtype) {
  if (is_real(dtype)) return TENON_F32;
  return dtype == TENON_U8 ? TENON_I32 : dtype;
}

tenon_value* result_of(const tenon_node& root) {
  return kind_of(root) == Kind::kAssign ? root.inputs[0] : root.output();
}

std::optional<Domain> common_domain(const NodeList& roots) {
  std::optional<Domain> reducing;
  for (const tenon_node* root : roots) {
    if (kind_of(*root) != Kind::kReduce) continue;
    Domain own = Domain::of(shape_of(root->inputs[0]->type), root->read_attrs().ints("axes"));
    if (reducing && own != *reducing) return std::nullopt;
    reducing = std::move(own);
  }
  Domain domain = reducing.value_or(Domain::of({result_of(*roots.front())->elements()}, {}));
  for (const tenon_node* root : roots) {
    const int64_t elements = result_of(*root)->elements();
    if (elements != domain.points() && elements != domain.outer_points()) return std::nullopt;
  }
  return domain;
}

class Builder {
 public:
  // NOLINTNEXTLINE(*-member-init): the scratch bytes need no values
  Builder(const NodeList& roots, const LoopRules& rules, const Domain& domain)
      : roots_(roots), rules_(rules) {
    sketch_.domain = domain;
  }

  LoopSketch build() && {
    std::vector<int32_t> results;
    for (tenon_node* root : roots_) {
      tenon_value* value = result_of(*root);
      const Access access = store_access(value);
      results.push_back(kind_of(*root) == Kind::kAssign ? read(value, access)
                                                        : compute(value, access));
      if (kind_of(*root) != Kind::kAssign) defined_[value] = results.back();
    }
    for (size_t i = 0; i < roots_.size(); ++i) store(roots_[i], results[i]);
    check_in_place();
    return std::move(sketch_);
  }

 private:
  struct Traits {
    bool inner = false;
    bool after_reduction = false;
    bool feeds_inner = false;
  };

  const Domain& domain() const { return sketch_.domain; }

  Access store_access(const tenon_value* value) const {
    return value->elements() == domain().points() ? inner_access(domain()) : outer_access(domain());
  }

  int32_t read(tenon_value* reshaped, const Access& access) {
    tenon_value* value = without_reshapes(reshaped);
    if (const auto root = defined_.find(value); root != defined_.end()) {
      if (access != store_access(value)) throw Abandon();
      return root->second;
    }
    const auto key = std::pair(value, access);
    if (const auto known = known_.find(key); known != known_.end()) return known->second;
    if (!rules_.in_memory.contains(value)) return known_[key] = compute(value, access);

    tenon_instruction load = instruction(TENON_LOOP_LOAD, value, {}, access);
    load.buffer = input_number(value);
    return known_[key] = append(load);
  }

  int32_t compute(tenon_value* value, const Access& access) {
    const tenon_node& node = *value->node;
    const auto [kind, opcode, cost] = primitive_of(node);
    const AttrsView attrs = node.read_attrs();
    switch (kind) {
      case Kind::kConstant: {
        tenon_instruction constant = instruction(opcode, value, {});
        if (is_real(value->type.dtype)) {
          constant.real = attrs.real("value");
        } else {
          constant.integer = attrs.integer("value");
        }
        return append(constant);
      }
      case Kind::kIota: {
        const Shape shape = shape_of(value->type);
        Shape strides(shape.size(), 0);
        if (!shape.empty()) strides[attrs.integer("axis")] = 1;
        return append(instruction(opcode, value, {}, through(value, access, {shape, 0, strides})));
      }
      case Kind::kView:
        return read(node.inputs[0], through(value, access,
                                            {shape_of(value->type), attrs.integer("offset"),
                                             attrs.ints("strides")}));
      case Kind::kGather:
        return gather(value, access);
      case Kind::kStream:
        return stream(value, opcode, access);
      case Kind::kReduce:
        return append(instruction(opcode, value, {read(node.inputs[0], inner_access(domain()))}));
      default:
        return pointwise(value, opcode, access);
    }
  }

  int32_t pointwise(tenon_value* value, tenon_opcode opcode, const Access& access) {
    tenon_instruction result = instruction(opcode, value, {});
    int32_t* const operands = result.operands;
    const ValueList& inputs = value->node->inputs;
    for (size_t i = 0; i < inputs.size(); ++i) operands[i] = read(inputs[i], access);
    const bool idle =
        opcode == TENON_LOOP_CAST && sketch_.instructions[operands[0]].dtype == result.dtype;
    return idle ? operands[0] : append(result);
  }

  int32_t gather(tenon_value* value, const Access& access) {
    tenon_value* table = value->node->inputs[0];
    tenon_value* indices = value->node->inputs[1];
    const int64_t axis = value->node->read_attrs().integer("axis");
    const int64_t rows = table->type.dims[axis];
    const int64_t row_length = row_major_strides(shape_of(table->type))[axis];
    const Shape shape{table->elements() / (rows * row_length), indices->elements(), row_length};

    const int32_t index = read(indices, through(value, access, {shape, 0, {0, 1, 0}}));
    tenon_instruction result =
        instruction(TENON_LOOP_GATHER, value, {index},
                    through(value, access, {shape, 0, {rows * row_length, 0, 1}}));
    if (defined_.contains(without_reshapes(table))) throw Abandon();
    result.buffer = input_number(without_reshapes(table));
    result.step = row_length;
    result.integer = rows;
    return append(result);
  }

  int32_t stream(tenon_value* value, tenon_opcode opcode, const Access& access) {
    tenon_value* key = without_reshapes(value->node->inputs[0]);
    const Shape flat{value->elements()};
    const int32_t nonce = read(value->node->inputs[1], through(value, access, {flat, 0, {0}}));
    const int64_t first = value->node->read_attrs().integer("offset");
    tenon_instruction result =
        instruction(opcode, value, {nonce}, through(value, access, {flat, first, {1}}));
    if (defined_.contains(key)) throw Abandon();
    result.buffer = input_number(key);
    return append(result);
  }

  void store(tenon_node* root, int32_t result) {
    tenon_value* value = result_of(*root);
    const bool assigns = kind_of(*root) == Kind::kAssign;
    if (!assigns && rules_.wanted != nullptr && !rules_.wanted->contains(value)) return;
    tenon_instruction store = instruction(TENON_LOOP_STORE, value, {result}, store_access(value));
    store.buffer = static_cast<int32_t>(sketch_.stored.size());
    sketch_.stored.push_back(root);
    append(store);
    if (assigns) assignments_.emplace_back(root, store);
  }

  // Another point of the loop must never need an element that this point overwrites.
  void check_in_place() const {
    for (const auto& [root, store] : assignments_) {
      const std::string name = root->read_attrs().string("name");
      const bool outer = result_of(*root)->elements() != domain().points();
      for (size_t i = 0; i < sketch_.instructions.size(); ++i) {
        const tenon_instruction& load = sketch_.instructions[i];
        if (load.buffer < 0 || load.opcode == TENON_LOOP_STORE) continue;
        const tenon_node& source = *sketch_.inputs[load.buffer]->node;
        if (kind_of(source) != Kind::kState || source.read_attrs().string("name") != name) continue;
        if (load.opcode != TENON_LOOP_LOAD || load.offset != 0 ||
            !std::ranges::equal(load.strides, store.strides) || (outer && traits_[i].feeds_inner)) {
          throw Abandon();
        }
      }
    }
  }

  Access through(tenon_value* value, const Access& access, const StridedView& view) const {
    const auto outcome = look_through(domain(), access, view);
    if (const auto* cut = std::get_if<SplitAxis>(&outcome)) throw Abandon(value, *cut);
    if (std::holds_alternative<NotStrided>(outcome)) throw Abandon(value);
    return std::get<Access>(outcome);
  }

  int32_t input_number(tenon_value* value) {
    const auto index = std::ranges::find(sketch_.inputs, value) - sketch_.inputs.begin();
    if (index == std::ssize(sketch_.inputs)) sketch_.inputs.push_back(value);
    return static_cast<int32_t>(index);
  }

  static tenon_instruction instruction(tenon_opcode opcode, const tenon_value* value,
                                       std::initializer_list<int32_t> operands,
                                       const Access& access = {}) {
    auto result = sized<tenon_instruction>();
    result.opcode = opcode;
    result.dtype = register_dtype(value->type.dtype);
    std::ranges::fill(result.operands, -1);
    std::ranges::copy(operands, result.operands);
    result.buffer = -1;
    result.offset = access.offset;
    std::ranges::copy(access.strides, result.strides);
    return result;
  }

  int32_t append(const tenon_instruction& step) {
    Traits traits;
    for (size_t axis = 0; axis < domain().dims.size(); ++axis) {
      traits.inner |= domain().reduced[axis] && step.strides[axis] != 0;
    }
    for (const int32_t operand : step.operands) {
      if (operand < 0) continue;
      traits.inner |= traits_[operand].inner;
      traits.after_reduction |= traits_[operand].after_reduction;
    }
    const bool reduces =
        step.opcode >= TENON_LOOP_REDUCE_SUM && step.opcode <= TENON_LOOP_REDUCE_ARGMAX;
    if (traits.inner || reduces) {
      const int64_t inner_points = domain().points() / domain().outer_points();
      if (traits.after_reduction && inner_points > rules_.max_fused_reduction) throw Abandon();
      mark_feeding(step);
    }
    if (reduces) traits = {.inner = false, .after_reduction = true};
    traits_.push_back(traits);
    sketch_.instructions.push_back(step);
    return static_cast<int32_t>(traits_.size() - 1);
  }

  void mark_feeding(const tenon_instruction& step) {
    for (const int32_t operand : step.operands) {
      if (operand < 0 || std::exchange(traits_[operand].feeds_inner, true)) continue;
      mark_feeding(sketch_.instructions[operand]);
    }
  }

  const NodeList& roots_;
  const LoopRules& rules_;
  LoopSketch sketch_;
  // Fusion sketches each loop many times, and these would take most of that time on the heap.
  std::array<std::byte, 1 << 15> scratch_bytes_;
  std::pmr::monotonic_buffer_resource scratch_{scratch_bytes_.data(), scratch_bytes_.size()};
  std::pmr::vector<Traits> traits_{&scratch_};
  std::pmr::unordered_map<const tenon_value*, int32_t> defined_{&scratch_};
  std::pmr::map<std::pair<tenon_value*, Access>, int32_t> known_{&scratch_};
  std::vector<std::pair<const tenon_node*, tenon_instruction>> assignments_;
};

// Joins two adjacent axes if every instruction walks them as one.
bool join_axes(LoopSketch& sketch, size_t axis) {
  Domain& domain = sketch.domain;
  const auto contiguous = [&](const tenon_instruction& step) {
    return step.strides[axis] == step.strides[axis + 1] * domain.dims[axis + 1];
  };
  if (domain.reduced[axis] != domain.reduced[axis + 1] ||
      !std::ranges::all_of(sketch.instructions, contiguous)) {
    return false;
  }
  domain.dims[axis + 1] *= domain.dims[axis];
  domain.dims.erase(domain.dims.begin() + static_cast<ptrdiff_t>(axis));
  domain.reduced.erase(domain.reduced.begin() + static_cast<ptrdiff_t>(axis));
  for (tenon_instruction& step : sketch.instructions) {
    *std::shift_left(step.strides + axis, std::end(step.strides), 1) = 0;
  }
  return true;
}

}  // namespace

bool have_common_domain(const NodeList& roots) { return common_domain(roots).has_value(); }

LoopOutcome sketch_loop(const NodeList& roots, const LoopRules& rules) {
  std::optional<Domain> domain = common_domain(roots);
  if (!domain) return {};
  while (true) {
    try {
      return {Builder(roots, rules, *domain).build()};
    } catch (const Abandon& reason) {
      if (!reason.cut || domain->dims.size() == TENON_MAX_LOOP_RANK) return {{}, reason.obstacle};
      split(*domain, *reason.cut);
    }
  }
}

std::unique_ptr<LoopBody> finish_loop(LoopSketch sketch) {
  for (size_t axis = 0; axis + 1 < sketch.domain.dims.size();) {
    if (!join_axes(sketch, axis)) ++axis;
  }
  if (sketch.domain.dims.empty()) sketch.domain = {{1}, {false}};

  auto body = std::make_unique<LoopBody>();
  body->instructions = std::move(sketch.instructions);
  for (const tenon_instruction& step : body->instructions) body->pointers.push_back(&step);
  tenon_loop& view = body->view = sized<tenon_loop>();
  view.rank = static_cast<int32_t>(sketch.domain.dims.size());
  for (int32_t axis = 0; axis < view.rank; ++axis) {
    view.dims[axis] = sketch.domain.dims[axis];
    if (sketch.domain.reduced[axis]) view.reduced_axes |= 1U << axis;
  }
  view.instructions = body->pointers.data();
  view.instruction_count = body->pointers.size();
  return body;
}

}  // namespace tenon
