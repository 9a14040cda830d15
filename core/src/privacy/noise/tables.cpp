#include "privacy/noise/tables.hpp"

#include <boost/multiprecision/cpp_int.hpp>
#include <cmath>

#include "tenon/backend.h"

namespace tenon::privacy {
namespace {

// Reals from 0 to 1 are whole numbers of 2^-kPoint.
using Fixed = boost::multiprecision::uint1024_t;
constexpr int kPoint = 480;

Fixed power_of_two(int exponent) { return Fixed(1) << exponent; }

Fixed product(const Fixed& a, const Fixed& b) { return a * b >> kPoint; }

template <class Word>
Word bits_from(const Fixed& number, int lowest) {
  return static_cast<Word>(number >> lowest & std::numeric_limits<Word>::max());
}

// exp(-1 / divisor), by its series.
Fixed exp_of_reciprocal(int64_t divisor) {
  Fixed term = power_of_two(kPoint);
  Fixed sum = term;
  for (int64_t n = 1; term > 0; ++n) {
    term /= divisor * n;
    sum = n % 2 == 0 ? sum + term : sum - term;
  }
  return sum;
}

// By column, of which the middle one is the value 0 and the first has no mass. They add up to
// `total`.
std::vector<Fixed> gaussian_masses(const Fixed& total) {
  constexpr int kMiddle = TENON_DISCRETE_COLUMNS / 2;
  // With b = exp(-1 / (2 deviation^2)), k has the weight b^(k^2), and (k + 1)^2 = k^2 + 2 k + 1.
  const Fixed base = exp_of_reciprocal(2 * kTableDeviation * kTableDeviation);
  const Fixed square = product(base, base);
  std::vector<Fixed> weights{power_of_two(kPoint)};
  Fixed sum = weights[0];
  for (Fixed ratio = base; std::ssize(weights) < kMiddle; ratio = product(ratio, square)) {
    sum += 2 * weights.emplace_back(product(weights.back(), ratio));
  }
  const Fixed scale = (total << (kPoint + 32)) / sum;
  std::vector<Fixed> masses(TENON_DISCRETE_COLUMNS);
  masses[kMiddle] = total;
  for (int k = 1; k < kMiddle; ++k) {
    masses[kMiddle - k] = masses[kMiddle + k] = product(weights[k], scale) >> 32;
    masses[kMiddle] -= 2 * masses[kMiddle + k];
  }
  return masses;
}

// Walker's method: each column that has less than its share is filled from one that has more. The
// masses are integers, so those that are left at the end are exactly full.
std::vector<uint32_t> make_gaussian_table() {
  constexpr uint32_t kColumns = TENON_DISCRETE_COLUMNS;
  constexpr int kTieWords = TENON_DISCRETE_TIE_WORDS;
  const Fixed full = power_of_two(32 * (1 + kTieWords)) / kColumns;
  std::vector<Fixed> masses = gaussian_masses(full * kColumns);
  std::vector<uint32_t> table(TENON_DISCRETE_SIZE - TENON_DISCRETE_ENTRIES);
  std::vector<uint32_t> light;
  std::vector<uint32_t> heavy;
  for (uint32_t column = 0; column < kColumns; ++column) {
    table[column] = column;  // a full column is its own alias
    (masses[column] < full ? light : heavy).push_back(column);
  }
  while (!light.empty()) {
    const uint32_t column = light.back();
    const uint32_t alias = heavy.back();
    light.pop_back();
    table[column] = bits_from<uint32_t>(masses[column], 32 * kTieWords) * kColumns + alias;
    for (int i = 0; i < kTieWords; ++i) {
      table[kColumns + column * kTieWords + i] =
          bits_from<uint32_t>(masses[column], 32 * (kTieWords - 1 - i));
    }
    masses[alias] -= full - masses[column];
    if (masses[alias] >= full) continue;
    heavy.pop_back();
    light.push_back(alias);
  }
  return table;
}

}  // namespace

std::span<const uint32_t> gaussian_table() {
  static const std::vector<uint32_t> kTable = make_gaussian_table();
  return kTable;
}

std::vector<Threshold> geometric_digits(double rate) {
  int exponent = 0;
  const auto mantissa = static_cast<uint64_t>(std::ldexp(std::frexp(rate, &exponent), 53));
  const Fixed one = power_of_two(kPoint);
  std::vector<Threshold> thresholds;
  for (Fixed power = one - (Fixed(mantissa) << (kPoint + exponent - 53));;
       power = product(power, power)) {
    const Fixed chance = (power << 192) / (one + power);
    if (chance == 0 && !thresholds.empty()) return thresholds;
    thresholds.push_back({bits_from<uint64_t>(chance, 128), bits_from<uint64_t>(chance, 64),
                          bits_from<uint64_t>(chance, 0)});
  }
}

}  // namespace tenon::privacy
