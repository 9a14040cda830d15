// How both backends bound a score that was formed from narrow products.
//
// Rows are centred and divided by a unit. Each is kept as its length n and its direction, rounded
// to 16 bits. Row j's score for query i is n_j^2 / 2 - n_i n_j cos, which orders the rows as their
// distances do; for the inner product the first term is left out. Rounding moved the directions by
// r_i and r_j, which are measured, so by Cauchy and Schwarz the cosine is off by about r_i + r_j.
//
// For example, take n_i = 10, n_j = 3, a rounded cosine of 0.5, and r_i = r_j = 0.0002. The score
// is 4.5 - 15 = -10.5, give or take 0.012. A row whose lower bound is above the k-th least upper
// bound cannot be among the k nearest. The rest are measured from the user's own digits.
#pragma once

#include <cmath>

#ifdef __CUDACC__
#define TENON_ANYWHERE __host__ __device__
#else
#define TENON_ANYWHERE
#endif

namespace tenon::bounds {

// Covers every rounding in F32, and five low bits of a score that are given to its column.
constexpr float kSlack = 0x1p-16F;
// Covers what underflows.
constexpr float kTiny = 0x1p-60F;
// A row of this length or more keeps no direction, since its square might overflow.
constexpr float kFar = 0x1p50F;
// No bound holds for a longer query.
constexpr float kFarQuery = 0x1p48F;
// Beyond every score, and still finite.
constexpr float kNever = 3e38F;

// The rows that give a centre and a unit, and the most that the squared distance of one may exceed
// the usual by.
constexpr int kCentringRows = 1024;
constexpr double kCentringReach = 16;

TENON_ANYWHERE inline double unit_of(double usual_square) {
  return usual_square > 0 ? ::sqrt(usual_square) : 1;
}

struct alignas(8) Terms {
  float length;
  float offset;
};

// What a shorter row adds to a score is below kTiny.
TENON_ANYWHERE inline bool has_direction(double length) {
  return length > 0x1p-112 && length < kFar;
}

TENON_ANYWHERE inline Terms terms_of(double length, bool is_inner_product) {
  if (length >= kFar) return {kFar, is_inner_product ? -kNever : kFar * kFar / 8};
  return {static_cast<float>(length),
          is_inner_product ? 0 : static_cast<float>(length * length * (0.5 - kSlack / 2))};
}

// Per unit of a row's length. `others` is the base's largest r, plus the error of a product's sum.
TENON_ANYWHERE inline float error_of(float query_length, float own, float others) {
  return query_length * (own + others * (1 + own) + kSlack) * 1.001F;
}

// `scale` takes the product to n_i cos.
TENON_ANYWHERE inline float lower(float product, float scale, float error, Terms row) {
  return row.offset - row.length * (product * scale + error);
}

TENON_ANYWHERE inline float upper(float lower, float error, Terms row) {
  if (row.length >= kFar) return kNever;
  return lower + (2 * row.length * error + 4 * kSlack * row.offset + kTiny);
}

// Searches compare keys: a squared distance, that of two directions, or a product negated.
TENON_ANYWHERE inline double cosine_distance(double key) {
  // Equal directions can differ by a rounding of float64.
  return key < 1e-30 ? 0 : key / 2;
}

}  // namespace tenon::bounds
