// What the core says of the padding that a node may skip. docs/backends.md has the contract.
#pragma once

#include "codegen/part.hpp"

namespace tenon::cuda {

inline bool is_real_rows(Node node) { return node.op() == "tenon.real_rows"; }
Part real_rows_part(Node node, Arguments& arguments);

// Then its last input tells where the padding is.
inline bool skips_padding(Node node) { return node.attrs().has("skips"); }
inline bool skips(Node node, std::string_view what) {
  return skips_padding(node) && node.attrs().string("skips") == what;
}

// For a loop over each sample's tokens, how many of those the point `outer` has to visit.
std::string real_tokens(Node loop, Arguments& arguments);

// A statement that ends a loop's block if its outer points `first` to `last` are all padding.
std::string leave_if_padding(Node loop, const std::string& first, const std::string& last,
                             Arguments& arguments);

}  // namespace tenon::cuda
