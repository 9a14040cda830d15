#include "compiler/passes/padding.hpp"

#include <numeric>
#include <ranges>
#include <unordered_set>

#include "compiler/passes/primitives.hpp"
#include "compiler/passes/token_rows.hpp"

namespace tenon {
namespace {

constexpr const char* kRealRows = "tenon.real_rows";
constexpr int64_t kSmallestGroup = 8;
constexpr int64_t kLargestGroup = 16;

bool has_opcode(const tenon_value* value, tenon_opcode opcode) {
  return primitive_of(*value->node).opcode == opcode;
}

// Back through casts between reals, and through what only orders the kernels.
tenon_value* origin_of(tenon_value* value) {
  value = without_reshapes(value);
  const ValueList& inputs = value->node->inputs;
  const bool passes = (has_opcode(value, TENON_LOOP_CAST) && is_real(inputs[0]->type.dtype)) ||
                      (has_opcode(value, TENON_LOOP_SELECT) && inputs[1] == inputs[2]);
  return passes ? origin_of(inputs.back()) : value;
}

// The bf16 value that this one only widens; else null.
tenon_value* narrow_source(tenon_value* value) {
  value = without_reshapes(value);
  if (value->type.dtype == TENON_BF16) return value;
  return has_opcode(value, TENON_LOOP_CAST) ? narrow_source(value->node->inputs[0]) : nullptr;
}

class Skipper {
 public:
  Skipper(Lowered& program, TokenRows rows, std::function<bool(const tenon_node&)> supports)
      : program_(program),
        rows_(std::move(rows)),
        group_(std::gcd(rows_.tokens(), kLargestGroup)),
        supports_(std::move(supports)) {}

  void run() && {
    if (group_ < kSmallestGroup) return;
    real_ = real_rows(nullptr);
    bool any = false;
    for (tenon_node* node : program_.nodes) any |= node->op == "tenon.matmul" && skip_zeros(*node);
    const auto could_skip = [&](tenon_node* node) {
      return node->op == "tenon.matmul" && !node->read_attrs().has("skips") &&
             rows_.keeps_rows(*node, 0) && takes(*node, "rows", node->inputs, real_->output());
    };
    if (!any && std::ranges::none_of(program_.nodes, could_skip)) return;
    for (tenon_node* node : program_.nodes | std::views::reverse) visit(*node);
    reorder();
  }

 private:
  tenon_value* add(const char* op, const ValueList& inputs, const tenon_type& type,
                   tenon_attrs attrs = {}) const {
    tenon_node* node = program_.graph->add(op, inputs);
    node->attrs = std::move(attrs);
    return node->add_output(type);
  }

  // For all samples, or for those whose weight is not zero.
  tenon_node* real_rows(tenon_value* weights) {
    tenon_node*& node = lists_[weights];
    if (node != nullptr) return node;
    const tenon_graph::Deriving deriving(*program_.graph,
                                         *(weights ? weights : rows_.lengths())->node);
    ValueList inputs{rows_.lengths()};
    if (weights != nullptr) inputs.push_back(weights);
    node = add(kRealRows, inputs, make_type(TENON_I32, {1 + rows_.count() / group_}),
               {{{"tokens", Shape{rows_.tokens()}}, {"group", Shape{group_}}}})
               ->node;
    node->add_output(make_type(TENON_I32, {rows_.count()}));
    return node;
  }

  // The product as it would be if it skipped padding, if the device can run that.
  tenon_node* takes(const tenon_node& product, const char* skips, const ValueList& operands,
                    tenon_value* real, const Shape& columns = {}) const {
    tenon_attrs attrs = product.attrs;
    attrs.entries["skips"] = std::string(skips);
    attrs.entries["group"] = Shape{group_};
    if (!columns.empty()) attrs.entries["columns"] = columns;
    tenon_node* node =
        add("tenon.matmul", {operands[0], operands[1], real}, product.output()->type, attrs)->node;
    return supports_(*node) ? node : nullptr;
  }

  static bool become(tenon_node& product, const tenon_node* skipping) {
    if (skipping == nullptr) return false;
    product.inputs = skipping->inputs;
    product.attrs = skipping->attrs;
    return true;
  }

  tenon_value* shaped(tenon_value* value, const Shape& shape) const {
    return add("tenon.reshape", {value}, make_type(value->type.dtype, shape));
  }

  // For a product that combines the tokens.
  bool skip_zeros(tenon_node& product) {
    const tenon_graph::Deriving deriving(*program_.graph, product);
    const Value a = product.inputs[0];
    const Value b = product.inputs[1];
    const bool turns_a = product.read_attrs().flag("transpose_a");
    const bool turns_b = product.read_attrs().flag("transpose_b");
    const int zeros = (rows_.is_zero(a.get()) ? 1 : 0) + (rows_.is_zero(b.get()) ? 1 : 0);
    if (zeros == 0 || turns_a == turns_b) return false;
    if (a.rank() == 2) return turns_a && a.dim(0) == rows_.count() && skip_depth(product);
    if (a.dim(0) != rows_.samples() || a.dim(1) != rows_.tokens() || b.dim(1) != a.dim(1)) {
      return false;
    }
    if (turns_b) return zeros == 2 && skip_square(product);
    return become(product, takes(product, "sample_depth", product.inputs, rows_.lengths()));
  }

  // Clipping clears both operands for the samples of weight zero. Skipping those needs no copy.
  bool skip_depth(tenon_node& product) {
    const auto weights_of = [&](const tenon_value* cleared) -> tenon_value* {
      const ValueList& inputs = cleared->node->inputs;
      const bool clears = has_opcode(cleared, TENON_LOOP_SELECT) && is_constant_zero(inputs[2]) &&
                          inputs[0]->type.dtype == TENON_F32;
      return clears ? rows_.per_sample(inputs[0]) : nullptr;
    };
    ValueList operands = product.inputs;
    tenon_value* weights = weights_of(origin_of(operands[0]));
    if (weights != weights_of(origin_of(operands[1]))) weights = nullptr;
    for (tenon_value*& operand : operands) {
      tenon_value* whole = weights ? narrow_source(origin_of(operand)->node->inputs[1]) : nullptr;
      if (whole != nullptr) operand = shaped(whole, shape_of(operand->type));
    }
    return become(product, takes(product, "depth", operands, real_rows(weights)->output()));
  }

  // A Gram matrix of some of a value's columns reads them in place.
  bool skip_square(tenon_node& product) {
    const tenon_node& slice = *origin_of(product.inputs[0])->node;
    tenon_value* whole = kind_of(slice) == Kind::kView ? narrow_source(slice.inputs[0]) : nullptr;
    if (whole != nullptr && product.inputs[0] == product.inputs[1]) {
      const Shape shape = shape_of(product.inputs[0]->type);
      const int64_t width = whole->elements() / rows_.count();
      if (shape_of(slice.output()->type) == shape && rows_.keeps_rows(slice, 0) &&
          slice.read_attrs().ints("strides")[2] == 1) {
        whole = shaped(whole, {shape[0], shape[1], width});
        const Shape columns{slice.read_attrs().integer("offset"), shape[2]};
        if (become(product,
                   takes(product, "sample_square", {whole, whole}, rows_.lengths(), columns))) {
          return true;
        }
      }
    }
    return become(product, takes(product, "sample_square", product.inputs, rows_.lengths()));
  }

  // Once its readers have been visited. An assignment has none.
  bool is_live(const tenon_node& node) const {
    const auto is_read = [&](const auto& output) { return read_.contains(output.get()); };
    return node.outputs.empty() || std::ranges::any_of(node.outputs, is_read);
  }

  // After all the node's readers.
  void visit(tenon_node& node) {
    if (!is_live(node)) return;
    const bool is_hollow = node.outputs.size() == 1 && kind_of(node) != Kind::kState &&
                           !whole_.contains(node.output()) &&
                           node.output()->elements() % rows_.count() == 0;
    if (is_hollow) program_.hollow.insert(node.output());
    const bool skips = node.read_attrs().has("skips");
    // From the last, since a select's condition decides whether its other inputs are ignored.
    for (size_t i = node.inputs.size(); i-- > 0;) {
      tenon_value*& input = node.inputs[i];
      mark_read(input);
      if ((skips && i < 2) || (is_hollow && rows_.keeps_rows(node, i)) ||
          rows_.ignores_padding(node, i)) {
        continue;
      }
      // A guard on what has to be in memory would be a copy.
      const Kind kind = kind_of(node);
      const bool is_stored =
          kind == Kind::kNative || kind == Kind::kAssign || kind == Kind::kGather;
      const bool passes_on = kind == Kind::kReshape;
      if (!rows_.is_zero(input) || ((is_stored || passes_on) && rows_.is_cleared(input))) {
        whole_.insert(input);
      } else {
        // It would have been stored, and clipping relies on all readers seeing that one rounding.
        if (is_stored && input->type.dtype == TENON_BF16) {
          program_.stored.push_back(without_reshapes(input));
        }
        input = guarded(input);
      }
    }
    if (is_hollow && !skips && node.op == "tenon.matmul" && rows_.keeps_rows(node, 0)) {
      become(node, takes(node, "rows", node.inputs, real_->output()));
    }
  }

  // Through the nodes that this pass has added, which are not visited.
  void mark_read(tenon_value* value) {
    if (!read_.insert(value).second || value->node->id < first_added_) return;
    for (tenon_value* input : value->node->inputs) {
      mark_read(input);
      if (value->node->op == kRealRows) whole_.insert(input);
    }
  }

  tenon_value* guarded(tenon_value* value) {
    tenon_value*& guard = guards_[value];
    if (guard != nullptr) return guard;
    const tenon_graph::Deriving deriving(*program_.graph, *value->node);
    const Shape shape = shape_of(value->type);
    const Shape rows{rows_.count(), value->elements() / rows_.count()};
    tenon_value* flags = add("tenon.view", {real_->outputs[1].get()}, make_type(TENON_I32, rows),
                             {{{"offset", Shape{0}}, {"strides", Shape{1, 0}}}});
    tenon_attrs zero;
    zero.entries["value"] =
        is_real(value->type.dtype) ? tenon_attrs::Entry(std::vector{0.0}) : Shape{0};
    return guard = add("tenon.select",
                       {shaped(flags, shape), value, add("tenon.constant", {}, value->type, zero)},
                       value->type);
  }

  // Each added node goes before its first reader. The list of all real rows comes as early as it
  // can, so that loops find it.
  void reorder() {
    NodeList nodes;
    std::unordered_set<const tenon_node*> placed;
    const std::function<void(tenon_node*)> place = [&](tenon_node* node) {
      if (!placed.insert(node).second) return;
      for (const tenon_value* input : node->inputs) place(input->node);
      nodes.push_back(node);
    };
    place(real_);
    for (tenon_node* node : program_.nodes) {
      if (is_live(*node)) place(node);
    }
    program_.nodes = std::move(nodes);
  }

  Lowered& program_;
  TokenRows rows_;
  int64_t group_;
  std::function<bool(const tenon_node&)> supports_;
  size_t first_added_ = program_.graph->nodes.size();
  tenon_node* real_ = nullptr;
  std::map<const tenon_value*, tenon_node*> lists_;  // by weights
  std::unordered_map<const tenon_value*, tenon_value*> guards_;
  std::unordered_set<const tenon_value*> read_;
  std::unordered_set<const tenon_value*> whole_;  // whose padding is read
};

// Of the axes before the first that is reduced.
int64_t leading_points(const tenon_loop& loop) {
  int64_t points = 1;
  for (int32_t axis = 0; axis < loop.rank && (loop.reduced_axes >> axis & 1U) == 0; ++axis) {
    points *= loop.dims[axis];
  }
  return points;
}

// Whether the loop is [samples, reduced tokens, ...], and a skipped row would only add zeros.
bool only_sums_guarded_rows(const tenon_node& node, const tenon_node& real) {
  const tenon_loop& loop = node.loop->view;
  const std::vector<tenon_instruction>& steps = node.loop->instructions;
  const int64_t tokens = real.read_attrs().integer("tokens");
  if (loop.reduced_axes != 0b10 || loop.dims[0] != real.inputs[0]->elements() ||
      loop.dims[1] != tokens) {
    return false;
  }
  const auto is_guard = [&](const tenon_instruction& step) {
    if (step.opcode != TENON_LOOP_SELECT) return false;
    const tenon_instruction& flag = steps[step.operands[0]];
    const tenon_instruction& other = steps[step.operands[2]];
    return flag.opcode == TENON_LOOP_LOAD && node.inputs[flag.buffer] == real.outputs[1].get() &&
           flag.strides[0] == tokens && flag.strides[1] == 1 &&
           other.opcode == TENON_LOOP_CONSTANT && other.real == 0 && other.integer == 0;
  };
  return std::ranges::all_of(steps, [&](const tenon_instruction& step) {
    if (step.opcode == TENON_LOOP_STORE) return step.strides[1] == 0;
    if (step.opcode == TENON_LOOP_REDUCE_SUM) return is_guard(steps[step.operands[0]]);
    return step.opcode != TENON_LOOP_REDUCE_MAX && step.opcode != TENON_LOOP_REDUCE_ARGMAX;
  });
}

}  // namespace

void skip_padding(Lowered& program, const tenon_device& device, tenon_precision precision) {
  if (!AttrsView(&device.facts).flag("skips_padding")) return;
  std::optional<TokenRows> rows = TokenRows::of(program.nodes);
  if (!rows || kind_of(*rows->lengths()->node) == Kind::kConstant) return;
  Skipper(program, std::move(*rows), [&](const tenon_node& node) {
    return plugin_kernel(device, node) == nullptr &&
           device.calls.supports(device.calls.self, &node, precision) != 0;
  }).run();
}

void skip_padding_in_loops(Lowered& program) {
  std::unordered_set<int64_t> hollow;
  for (const tenon_value* value : program.hollow) {
    if (kind_of(*value->node) != Kind::kReshape) hollow.insert(value->storage);
  }
  const auto is_hollow = [&](const auto& output) { return hollow.contains(output->storage); };
  const tenon_node* real = nullptr;
  for (tenon_node* node : program.nodes) {
    if (node->op == kRealRows && node->inputs.size() == 1) real = node;
    if (real == nullptr || !node->loop) continue;
    tenon_value* flags = real->outputs[1].get();
    const auto skip = [&](const char* skips, tenon_value* by) {
      node->inputs.push_back(by);
      node->attrs = real->attrs;
      node->attrs.entries["skips"] = std::string(skips);
    };
    if (leading_points(node->loop->view) % flags->elements() == 0 &&
        std::ranges::all_of(node->outputs, is_hollow)) {
      skip("rows", flags);
    } else if (only_sums_guarded_rows(*node, *real)) {
      skip("sample_depth", real->inputs[0]);
    }
  }
}

}  // namespace tenon
