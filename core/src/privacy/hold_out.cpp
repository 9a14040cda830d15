#include "privacy/hold_out.hpp"

#include <sodium.h>

#include <cmath>

namespace tenon::privacy {
namespace {

using Digest = std::array<uint64_t, 2>;

Digest digest_of(const void* bytes, size_t count) {
  Digest digest{};
  crypto_generichash(reinterpret_cast<uint8_t*>(digest.data()), sizeof(digest),
                     static_cast<const uint8_t*>(bytes), count, nullptr, 0);
  return digest;
}

// Each row's digest, of all its columns, and its number.
std::vector<std::pair<Digest, int32_t>> digest_rows(const Split& split) {
  constexpr int64_t kPieceBytes = int64_t{4} << 20;
  const std::vector columns = split.columns();
  const int64_t piece = std::max<int64_t>(1, kPieceBytes / (split.bytes() / split.rows()));
  std::vector<std::string> pieces(columns.size());
  std::string joined;
  std::vector<std::pair<Digest, int32_t>> digests;
  digests.reserve(split.rows());
  for (int64_t first = 0; first < split.rows(); first += piece) {
    const int64_t count = std::min(piece, split.rows() - first);
    for (size_t i = 0; i < columns.size(); ++i) {
      pieces[i].resize(count * columns[i]->row_bytes());
      columns[i]->read(first, count, pieces[i].data());
    }
    for (int64_t row = 0; row < count; ++row) {
      joined.clear();
      for (const std::string& rows : pieces) {
        joined.append(rows, row * (rows.size() / count), rows.size() / count);
      }
      digests.emplace_back(digest_of(joined.data(), joined.size()), first + row);
    }
  }
  return digests;
}

std::vector<bool> hold_out_units(const Split& all, uint64_t limit, int64_t seed) {
  const Units& units = *all.units;
  std::string id(all.unit_ids.row_bytes(), 0);
  std::vector<bool> is_held(units.count());
  for (int64_t unit = 0; unit < units.count(); ++unit) {
    all.unit_ids.read(units.rows_of(unit)[0], 1, id.data());
    const std::string key = text(seed, "/", id);
    is_held[unit] = digest_of(key.data(), key.size())[0] < limit;
  }
  return units.spread(is_held);
}

}  // namespace

std::vector<bool> hold_out_by_hash(const Split& all, double share, int64_t seed) {
  if (sodium_init() < 0) fail(TENON_ERROR_FAILED, "libsodium cannot start");
  const auto limit = static_cast<uint64_t>(std::ldexp(share, 64));
  if (all.units) return hold_out_units(all, limit, seed);
  auto digests = digest_rows(all);
  std::ranges::sort(digests);
  std::vector<bool> is_held(digests.size());
  uint64_t occurrence = 0;
  for (size_t i = 0; i < digests.size(); ++i) {
    const auto& [digest, row] = digests[i];
    occurrence = i > 0 && digest == digests[i - 1].first ? occurrence + 1 : 0;
    const std::array words{static_cast<uint64_t>(seed), digest[0], digest[1], occurrence};
    is_held[row] = digest_of(words.data(), sizeof(words))[0] < limit;
  }
  return is_held;
}

}  // namespace tenon::privacy
