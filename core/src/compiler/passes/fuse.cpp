#include "compiler/passes/fuse.hpp"

#include <ranges>

#include "compiler/passes/exchanges.hpp"
#include "compiler/passes/materialise.hpp"

namespace tenon {
namespace {

constexpr size_t kMaxInstructions = 320;
constexpr size_t kMaxBuffers = 48;
// That a loop is tried with. All earlier ones would take time in the square of a model's depth.
constexpr int64_t kMaxSiblings = 16;
// Below this, a second pass over a tensor finds it in cache.
constexpr int64_t kCachedElements = int64_t{1} << 20;

// A copy from state to state goes through a temporary, so that two states can be swapped.
void stage_state_copies(Lowered& program) {
  NodeList nodes;
  for (tenon_node* node : program.nodes) {
    if (kind_of(*node) == Kind::kAssign &&
        kind_of(*without_reshapes(node->inputs[0])->node) == Kind::kState) {
      const tenon_graph::Deriving deriving(*program.graph, *node);
      nodes.push_back(program.graph->add("tenon.cast", node->inputs));
      node->inputs[0] = nodes.back()->add_output(node->inputs[0]->type);
    }
    nodes.push_back(node);
  }
  program.nodes = std::move(nodes);
}

NodeList find_items(const NodeList& nodes, const ValueSet& in_memory) {
  NodeList items;
  std::ranges::copy_if(nodes, std::back_inserter(items), [&](const tenon_node* node) {
    const Kind kind = kind_of(*node);
    return kind == Kind::kAssign || (kind != Kind::kState && in_memory.contains(node->output()));
  });
  return items;
}

// What merging needs to know of a loop. Its instructions would fill the cache, and are made again.
struct LoopSummary {
  explicit LoopSummary(LoopSketch sketch)
      : points(sketch.domain.points()),
        outer_points(sketch.domain.outer_points()),
        slow(count_slow(sketch.instructions)),
        inputs(std::move(sketch.inputs)),
        roots(std::move(sketch.stored)) {}

  bool reduces() const { return outer_points != points; }

  int64_t points;
  int64_t outer_points;
  int64_t slow;
  ValueList inputs;
  NodeList roots;
};

// Of the loop that two would merge into. Neither's roots are inputs of that.
size_t count_buffers(const LoopSummary& first, const LoopSummary& second) {
  const auto makes = [](const LoopSummary& loop, const tenon_value* value) {
    return std::ranges::count(loop.roots, value->node) > 0;
  };
  size_t count = first.roots.size() + second.roots.size();
  for (const tenon_value* input : first.inputs) count += makes(second, input) ? 0 : 1;
  for (const tenon_value* input : second.inputs) {
    count += makes(first, input) || std::ranges::count(first.inputs, input) > 0 ? 0 : 1;
  }
  return count;
}

// An item is a node with a kernel, or a root: an assignment, or a primitive whose result is in
// memory. Each root starts as a loop of its own.
class Fusion {
 public:
  Fusion(Lowered& program, int64_t max_fused_reduction)
      : program_(program),
        in_memory_(choose_values_in_memory(program.nodes, program.stored)),
        max_fused_reduction_(max_fused_reduction),
        items_(find_items(program.nodes, in_memory_)),
        tasks_(items_.size()),
        loops_(items_.size()),
        item_of_(program.graph->nodes.size()),
        tried_(items_.size()) {
    for (size_t item = 0; item < items_.size(); ++item) {
      item_of_[items_[item]->id] = item;
      if (kind_of(*items_[item]) != Kind::kNative) {
        loops_[item].emplace(sketch_loop({items_[item]}, {in_memory_, 0}).sketch.value());
      } else {
        for (tenon_value* input : reads(item)) kernel_operands_.insert(input);
      }
    }
    add_edges();
    order_exchanges(items_, tasks_);
  }

  std::vector<Storage> run() && {
    while (merge_chains() || merge_siblings()) {
    }
    number_storages();
    ValueSet wanted;
    const std::vector<size_t> order = tasks_.order();
    for (const size_t task : order) {
      for (const tenon_value* input : reads(task)) wanted.insert(input);
    }
    program_.nodes.clear();
    for (const size_t task : order) {
      program_.nodes.push_back(loops_[task] ? add_loop(task, wanted) : items_[task]);
    }
    return std::move(storages_);
  }

 private:
  ValueList reads(size_t task) const {
    if (const auto& loop = loops_[task]) return loop->inputs;
    ValueList values = items_[task]->inputs;
    std::ranges::transform(values, values.begin(), without_reshapes);
    return values;
  }

  NodeList roots(const std::set<size_t>& tasks) const {
    std::vector<size_t> items;
    for (const size_t task : tasks)
      std::ranges::copy(tasks_.items(task), std::back_inserter(items));
    std::ranges::sort(items);
    NodeList nodes;
    nodes.reserve(items.size());
    for (const size_t item : items) nodes.push_back(items_[item]);
    return nodes;
  }

  void add_edges() {
    std::map<std::string, size_t> assigner;
    for (size_t item = 0; item < items_.size(); ++item) {
      if (kind_of(*items_[item]) != Kind::kAssign) continue;
      assigner[items_[item]->read_attrs().string("name")] = item;
    }
    for (size_t item = 0; item < items_.size(); ++item) {
      for (const tenon_value* input : reads(item)) {
        if (kind_of(*input->node) != Kind::kState) {
          tasks_.add_edge(item_of_[input->node->id], item);
        } else if (const auto later = assigner.find(input->node->read_attrs().string("name"));
                   later != assigner.end()) {
          tasks_.add_edge(item, later->second);
        }
      }
    }
  }

  bool is_large_and_hollow(const LoopSummary& loop) const {
    return loop.points >= kCachedElements && std::ranges::all_of(loop.roots, [&](auto* root) {
             return !root->outputs.empty() && program_.hollow.contains(root->output());
           });
  }

  bool try_merge(size_t first_item, size_t second_item) {
    const auto [first, second] =
        std::minmax({tasks_.task_of(first_item), tasks_.task_of(second_item)});
    if (first == second) return false;
    const auto& one = loops_[first];
    const auto& other = loops_[second];
    if (!one || !other) return false;
    // The other would keep it from skipping padding.
    if (is_large_and_hollow(*one) != is_large_and_hollow(*other) && one->points == other->points) {
      return false;
    }
    const size_t size = one->roots.size() + other->roots.size();
    if (std::exchange(tried_[second][first], size) == size) return false;
    const std::set<size_t> both{first, second};
    if (count_buffers(*one, *other) > kMaxBuffers) return false;
    const NodeList all = roots(both);
    if (!have_common_domain(all) || !tasks_.can_merge(both)) return false;

    std::optional<LoopSketch> sketch = sketch_loop(all, {in_memory_, max_fused_reduction_}).sketch;
    // Slow instructions of two loops can run side by side. In one loop they would run in turn.
    if (!sketch || sketch->instructions.size() > kMaxInstructions ||
        count_slow(sketch->instructions) > std::max<int64_t>({1, one->slow, other->slow})) {
      return false;
    }
    loops_[tasks_.merge(both)].emplace(std::move(*sketch));
    loops_[second].reset();
    return true;
  }

  // A small operand of a kernel should not wait for a reduction of it: on its own it can be the
  // epilogue of the kernel before, and the reduction can run beside the kernel after.
  bool would_delay_kernel(size_t producer, size_t consumer) const {
    const auto& first = loops_[producer];
    const auto& second = loops_[consumer];
    if (!first || !second || first->reduces() || !second->reduces()) return false;
    return first->points < kCachedElements &&
           std::ranges::any_of(
               first->roots,
               [&](const tenon_node* root) {
                 return !root->outputs.empty() && kernel_operands_.contains(root->output());
               });
  }

  // Merges loops with those that produce their inputs, the latest first.
  bool merge_chains() {
    bool changed = false;
    for (size_t item = 0; item < items_.size(); ++item) {
      if (tasks_.task_of(item) != item) continue;
      std::set<size_t, std::greater<>> sources;
      for (const tenon_value* input : reads(item)) {
        if (kind_of(*input->node) != Kind::kState) sources.insert(item_of_[input->node->id]);
      }
      for (const size_t source : sources) {
        if (would_delay_kernel(tasks_.task_of(source), tasks_.task_of(item))) continue;
        changed |= try_merge(source, item);
      }
    }
    return changed;
  }

  // Merges loops of one size and kind that each pass over the same input.
  bool merge_siblings() {
    bool changed = false;
    std::map<std::tuple<const tenon_value*, int64_t, int64_t>, std::vector<size_t>> readers;
    for (size_t item = 0; item < items_.size(); ++item) {
      const auto& loop = loops_[item];
      if (tasks_.task_of(item) != item || !loop) continue;
      const int64_t points = loop->points;
      const int64_t outer_points = loop->outer_points;
      for (const tenon_value* input : reads(item)) {
        if (input->elements() < outer_points) continue;
        auto& earlier = readers[{input, points, outer_points}];
        const auto merges = [&](size_t other) { return try_merge(other, item); };
        if (std::ranges::any_of(earlier | std::views::reverse | std::views::take(kMaxSiblings),
                                merges)) {
          changed = true;
        } else {
          earlier.push_back(item);
        }
      }
    }
    return changed;
  }

  int64_t add_storage(const tenon_type& type, const std::string& state) {
    const int64_t bytes = element_count(shape_of(type)) * element_bytes(type.dtype);
    storages_.push_back({static_cast<size_t>(bytes), state});
    return std::ssize(storages_) - 1;
  }

  void number_storages() {
    for (const auto& [name, type] : program_.states) state_storage_[name] = add_storage(type, name);
    for (const tenon_node* node : program_.nodes) {
      const Kind kind = kind_of(*node);
      for (const auto& output : node->outputs) {
        if (kind == Kind::kState) {
          output->storage = state_storage_.at(node->read_attrs().string("name"));
        } else if (kind == Kind::kReshape) {
          output->storage = node->inputs[0]->storage;
        } else if (in_memory_.contains(output.get())) {
          output->storage = add_storage(output->type, "");
        }
      }
    }
  }

  tenon_node* add_loop(size_t task, const ValueSet& wanted) {
    LoopSketch sketch =
        sketch_loop(roots({task}), {in_memory_, max_fused_reduction_, &wanted}).sketch.value();
    const tenon_graph::Deriving deriving(
        *program_.graph, sketch.stored.empty() ? *items_[task] : *sketch.stored.back());
    tenon_node* node = program_.graph->add("tenon.loop", sketch.inputs);
    for (const tenon_node* root : sketch.stored) {
      if (kind_of(*root) == Kind::kAssign) {
        const std::string name = root->read_attrs().string("name");
        node->add_output(program_.states.at(name))->storage = state_storage_.at(name);
      } else {
        node->add_output(root->output()->type)->storage = root->output()->storage;
      }
    }
    node->loop = finish_loop(std::move(sketch));
    return node;
  }

  Lowered& program_;
  ValueSet in_memory_;
  int64_t max_fused_reduction_;
  NodeList items_;
  TaskGraph tasks_;
  std::vector<std::optional<LoopSummary>> loops_;  // by task; none for a kernel
  std::vector<size_t> item_of_;                    // by node
  ValueSet kernel_operands_;
  // By task: those that it was tried with, and how many items the two had together then.
  std::vector<std::map<size_t, size_t>> tried_;
  std::vector<Storage> storages_;
  std::map<std::string, int64_t> state_storage_;
};

}  // namespace

std::vector<Storage> fuse(Lowered& program, int64_t max_fused_reduction) {
  stage_state_copies(program);
  return Fusion(program, max_fused_reduction).run();
}

}  // namespace tenon
