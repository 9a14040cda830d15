// Attention's arithmetic between its products, for a block of queries. Each array has a row for
// each key and a column for each query, so a query's sums stay in its own lane of a vector.
#pragma once

#include <cstdint>

namespace tenon::cpu {

// The most queries in a block, and the distance between an array's rows.
constexpr int64_t kQueryBlock = 64;

struct ScoreBlock {
  int64_t keys;
  int64_t queries;
  int64_t last_seen;  // column i sees the keys up to last_seen + i
  float scale;
  const float* dropout;  // each probability's factor, or null
};

// The factors of dropout. Key j of column i has the counter first + i * stride + j.
struct DropoutStream {
  uint64_t key;
  int64_t first;
  int64_t stride;
  double keep;
};
void draw_dropout(const ScoreBlock& block, const DropoutStream& stream, float* factors);

// Turns products of keys and queries into probabilities, after dropout.
void softmax_columns(const ScoreBlock& block, float* products, float* log_sum_exp);

// Does the same from a known log-sum-exp, and turns the probabilities' gradients into the
// products'. `means` has each column's inner product of the result and its gradient.
void softmax_gradient_columns(const ScoreBlock& block, const float* log_sum_exp, const float* means,
                              float* products, float* gradients);

float inner_product(const float* a, const float* b, int64_t count);

}  // namespace tenon::cpu
