// Reading and writing one element of any type.
#pragma once

#include <bit>
#include <cmath>
#include <tenon/base.hpp>

// An F32 lives in `real`, and an I32 or I64 in `integer`. The other member is zero.
struct Element {
  float real = 0;
  int64_t integer = 0;
};

inline Element load(const void* memory, tenon_dtype dtype, int64_t at) {
  switch (dtype) {
    case TENON_F32:
      return {static_cast<const float*>(memory)[at]};
    case TENON_BF16:
      return {std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(memory)[at]} << 16)};
    case TENON_U8:
      return {0, static_cast<const uint8_t*>(memory)[at]};
    case TENON_I32:
      return {0, static_cast<const int32_t*>(memory)[at]};
    default:
      return {0, static_cast<const int64_t*>(memory)[at]};
  }
}

// To the nearest, and from a tie to the even one.
inline uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

inline void store(void* memory, tenon_dtype dtype, int64_t at, Element value) {
  switch (dtype) {
    case TENON_F32:
      static_cast<float*>(memory)[at] = value.real;
      break;
    case TENON_BF16:
      static_cast<uint16_t*>(memory)[at] = to_bf16(value.real);
      break;
    case TENON_U8:
      static_cast<uint8_t*>(memory)[at] = static_cast<uint8_t>(value.integer);
      break;
    case TENON_I32:
      static_cast<int32_t*>(memory)[at] = static_cast<int32_t>(value.integer);
      break;
    default:
      static_cast<int64_t*>(memory)[at] = value.integer;
  }
}
