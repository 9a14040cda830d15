#include "compiler/passes/recompute.hpp"

#include <numeric>

#include "compiler/passes/exchanges.hpp"
#include "compiler/passes/ordering.hpp"
#include "compiler/passes/primitives.hpp"

namespace tenon {
namespace {

// What it takes to choose the segments. The forward pass is the graph's first nodes, and all
// vectors are by node.
class Activations {
 public:
  Activations(const NodeList& nodes, size_t forward_count)
      : last_reader_(forward_count),
        bytes_(forward_count),
        saved_before_(forward_count + 1),
        crossing_(forward_count + 1) {
    std::vector<bool> is_saved(forward_count);
    for (const tenon_node* node : nodes) {
      for (const tenon_value* input : node->inputs) {
        if (node->id < forward_count) {
          last_reader_[input->node->id] = node->id;
        } else if (input->node->id < forward_count) {
          is_saved[input->node->id] = true;
        }
      }
    }
    for (size_t id = 0; id < forward_count; ++id) {
      bytes_[id] = own_bytes(*nodes[id]);
      saved_before_[id + 1] = saved_before_[id] + (is_saved[id] ? bytes_[id] : 0);
      if (last_reader_[id] <= id) continue;
      crossing_[id + 1] += bytes_[id];
      crossing_[last_reader_[id] + 1] -= bytes_[id];
    }
    std::partial_sum(crossing_.begin(), crossing_.end(), crossing_.begin());
  }

  // For each node, the first node of the next segment.
  std::vector<size_t> best_segments() const {
    constexpr int64_t kMostSegments = 1024;
    std::vector<size_t> best(bytes_.size(), bytes_.size());
    for (int64_t count = 2; count <= kMostSegments; count += (count + 3) / 4) {
      std::vector<size_t> ends = segments_within(saved_before_.back() / count);
      if (peak_bytes(ends) < peak_bytes(best)) best = std::move(ends);
    }
    return best;
  }

  bool is_checkpoint(size_t id, const std::vector<size_t>& ends) const {
    return last_reader_[id] >= ends[id];
  }

 private:
  // Weights and data are there anyway, and a broadcast is not stored. That the data has no say
  // also keeps a private job's plan from following its number of rows.
  static int64_t own_bytes(const tenon_node& node) {
    const tenon_node* source = &node;
    while (source->inputs.size() == 1 &&
           (kind_of(*source) == Kind::kReshape || source->op == "tenon.cast")) {
      source = source->inputs[0]->node;
    }
    if (source->inputs.empty() || source->op == "tenon.broadcast") return 0;
    int64_t bytes = 0;
    for (const auto& output : node.outputs) bytes += Value(output.get()).bytes();
    return bytes;
  }

  // Each ends where least crosses, once it has saved at least half of `budget`.
  std::vector<size_t> segments_within(int64_t budget) const {
    std::vector<size_t> ends;
    while (ends.size() < bytes_.size()) {
      const size_t first = ends.size();
      const auto saved = [&](size_t end) { return saved_before_[end] - saved_before_[first]; };
      size_t best = first + 1;
      for (size_t end = best; end <= bytes_.size() && saved(end) <= budget; ++end) {
        if (saved(best) < budget / 2 || crossing_[end] <= crossing_[best]) best = end;
      }
      ends.resize(best, best);
    }
    return ends;
  }

  // All checkpoints, and the largest segment's activations.
  int64_t peak_bytes(const std::vector<size_t>& ends) const {
    int64_t kept = 0;
    int64_t largest = 0;
    for (size_t id = 0; id < ends.size(); ++id) {
      if (is_checkpoint(id, ends)) kept += bytes_[id];
      largest = std::max(largest, saved_before_[ends[id]] - saved_before_[id]);
    }
    return kept + largest;
  }

  std::vector<size_t> last_reader_;  // in the forward pass
  std::vector<int64_t> bytes_;
  std::vector<int64_t> saved_before_;  // by all earlier nodes, for the backward pass
  std::vector<int64_t> crossing_;      // from earlier nodes to this one and later ones
};

class Recomputation {
 public:
  Recomputation(const NodeList& nodes, tenon_precision precision)
      : nodes_(nodes),
        forward_count_(std::ranges::find_if(nodes, is_backward) - nodes.begin()),
        activations_(nodes, forward_count_),
        ends_(activations_.best_segments()),
        precision_(precision) {}

  // Gives the new order.
  NodeList run() && {
    for (tenon_node* node : nodes_) {
      if (is_placed(node)) continue;
      if (node->id >= forward_count_) {
        for (tenon_value*& input : node->inputs) input = recomputed(input);
      }
      place(node);
      const bool is_product = (node->definition->table.flags & TENON_OP_TAKES_BF16) != 0;
      if (node->backward && is_product) latest_product_ = node->output();
    }
    return std::move(order_);
  }

 private:
  bool is_placed(const tenon_node* node) const {
    return node->id < placed_.size() && placed_[node->id];
  }

  void place(tenon_node* node) {
    placed_.resize(node->graph->nodes.size());
    placed_[node->id] = true;
    order_.push_back(node);
  }

  // Other ranks may not repeat an exchange.
  bool is_kept(const tenon_node& node) const {
    return node.id >= forward_count_ || node.inputs.empty() || is_scalar(node) ||
           is_exchange(node) || ends_[node.id] == forward_count_ ||
           activations_.is_checkpoint(node.id, ends_);
  }

  // An input of a copy. A checkpoint waits for `start`, which also keeps the copy from being taken
  // for the original. A weight does not, unless the copy widens it for kernels that need that.
  tenon_value* operand(const tenon_node& reader, tenon_value* input, Value start) const {
    if (const auto copy = copies_.find(input); copy != copies_.end()) return copy->second;
    const tenon_node* source = without_reshapes(input)->node;
    if (source->op == "tenon.cast") source = source->inputs[0]->node;
    const bool widens = reader.op == "tenon.cast" && input->type.dtype == TENON_BF16 &&
                        precision_ != TENON_PRECISION_BF16;
    return source->inputs.empty() && !widens ? input : after(input, start).get();
  }

  tenon_value* recomputed(tenon_value* value) {
    if (is_kept(*value->node)) return value;
    const Value start = starts_.try_emplace(ends_[value->node->id], latest_product_).first->second;
    if (!start) return value;
    const auto is_there = [&](const tenon_node* node) {
      return is_kept(*node) || copies_.contains(node->output());
    };
    for (const tenon_node* node : ancestors({value->node}, is_there)) {
      const tenon_graph::Deriving deriving(*node->graph, *node, true);
      ValueList inputs = node->inputs;
      for (tenon_value*& input : inputs) input = operand(*node, input, start);
      tenon_node* copy = node->graph->emit(node->op, inputs, node->attrs);
      const auto placed = [&](const tenon_node* part) { return is_placed(part); };
      for (tenon_node* part : ancestors({copy}, placed)) place(part);
      for (size_t i = 0; i < node->outputs.size(); ++i) {
        copies_[node->outputs[i].get()] = copy->outputs[i].get();
      }
    }
    return copies_.at(value);
  }

  const NodeList& nodes_;
  size_t forward_count_;
  Activations activations_;
  std::vector<size_t> ends_;
  tenon_precision precision_;
  Value latest_product_;            // of the backward pass so far; a kernel stores it anyway
  std::map<size_t, Value> starts_;  // what each segment waits for, by its end
  std::unordered_map<const tenon_value*, tenon_value*> copies_;
  std::vector<bool> placed_;
  NodeList order_;
};

}  // namespace

void recompute_activations(tenon_graph& graph, tenon_precision precision) {
  order_by_layer(graph);
  const NodeList nodes = live_nodes(graph);
  renumber(graph, Recomputation(nodes, precision).run());
}

}  // namespace tenon
