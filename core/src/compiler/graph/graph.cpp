#include "compiler/graph/graph.hpp"

#include <queue>

#include "registry/context.hpp"
#include "tenon/session.h"

namespace tenon {
namespace {

// Keeps byte counts, and sums of a few of them, far from overflowing.
constexpr int64_t kMaxElements = int64_t{1} << 48;

template <class Range>
void append_bytes(std::string& key, const Range& range) {
  const size_t bytes = range.size() * sizeof(typename Range::value_type);
  key += std::to_string(bytes) + ':';
  if (bytes > 0) key.append(reinterpret_cast<const char*>(range.data()), bytes);
}

void append_bytes(std::string& key, const std::vector<std::string>& texts) {
  key += std::to_string(texts.size()) + ':';
  for (const std::string& one : texts) append_bytes(key, one);
}

std::string signature(std::string_view op, const ValueList& inputs, const tenon_attrs& attrs) {
  std::string key;
  append_bytes(key, op);
  append_bytes(key, inputs);
  for (const auto& [name, entry] : attrs.entries) {
    append_bytes(key, name);
    key += static_cast<char>(entry.index());
    std::visit([&](const auto& values) { append_bytes(key, values); }, entry);
  }
  return key;
}

void check_type(const tenon_type& type) {
  require(type.dtype >= TENON_F32 && type.dtype <= TENON_U8, "unknown dtype ", type.dtype);
  require(type.rank >= 0 && type.rank <= TENON_MAX_RANK, "a tensor has at most ", TENON_MAX_RANK,
          " axes, not ", type.rank);
  const Shape shape = shape_of(type);
  int64_t elements = 1;
  for (const int64_t dim : shape) {
    require(dim >= 1, "the shape ", shape, " is empty");
    require(dim <= kMaxElements / elements, "the shape ", shape, " is too large");
    elements *= dim;
  }
}

// A plugin's op that declares no options may take any attribute.
void check_attributes(const Offering<tenon_op>& op, const tenon_attrs& attrs) {
  if (op.options.empty() && !op.name.starts_with("tenon.")) return;
  for (const auto& [name, entry] : attrs.entries) {
    if (std::ranges::find(op.options, name, &OptionSpec::name) != op.options.end()) continue;
    std::string valid;
    for (const OptionSpec& option : op.options) valid += (valid.empty() ? "" : ", ") + option.name;
    fail(TENON_ERROR_INPUT, op.name, ": unknown attribute '", name, "'; it takes ",
         valid.empty() ? "none" : valid);
  }
}

}  // namespace

bool same_type(const tenon_type& a, const tenon_type& b) {
  return a.dtype == b.dtype && std::equal(a.dims, a.dims + a.rank, b.dims, b.dims + b.rank);
}

std::string type_name(const tenon_type& type) {
  return text(dtype_name(type.dtype), " ", shape_of(type));
}

ValueList decompose(const tenon_node& node) {
  ValueList results(node.outputs.size());
  call_plugin(node.op.c_str(), [&] {
    return node.definition->table.decompose(node.definition->self.get(), &node, results.data());
  });
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] == nullptr || results[i]->node->graph != node.graph ||
        results[i]->node == &node || !same_type(results[i]->type, node.outputs[i]->type)) {
      fail(TENON_ERROR_FAILED, "the decomposition of ", node.op, " must give a new value of type ",
           type_name(node.outputs[i]->type), " for result ", i);
    }
  }
  return results;
}

NodeList producers(const ValueList& values) {
  NodeList nodes;
  nodes.reserve(values.size());
  for (const tenon_value* value : values) nodes.push_back(value->node);
  return nodes;
}

NodeList ancestors(const NodeList& nodes, const std::function<bool(const tenon_node*)>& skip) {
  // The latest comes first, so all of a node's readers have queued it before its turn.
  std::priority_queue<std::pair<size_t, tenon_node*>> pending;
  for (tenon_node* node : nodes) pending.emplace(node->id, node);
  NodeList found;
  for (const tenon_node* last = nullptr; !pending.empty();) {
    tenon_node* node = pending.top().second;
    pending.pop();
    if (std::exchange(last, node) == node || (skip && skip(node))) continue;
    found.push_back(node);
    for (const tenon_value* input : node->inputs) pending.emplace(input->node->id, input->node);
  }
  std::ranges::reverse(found);
  return found;
}

void lend_graphs(tenon_host& table) {
  table.emit = [](tenon_graph* graph, const char* op, tenon_value* const* inputs, size_t count,
                  const tenon_attrs* attrs, tenon_node** node) {
    return guard([&] {
      require(inputs != nullptr || count == 0, "the inputs are null");
      non_null(node, "the result") =
          non_null(graph, "the graph")
              .emit(&non_null(op, "the op's name"), {inputs, inputs + count},
                    attrs == nullptr ? tenon_attrs{} : *attrs);
    });
  };
  table.node_graph = [](const tenon_node* node) { return node ? node->graph : nullptr; };
  table.node_op = [](const tenon_node* node) { return node ? node->op.c_str() : nullptr; };
  table.node_attrs = [](const tenon_node* node) { return node ? &node->attrs : nullptr; };
  table.node_input = [](const tenon_node* node, size_t index) {
    return node && index < node->inputs.size() ? node->inputs[index] : nullptr;
  };
  table.node_output = [](const tenon_node* node, size_t index) {
    return node && index < node->outputs.size() ? node->outputs[index].get() : nullptr;
  };
  table.node_add_output = [](tenon_node* node, const tenon_type* type) {
    return guard([&] { non_null(node, "the node").add_output(copy_sized(type, "the type")); });
  };
  table.value_graph = [](const tenon_value* value) { return value ? value->node->graph : nullptr; };
  table.value_type = [](const tenon_value* value) { return value ? &value->type : nullptr; };
  table.node_loop = [](const tenon_node* node) -> const tenon_loop* {
    return node && node->loop ? &node->loop->view : nullptr;
  };
  table.value_storage = [](const tenon_value* value) { return value ? value->storage : -1; };
}

}  // namespace tenon

tenon::ValueList tenon_node::results() const {
  tenon::ValueList values;
  values.reserve(outputs.size());
  for (const auto& value : outputs) values.push_back(value.get());
  return values;
}

tenon_value* tenon_node::add_output(const tenon_type& type) {
  tenon::check_type(type);
  return outputs.emplace_back(std::make_unique<tenon_value>(tenon_value{this, type})).get();
}

tenon_node* tenon_graph::add(std::string_view op, const tenon::ValueList& inputs) {
  auto& node = nodes.emplace_back(std::make_unique<tenon_node>());
  node->graph = this;
  node->id = nodes.size() - 1;
  node->origin = origin.value_or(node->id);
  node->backward = backward;
  node->op = op;
  node->inputs = inputs;
  return node.get();
}

tenon_node* tenon_graph::emit(std::string_view op, const tenon::ValueList& inputs,
                              const tenon_attrs& attrs) {
  const auto definition = registry->ops.find(op);
  tenon::require(definition != registry->ops.end(), "no plugin offers the op '", op, "'");
  for (const tenon_value* input : inputs) {
    tenon::require(input != nullptr && input->node->graph == this, op,
                   ": an input is null or belongs to another graph");
  }
  std::string key = tenon::signature(op, inputs, attrs);
  if (const auto known = by_signature.find(key); known != by_signature.end()) return known->second;

  tenon::check_attributes(definition->second, attrs);
  tenon_node* node = add(op, inputs);
  node->definition = &definition->second;
  node->attrs = attrs;
  const auto infer = [&] {
    return node->definition->table.infer(node->definition->self.get(), node);
  };
  const tenon_status status = tenon::guard([&] { tenon::call_plugin("it", infer); });
  if (status != TENON_OK) {
    node->op.clear();  // so that no pass takes a refused node for an assignment
    tenon::fail(status, op, ": ", tenon::host->last_error());
  }
  by_signature.emplace(std::move(key), node);
  return node;
}

tenon_status tenon_graph_create(tenon_context* context, tenon_graph** graph) {
  return tenon::guard([&] {
    auto created = std::make_unique<tenon_graph>();
    created->registry = &tenon::registry_of(&tenon::non_null(context, "the context"));
    tenon_graph*& result = tenon::non_null(graph, "the result");
    result = created.release();
  });
}

void tenon_graph_destroy(tenon_graph* graph) { delete graph; }
