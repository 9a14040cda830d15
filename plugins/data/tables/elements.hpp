// Numbers as files store them, in either byte order and at any alignment.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tenon::data {

static_assert(std::endian::native == std::endian::little);

struct Half {
  uint16_t bits;

  explicit operator double() const {
    const uint32_t size = bits & 0x7FFFU;
    // In a float's place, the bits lack only the difference of the exponents' biases.
    const double finite = static_cast<double>(std::bit_cast<float>(size << 13)) * 0x1p112;
    const double special = size == 0x7C00 ? INFINITY : NAN;
    return std::copysign(size < 0x7C00 ? finite : special, bits == size ? 1.0 : -1.0);
  }
};

struct Bfloat {
  uint16_t bits;

  explicit operator double() const {
    return static_cast<double>(std::bit_cast<float>(uint32_t{bits} << 16));
  }
};

// NumPy has no name for it.
constexpr std::string_view kBfloatType = "g2";

template <class Number, bool kBigEndian = false>
struct Element {
  using Stored = Number;
  static constexpr bool kIsSwapped = kBigEndian;

  static Stored at(const char* elements, int64_t index) {
    std::array<char, sizeof(Stored)> bytes;
    std::memcpy(bytes.data(), elements + index * sizeof(Stored), sizeof(Stored));
    if constexpr (kBigEndian) std::ranges::reverse(bytes);
    return std::bit_cast<Stored>(bytes);
  }
};

// Calls `use` with the Element for one of NumPy's types, such as "f4". Any other gives {}.
template <class Use>
auto with_element(std::string_view type, bool big_endian, const Use& use) {
  const auto ordered = [&]<class Stored>(Stored) {
    return big_endian ? use(Element<Stored, true>()) : use(Element<Stored>());
  };
  if (type == "u1" || type == "b1") return use(Element<uint8_t>());
  if (type == "i1") return use(Element<int8_t>());
  if (type == "f2") return ordered(Half());
  if (type == kBfloatType) return use(Element<Bfloat>());
  if (type == "f4") return ordered(float());
  if (type == "f8") return ordered(double());
  if (type == "i2") return ordered(int16_t());
  if (type == "u2") return ordered(uint16_t());
  if (type == "i4") return ordered(int32_t());
  if (type == "u4") return ordered(uint32_t());
  if (type == "i8") return ordered(int64_t());
  if (type == "u8") return ordered(uint64_t());
  return decltype(use(Element<uint8_t>()))();
}

}  // namespace tenon::data
