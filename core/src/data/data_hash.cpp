#include <fmt/ranges.h>
#include <sodium.h>

#include <array>

#include "data/given_tensors.hpp"
#include "runtime/profile/hooks.hpp"

namespace tenon {
namespace {

std::string hash_columns(std::vector<Column> columns, const std::string& device_digests) {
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
    const bool is_extra = column.name != kInputs && column.name != kTargets;
    const std::string type =
        text(is_extra ? column.name : "", dtype_name(column.dtype), column.shape);
    add(type.data(), type.size());
    if (column.is_on_host()) {
      column.each_piece(
          [&](int64_t, int64_t count, const char* rows) { add(rows, count * column.row_bytes()); });
    }
    column.source.reset();
  }
  add(device_digests.data(), device_digests.size());
  crypto_generichash_final(&state, digest.data(), digest.size());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

std::shared_future<std::string> start_hash(const Data& data) {
  std::string device_digests;
  std::vector<Column> columns;
  for (const Split* split : {&data.train, &data.test}) {
    for (const Column* column : split->columns()) columns.push_back(*column);
    if (split->units) columns.push_back(split->unit_ids);
    const bool is_held_out = split == &data.test && split->is_subset();
    if (split->inputs.on_device && !is_held_out) {
      device_digests += digest_on_device(*split->inputs.on_device);
    }
  }
  return std::async(std::launch::async, hash_columns, std::move(columns), device_digests);
}

}  // namespace tenon
