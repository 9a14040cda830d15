// The random ops, bit for bit as docs/ops.md defines them.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>

inline uint64_t hash_pair(uint64_t a, uint64_t b) {
  constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;
  const auto mix = [](uint64_t z) {
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  };
  return mix(mix(a + kGolden) + (b + 1) * kGolden);
}

// A 64-bit word of ChaCha20's stream for a key of 32 bytes.
inline uint64_t secure_word(const void* key, uint64_t nonce, uint64_t word) {
  std::array<uint32_t, 16> start{0x61707865, 0x3320646E, 0x79622D32, 0x6B206574};
  const std::array<uint64_t, 2> place{word / 8, nonce};
  std::memcpy(&start[4], key, 32);
  std::memcpy(&start[12], place.data(), sizeof(place));
  std::array<uint32_t, 16> x = start;
  const auto stir = [&](int a, int b, int d, int bits) {
    x[a] += x[b];
    x[d] = std::rotl(x[d] ^ x[a], bits);
  };
  for (int round = 0; round < 20; ++round) {
    const int slant = round % 2;  // columns, then diagonals
    for (int a = 0; a < 4; ++a) {
      const int b = 4 + (a + slant) % 4;
      const int c = 8 + (a + 2 * slant) % 4;
      const int d = 12 + (a + 3 * slant) % 4;
      stir(a, b, d, 16);
      stir(c, d, b, 12);
      stir(a, b, d, 8);
      stir(c, d, b, 7);
    }
  }
  const size_t low = 2 * (word % 8);
  return uint64_t{x[low + 1] + start[low + 1]} << 32 | (x[low] + start[low]);
}

inline double secure_gaussian(const void* key, uint64_t nonce, uint64_t element) {
  const uint64_t word = secure_word(key, nonce, element / 2);
  const double radius = std::sqrt(-2 * std::log((static_cast<double>(word >> 24) + 0.5) * 0x1p-40));
  const double angle = std::numbers::pi * (static_cast<double>(word & 0xFFFFFF) + 0.5) * 0x1p-23;
  return radius * (element % 2 == 0 ? std::cos(angle) : std::sin(angle));
}
