// Holding out private rows for testing.
#pragma once

#include "data/dataset.hpp"

namespace tenon::privacy {

// Each row goes by a hash of the seed, its values and how many identical rows came before it. So
// one more row moves no other, and either split may be left empty. Units go whole, by a hash of the
// seed and their id.
std::vector<bool> hold_out_by_hash(const Split& all, double share, int64_t seed);

inline HoldOut hold_out_for(const recipe::DataSettings& settings) {
  return settings.is_private ? hold_out_by_hash : hold_out_by_position;
}

}  // namespace tenon::privacy
