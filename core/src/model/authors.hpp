// Which component emitted each node of a graph, for messages and plans.
#pragma once

#include "recipe/job.hpp"

namespace tenon::model {

// One call of a component.
struct Author {
  std::string title;
  const recipe::Use* use;
  Shape output{};  // of a layer
};

class Authors {
 public:
  // A component comes after those that it applied, which keep their nodes.
  Author& add(Author author, size_t first_node, size_t end_node) {
    by_node_.resize(std::max(by_node_.size(), end_node), kNobody);
    std::replace(by_node_.data() + first_node, by_node_.data() + end_node, kNobody, all_.size());
    return all_.emplace_back(std::move(author));
  }

  // The innermost one that emitted the node with this id; null if none did.
  const Author* of(size_t node) const {
    return node < by_node_.size() && by_node_[node] != kNobody ? &all_[by_node_[node]] : nullptr;
  }
  const std::vector<Author>& all() const { return all_; }

 private:
  static constexpr size_t kNobody = SIZE_MAX;

  std::vector<Author> all_;
  std::vector<size_t> by_node_;
};

}  // namespace tenon::model
