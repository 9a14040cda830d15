#include "privacy/noise/noise.hpp"

#include <cmath>

#include "privacy/noise/tables.hpp"
#include "tenon/backend.h"

namespace tenon::privacy {
namespace {

int64_t table_draw(RandomStream& random) {
  constexpr uint32_t kColumns = TENON_DISCRETE_COLUMNS;
  const std::span table = gaussian_table();
  const uint32_t bits = random.word();
  const uint32_t column = bits % kColumns;
  uint32_t uniform = bits / kColumns;
  uint32_t threshold = table[column] / kColumns;
  for (uint32_t i = 0; i < TENON_DISCRETE_TIE_WORDS && uniform == threshold; ++i) {
    uniform = random.word();
    threshold = table[kColumns + column * TENON_DISCRETE_TIE_WORDS + i];
  }
  return int64_t{uniform < threshold ? column : table[column] % kColumns} - kColumns / 2;
}

int64_t narrow_gaussian(RandomStream& random) {
  int64_t total = 0;
  for (int i = 0; i < TENON_DISCRETE_DRAWS; ++i) {
    total = total * TENON_DISCRETE_RADIX + table_draw(random);
  }
  return total;
}

// True with probability exp(-x), for x = numerator / denominator from 0 to 1. The first of the
// trials at x, x / 2, x / 3 and so on to fail has an odd number with that probability.
bool passes_exponential(uint64_t numerator, uint64_t denominator, RandomStream& random) {
  uint64_t trial = 1;
  while (random.below(denominator) < numerator && random.below(trial) == 0) ++trial;
  return trial % 2 == 1;
}

}  // namespace

double with_gaussian_noise(int64_t value, double deviation, RandomStream& random) {
  const double cells = std::floor(std::min(kWideDeviation / deviation, 0x1p62));
  if (cells < 1) return NAN;
  const int64_t high = narrow_gaussian(random) * kWideFactor;
  const __int128_t noisy =
      __int128_t{value} * static_cast<int64_t>(cells) + high + narrow_gaussian(random);
  return static_cast<double>(noisy) / cells;
}

int64_t discrete_laplace(int64_t scale, RandomStream& random) {
  while (true) {
    const uint64_t remainder = random.below(scale);
    if (!passes_exponential(remainder, scale, random)) continue;
    auto size = static_cast<int64_t>(remainder);
    while (passes_exponential(1, 1, random)) size += scale;
    // Zero must not count twice.
    if (random.below(2) == 0) return size;
    if (size != 0) return -size;
  }
}

}  // namespace tenon::privacy
