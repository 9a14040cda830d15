#pragma once

#include <sodium.h>

#include <array>
#include <fstream>
#include <string>
#include <string_view>

namespace tenon {

class Sha256 {
 public:
  Sha256() { crypto_hash_sha256_init(&state_); }

  void add(std::string_view bytes) {
    crypto_hash_sha256_update(&state_, reinterpret_cast<const unsigned char*>(bytes.data()),
                              bytes.size());
  }

  // In hex.
  std::string finish() {
    std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
    std::array<char, 2 * crypto_hash_sha256_BYTES + 1> hex{};
    crypto_hash_sha256_final(&state_, digest.data());
    return sodium_bin2hex(hex.data(), hex.size(), digest.data(), digest.size());
  }

 private:
  crypto_hash_sha256_state state_{};
};

// Gives a file's bytes to a hash's `add`, and finishes it.
template <class Hash>
std::string hash_file(const std::string& path, Hash hash) {
  std::ifstream file(path, std::ios::binary);
  std::string block(1 << 20, 0);
  while (const std::size_t count = file.read(block.data(), std::ssize(block)).gcount()) {
    hash.add({block.data(), count});
  }
  return hash.finish();
}

}  // namespace tenon
