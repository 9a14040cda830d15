// The few sizes of chunk that cover any number of rows.
#pragma once

#include <cstdint>
#include <vector>

namespace tenon::inference {

// `count` rows from `first`, padded to `rows`.
struct Chunk {
  int64_t first;
  int64_t count;
  int64_t rows;
  int64_t length = 0;  // that its token sequences are cut to; 0 for whole samples
};

// Its rungs are `top` and the powers of two below that.
struct Ladder {
  int64_t top;
  // So many rows of padding cost less than one more run.
  int64_t free_rows;

  // The chunks in their order. Only the last may be padded.
  std::vector<int64_t> cover(int64_t rows) const;
};

}  // namespace tenon::inference
