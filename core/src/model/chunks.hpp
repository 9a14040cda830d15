// How many rows to evaluate at once.
#pragma once

#include "tenon/base.hpp"

namespace tenon::model {

// The most that are worth it on the device with these facts.
inline int64_t best_chunk(AttrsView device, int64_t widest_sample) {
  constexpr int64_t kMostRows = 10000;
  constexpr int64_t kMostBytes = int64_t{256} << 20;
  // Below this, products are too short to make up for reading the weights.
  constexpr int64_t kFewestCachedRows = 32;
  const int64_t sample_bytes = widest_sample * element_bytes(TENON_F32);
  int64_t rows = std::clamp<int64_t>(kMostBytes / sample_bytes, 1, kMostRows);
  if (device.has("cache_bytes")) {
    // A layer's input and output should both stay in the cache.
    const int64_t cached = device.integer("cache_bytes") / (2 * sample_bytes);
    rows = std::min(rows, std::max(cached, kFewestCachedRows));
  }
  return rows;
}

inline int64_t count_chunks(int64_t rows, int64_t chunk) {
  return (std::max<int64_t>(rows, 1) + chunk - 1) / chunk;
}

// At most `limit` rows, which divide `rows` evenly. It is `preferred`, if that is given and wastes
// little: passes with one chunk size share most of their kernels.
inline int64_t even_chunk(int64_t rows, int64_t limit, int64_t preferred = 0) {
  const int64_t even = count_chunks(rows, count_chunks(rows, limit));
  return preferred <= even + even / 4 && preferred >= (even + 1) / 2 ? preferred : even;
}

}  // namespace tenon::model
