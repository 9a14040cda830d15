#include <fmt/ranges.h>
#include <sodium.h>

#include <array>

#include "runtime/profile/hooks.hpp"
#include "data/given_tensors.hpp"

namespace tenon::training {
namespace {

std::string hash(std::vector<Column> columns, const std::string& device_digests) {
  const profile::Span span("hash the data");
  // It picks the processor's fastest code.
  if (sodium_init() < 0) fail(TENON_ERROR_FAILED, "libsodium cannot start");
  std::array<unsigned char, crypto_generichash_BYTES> digest{};
  crypto_generichash_state state;
  crypto_generichash_init(&state, nullptr, 0, digest.size());
  const auto add = [&](const char* bytes, size_t count) {
    crypto_generichash_update(&state, reinterpret_cast<const unsigned char*>(bytes), count);
  };
  for (Column& column : columns) {
    const std::string type = text(dtype_name(column.dtype), column.shape);
    add(type.data(), type.size());
    if (column.memory) add(column.memory.get(), column.bytes());
    column.memory.reset();
  }
  add(device_digests.data(), device_digests.size());
  crypto_generichash_final(&state, digest.data(), digest.size());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

std::shared_future<std::string> start_hash(const Data& data) {
  std::string device_digests;
  for (const Split* split : {&data.train, &data.test}) {
    const bool is_held_out = split == &data.test && !split->origin_rows.empty();
    if (split->inputs.on_device && !is_held_out) {
      device_digests += digest_on_device(*split->inputs.on_device);
    }
  }
  return std::async(
      std::launch::async, hash,
      std::vector{data.train.inputs, data.train.targets, data.test.inputs, data.test.targets},
      device_digests);
}

}  // namespace tenon::training
