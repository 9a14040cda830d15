#include "inference/constants.hpp"

namespace tenon::inference {
namespace {

// A larger weight leaves the cache, and its product copies it in either order.
constexpr int64_t kMostTransposed = 1 << 18;
// More rows make up for transposing a weight into panels, which then are quicker to read.
constexpr int64_t kMostRows = 32;
// So narrow a weight is as good as a panel.
constexpr int64_t kMostUnits = 32;

bool reads_transposed(const tenon_node& reader, const tenon_value* weight) {
  return reader.op == "tenon.matmul" && reader.inputs[0] != weight &&
         reader.read_attrs().flag("transpose_b") &&
         (reader.output()->type.dims[0] <= kMostRows || weight->type.dims[0] <= kMostUnits);
}

}  // namespace

void Constants::transpose_weights(const SavedModel& saved, Graph graph) {
  std::unordered_map<const tenon_value*, NodeList> readers;
  for (const auto& node : graph.get()->nodes) {
    for (const tenon_value* input : node->inputs) readers[input].push_back(node.get());
  }
  for (const auto& node : graph.get()->nodes) {
    if (node->op != "tenon.state") continue;
    tenon_value* weight = node->output();
    const auto found = saved.weights.find(node->read_attrs().string("name"));
    if (found == saved.weights.end() || weight->type.rank != 2 ||
        weight->elements() > kMostTransposed)
      continue;
    const NodeList& products = readers[weight];
    const auto suits = [&](const tenon_node* reader) { return reads_transposed(*reader, weight); };
    if (products.empty() || !std::ranges::all_of(products, suits)) continue;

    const std::string name = "transposed/" + found->first;
    transposed_.try_emplace(name, Transposed{&found->second, weight->type.dims[0]});
    std::swap(weight->type.dims[0], weight->type.dims[1]);
    store(&node->attrs, {{"name", name}, {"shape", shape_of(weight->type)}});
    for (tenon_node* product : products) store(&product->attrs, {{"transpose_b", false}});
  }
}

bool Constants::add(const Trace& trace, const tenon_node& state) {
  const std::string name = state.read_attrs().string("name");
  if (const auto found = transposed_.find(name); found != transposed_.end()) {
    found->second.is_read = true;
    return true;
  }
  const std::vector<float>* contents = trace.contents(state);
  if (contents != nullptr) plain_[name] = contents;
  return contents != nullptr;
}

void Constants::write(const Session& session, std::set<std::string>& written) const {
  for (const auto& [name, contents] : plain_) {
    if (written.insert(name).second) session.write(name, *contents);
  }
  for (const auto& [name, weight] : transposed_) {
    if (!weight.is_read || !written.insert(name).second) continue;
    session.write(name, model::transposed(*weight.values, weight.rows));
  }
}

}  // namespace tenon::inference
