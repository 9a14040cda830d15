// Writing messages in the wire format of Protocol Buffers.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace tenon {

// Each call appends one field, by its number. To repeat a field, call again.
class ProtoMessage {
 public:
  // int32, int64, bool and enumerations.
  ProtoMessage& integer(int field, int64_t value) {
    tag(field, kVarint);
    varint(static_cast<uint64_t>(value));
    return *this;
  }
  ProtoMessage& real32(int field, float value) { return fixed(field, kFixed32, value); }
  ProtoMessage& real64(int field, double value) { return fixed(field, kFixed64, value); }
  // Strings, bytes, and packed lists of fixed width.
  ProtoMessage& bytes(int field, std::string_view value) {
    tag(field, kDelimited);
    varint(value.size());
    encoded_ += value;
    return *this;
  }
  ProtoMessage& message(int field, const ProtoMessage& value) {
    return bytes(field, value.encoded_);
  }

  const std::string& encoded() const { return encoded_; }

 private:
  static_assert(std::endian::native == std::endian::little);
  enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

  void varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) encoded_ += static_cast<char>(value | 0x80);
    encoded_ += static_cast<char>(value);
  }
  void tag(int field, WireType type) { varint((static_cast<uint64_t>(field) << 3) | type); }

  template <class T>
  ProtoMessage& fixed(int field, WireType type, T value) {
    tag(field, type);
    encoded_.append(reinterpret_cast<const char*>(&value), sizeof(value));
    return *this;
  }

  std::string encoded_;
};

}  // namespace tenon
