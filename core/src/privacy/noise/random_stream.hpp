// Secret random numbers on the host.
#pragma once

#include <array>
#include <cstdint>

namespace tenon::privacy {

using Key = std::array<unsigned char, 32>;

// ChaCha20's stream for a key that serves nothing else.
class RandomStream {
 public:
  explicit RandomStream(const Key& key) : key_(key) {}
  RandomStream(const RandomStream&) = delete;
  RandomStream& operator=(const RandomStream&) = delete;
  ~RandomStream();

  uint32_t word();
  // Each of 0 to `limit` - 1 is exactly as likely.
  uint64_t below(uint64_t limit);

 private:
  Key key_;
  std::array<uint32_t, 16> block_{};
  uint64_t words_ = 0;  // given so far
};

}  // namespace tenon::privacy
