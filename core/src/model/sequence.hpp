// What travels with a padded sequence [N, T, ...] from layer to layer.
//
// Take the tokens [[7, 3, -1]], whose length is 2. A layer that puts a class token in front gives
// [N, 4, C] by one concat along the second axis, so the length becomes 3. A layer that changes T in
// a way that cannot be followed must state the lengths. If it does not, asking for them later
// fails.
#pragma once

#include "compiler/graph/graph.hpp"

namespace tenon::model {

struct Sequence {
  Value lengths{};        // I32 [N]; empty unless it came from tokens
  int64_t positions = 0;  // the T that those count in
  int64_t vocabulary = 0;
  std::string lost_by{};  // the title of a layer that changed T and did not say how

  static Sequence of_tokens(Value tokens, int64_t vocabulary);

  // That of `result`, which the layer `title` made from this one by the nodes from `first_node` on.
  Sequence followed(Value result, size_t first_node, const std::string& title) const;
  Value known_lengths() const;
};

}  // namespace tenon::model
