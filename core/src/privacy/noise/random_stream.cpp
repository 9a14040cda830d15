#include "privacy/noise/random_stream.hpp"

#include <sodium.h>

namespace tenon::privacy {

RandomStream::~RandomStream() {
  sodium_memzero(key_.data(), key_.size());
  sodium_memzero(block_.data(), sizeof(block_));
}

uint32_t RandomStream::word() {
  if (words_ % block_.size() == 0) {
    constexpr std::array<unsigned char, crypto_stream_chacha20_NONCEBYTES> kNonce{};
    auto* bytes = reinterpret_cast<unsigned char*>(block_.data());
    block_ = {};
    crypto_stream_chacha20_xor_ic(bytes, bytes, sizeof(block_), kNonce.data(),
                                  words_ / block_.size(), key_.data());
  }
  return block_[words_++ % block_.size()];
}

uint64_t RandomStream::below(uint64_t limit) {
  while (true) {
    const uint64_t high = word();
    const uint64_t bits = high << 32 | word();
    // Without the first 2^64 mod `limit` values, the rest are whole multiples of it.
    if (bits >= (0 - limit) % limit) return bits % limit;
  }
}

}  // namespace tenon::privacy
