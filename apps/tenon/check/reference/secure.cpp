// The random streams, from libsodium's ChaCha20.
#include <sodium.h>

#include <numbers>

#include "check/reference/call.hpp"
#include "tenon/backend.h"

namespace tenon::conformance {
namespace {

std::vector<uint64_t> words_of(const Call& call, int64_t first, int64_t count) {
  SecureKey key{};
  for (size_t i = 0; i < key.size(); ++i) key[i] = static_cast<int32_t>(call.at(0, i));
  return reference_stream(key, static_cast<int64_t>(call.at(1, 0)), first, count);
}

void bits_op(Call& call) {
  call.declare(call.attrs.ints("shape"), TENON_I64);
  std::vector<double>& values = call.results[0].values;
  const auto words = words_of(call, call.attrs.integer("offset"), std::ssize(values));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<double>(static_cast<int64_t>(words[i]));
  }
}

// A sine or a cosine is accurate relative to 1, so an element's `size` is its radius.
void normal_op(Call& call) {
  call.declare(call.attrs.ints("shape"), TENON_F32);
  const int64_t first = call.attrs.integer("offset");
  const int64_t count = std::ssize(call.results[0].values);
  const auto words = words_of(call, first / 2, count / 2 + 1);
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t word = words[(first + i) / 2 - first / 2];
    const double radius =
        std::sqrt(-2 * std::log((static_cast<double>(word >> 24) + 0.5) * 0x1p-40));
    const double angle =
        2 * std::numbers::pi * (static_cast<double>(word & 0xFFFFFF) + 0.5) * 0x1p-24;
    const double wave = (first + i) % 2 == 0 ? std::cos(angle) : std::sin(angle);
    call.results[0].add(i, radius * wave, radius);
  }
}

// The stream as 32-bit words.
std::vector<uint32_t> halves_of(const Call& call, int64_t first, int64_t count) {
  std::vector<uint32_t> halves;
  for (const uint64_t word : words_of(call, first / 2, count / 2)) {
    halves.insert(halves.end(), {static_cast<uint32_t>(word), static_cast<uint32_t>(word >> 32)});
  }
  return halves;
}

// `bits` are the stream's word `draw`.
int64_t draw_from_table(const Call& call, int64_t draw, uint32_t bits) {
  constexpr uint32_t kColumns = TENON_DISCRETE_COLUMNS;
  constexpr int64_t kMore = TENON_DISCRETE_TIE_WORDS;
  const auto table = [&](int64_t at) {
    return static_cast<uint32_t>(static_cast<int32_t>(call.at(0, at)));
  };
  const uint32_t column = bits % kColumns;
  const uint32_t entry = table(TENON_DISCRETE_ENTRIES + column);
  bool keeps = bits / kColumns < entry / kColumns;
  if (bits / kColumns == entry / kColumns) {
    std::vector<uint32_t> rest(kMore);
    for (int64_t i = 0; i < kMore; ++i) rest[i] = table(TENON_DISCRETE_TIES + column * kMore + i);
    const int64_t block = (int64_t{1} << TENON_DISCRETE_TIE_BLOCK_LOG2) + draw;
    keeps = halves_of(call, 16 * block, kMore) < rest;
  }
  return int64_t{keeps ? column : entry % kColumns} - kColumns / 2;
}

void discrete_op(Call& call) {
  constexpr int64_t kDraws = TENON_DISCRETE_DRAWS;
  call.declare(call.attrs.ints("shape"), TENON_I32);
  std::vector<double>& values = call.results[0].values;
  const int64_t first = call.attrs.integer("offset") * kDraws;
  const auto halves = halves_of(call, first, std::ssize(values) * kDraws);
  for (int64_t i = 0; i < std::ssize(halves); ++i) {
    values[i / kDraws] += std::pow(double{TENON_DISCRETE_RADIX}, i % kDraws) *
                          static_cast<double>(draw_from_table(call, first + i, halves[i]));
  }
}

}  // namespace

std::vector<uint64_t> reference_stream(const SecureKey& key, int64_t nonce, int64_t first,
                                       int64_t count) {
  constexpr int64_t kBlockWords = 8;
  require(sodium_init() >= 0, "libsodium did not start");
  std::vector<uint64_t> words(first % kBlockWords + count);
  auto* bytes = reinterpret_cast<unsigned char*>(words.data());
  crypto_stream_chacha20_xor_ic(bytes, bytes, words.size() * sizeof(uint64_t),
                                reinterpret_cast<const unsigned char*>(&nonce), first / kBlockWords,
                                reinterpret_cast<const unsigned char*>(key.data()));
  return {words.end() - count, words.end()};
}

References secure_references() {
  return {{"secure_bits", bits_op}, {"secure_normal", normal_op}, {"secure_discrete", discrete_op}};
}

}  // namespace tenon::conformance
