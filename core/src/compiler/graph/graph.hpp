// The host's side of graphs, nodes and values.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/attrs.hpp"
#include "registry/registry.hpp"
#include "tenon/graph.hpp"

namespace tenon {

constexpr int kMaxDecompositionDepth = 32;

struct Primitive;

// The body of a "tenon.loop" node. `view` points into the rest.
struct LoopBody {
  std::vector<tenon_instruction> instructions;
  std::vector<const tenon_instruction*> pointers;
  tenon_loop view{};
};

using ValueList = std::vector<tenon_value*>;
using NodeList = std::vector<tenon_node*>;

// The nodes that one layer, or one other part of a step, emitted.
struct Section {
  size_t first_node;
  size_t end_node;
  std::string name;
  std::string type;
};

}  // namespace tenon

struct tenon_value {
  tenon_node* node = nullptr;
  tenon_type type{};
  int64_t storage = -1;  // set once the graph is compiled

  int64_t elements() const {
    int64_t count = 1;
    for (int32_t axis = 0; axis < type.rank; ++axis) count *= type.dims[axis];
    return count;
  }
};

struct tenon_node {
  tenon_graph* graph = nullptr;
  size_t id = 0;  // greater than those of the nodes it reads
  // The id, in the graph as it was built, of the node whose gradient or lowering this is a part of;
  // else its own.
  size_t origin = 0;
  bool backward = false;  // it is a part of that node's gradient
  std::string op;
  const tenon::Offering<tenon_op>* definition = nullptr;  // null for a node that a pass added
  tenon::ValueList inputs;
  std::vector<std::unique_ptr<tenon_value>> outputs;
  tenon_attrs attrs;
  std::unique_ptr<tenon::LoopBody> loop;
  mutable std::atomic<const tenon::Primitive*> primitive{};  // once `primitive_of` has looked it up

  tenon_value* output() const { return outputs.front().get(); }
  tenon::ValueList results() const;
  tenon::AttrsView read_attrs() const { return &attrs; }
  tenon_value* add_output(const tenon_type& type);
};

struct tenon_graph {
  const tenon::Registry* registry = nullptr;
  std::vector<std::unique_ptr<tenon_node>> nodes;
  std::unordered_map<std::string, tenon_node*> by_signature;
  std::optional<size_t> origin;
  bool backward = false;
  std::vector<tenon::Section> sections;  // each before those around it

  // While it lives, new nodes have the origin of `source`.
  class Deriving {
   public:
    Deriving(tenon_graph& graph, const tenon_node& source, bool backward = false)
        : graph_(graph),
          outer_(std::exchange(graph.origin, source.origin),
                 std::exchange(graph.backward, backward || source.backward)) {}
    Deriving(const Deriving&) = delete;
    Deriving& operator=(const Deriving&) = delete;
    ~Deriving() { std::tie(graph_.origin, graph_.backward) = outer_; }

   private:
    tenon_graph& graph_;
    std::pair<std::optional<size_t>, bool> outer_;
  };

  // Checks the node with its op's shape rule, or finds that it is there already.
  tenon_node* emit(std::string_view op, const tenon::ValueList& inputs, const tenon_attrs& attrs);
  // For passes: adds a node as it is, with no outputs yet.
  tenon_node* add(std::string_view op, const tenon::ValueList& inputs);
};

namespace tenon {

// Emits the node's decomposition into its graph, and gives the values that equal its outputs.
ValueList decompose(const tenon_node& node);

// These nodes and all that they depend on, each after what it reads. The search does not enter
// nodes for which `skip` holds.
NodeList ancestors(const NodeList& nodes,
                   const std::function<bool(const tenon_node*)>& skip = nullptr);

NodeList producers(const ValueList& values);

bool same_type(const tenon_type& a, const tenon_type& b);
std::string type_name(const tenon_type& type);

void lend_graphs(tenon_host& table);

}  // namespace tenon
