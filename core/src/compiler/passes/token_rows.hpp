// Tensors seen as one row for each token of a batch, and which of them are zero on its padding.
#pragma once

#include <unordered_map>

#include "compiler/graph/graph.hpp"

namespace tenon {

// With N samples of T tokens, a tensor of N * T * C elements has rows of C, whatever its shape.
class TokenRows {
 public:
  // Those of the first attention among the nodes; none if there is no such node.
  static std::optional<TokenRows> of(const NodeList& nodes);

  tenon_value* lengths() const { return lengths_; }
  int64_t samples() const { return lengths_->elements(); }
  int64_t tokens() const { return tokens_; }
  int64_t count() const { return samples() * tokens_; }

  // Whether each row of the result reads only the same row of this input.
  bool keeps_rows(const tenon_node& node, size_t input) const;
  // Whether the result is the same whatever this input holds on the padding.
  bool ignores_padding(const tenon_node& node, size_t input) const;

  // Whether its padding is zero, taking zero times anything to be zero.
  bool is_zero(const tenon_value* value) const { return zeros_.contains(value); }
  // Whether it is so even if other values are not finite.
  bool is_cleared(const tenon_value* value) const { return is_zero(value) && zeros_.at(value); }

  // The value [N] of which this one repeats each element for a whole sample; else null.
  tenon_value* per_sample(tenon_value* value) const;

 private:
  TokenRows(tenon_value* lengths, int64_t tokens) : lengths_(lengths), tokens_(tokens) {}

  bool is_own_attention(const tenon_node& node) const;
  bool is_length_mask(const tenon_node& node) const;
  // Empty if its results are not zero on the padding, and else whether they are cleared.
  std::optional<bool> zeros_of(const tenon_node& node) const;

  tenon_value* lengths_;
  int64_t tokens_;
  std::unordered_map<const tenon_value*, bool> zeros_;
};

// Whether it is a zero constant, however spread.
bool is_constant_zero(tenon_value* value);

}  // namespace tenon
