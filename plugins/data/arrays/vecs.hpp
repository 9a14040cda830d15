// The .fvecs, .ivecs and .bvecs files of nearest-neighbour benchmarks, such as SIFT1M. Each row is
// its length as a little-endian int32, and then that many float32, int32 or uint8.
#pragma once

#include "tables/table.hpp"

namespace tenon::data {

bool is_named_as_vecs(const std::string& path);
std::unique_ptr<Table> open_vecs(const std::string& path);

}  // namespace tenon::data
