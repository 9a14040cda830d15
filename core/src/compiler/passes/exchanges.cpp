#include "compiler/passes/exchanges.hpp"

namespace tenon {

void order_exchanges(const NodeList& items, TaskGraph& tasks) {
  std::vector<size_t> exchanges;
  for (size_t item = 0; item < items.size(); ++item) {
    if (is_exchange(*items[item])) exchanges.push_back(item);
  }
  std::set<size_t> held;
  for (const size_t item : exchanges) {
    if (items[item]->read_attrs().flag("early")) {
      held.insert(tasks.successors(item).begin(), tasks.successors(item).end());
      continue;
    }
    for (const size_t reader : std::exchange(held, {})) {
      if (reader > item) tasks.add_edge(item, reader);
    }
  }
  for (size_t i = 1; i < exchanges.size(); ++i) tasks.add_edge(exchanges[i - 1], exchanges[i]);
}

}  // namespace tenon
