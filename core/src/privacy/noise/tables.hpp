// The probabilities that the samplers compare random bits with, from integer arithmetic alone.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace tenon::privacy {

// The deviation of one draw from the table.
constexpr int64_t kTableDeviation = 126;

// What follows the key in the first input of tenon.secure_discrete: an alias table of the discrete
// Gaussian on -2047 to 2047, with each probability right to 2^-224.
std::span<const uint32_t> gaussian_table();

// A probability to 192 bits, the most significant first.
using Threshold = std::array<uint64_t, 3>;

// The failures before the first success of trials at this rate are a geometric number, whose binary
// digits are independent. With r = (1 - rate)^(2^j), digit j is 1 with probability r / (1 + r).
// Gives these, until they round to zero.
std::vector<Threshold> geometric_digits(double rate);

}  // namespace tenon::privacy
