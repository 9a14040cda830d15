#include "data/hold_out.hpp"

#include <sodium.h>

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "data/data_reader.hpp"
#include "data/given_tensors.hpp"
#include "data/window.hpp"

namespace tenon::training {
namespace {

// In one pass over the column: the rows `held`, which ascend, leave it, and the others close up.
Column take_rows(Column& from, const std::vector<int32_t>& held) {
  Shape shape = from.shape;
  shape[0] = std::ssize(held);
  if (from.on_device) {
    Column taken = from;
    taken.shape = shape;
    from.shape[0] -= shape[0];
    return taken;
  }
  Column taken = make_column(from.dtype, shape, from.origin);
  const int64_t width = from.bytes() / from.shape[0];
  char* rows = from.memory.get();
  for (int64_t i = 0; i < shape[0]; ++i) {
    const int64_t after = held[i] + 1;
    const int64_t end = i + 1 < shape[0] ? held[i + 1] : from.shape[0];
    std::memcpy(taken.memory.get() + i * width, rows + held[i] * width, width);
    std::memmove(rows + (held[i] - i) * width, rows + after * width, (end - after) * width);
  }
  from.shape[0] -= shape[0];
  return taken;
}

void set_origin_rows(Split& split, const std::vector<std::string>& names,
                     std::vector<int32_t> rows) {
  for (size_t i = 0; i < rows.size() && !names.empty(); ++i) {
    split.row_names.push_back(names[rows[i]]);
  }
  split.origin_rows = std::move(rows);
}

void move_to_test(Data& data, std::vector<int32_t> kept, std::vector<int32_t> held) {
  data.test.inputs = take_rows(data.train.inputs, held);
  data.test.targets = take_rows(data.train.targets, held);
  const std::vector<std::string> names = std::exchange(data.train.row_names, {});
  set_origin_rows(data.test, names, std::move(held));
  set_origin_rows(data.train, names, std::move(kept));
}

// `empty` borrows the first row of `whole`, which has them all.
void leave_empty(Split& empty, Split& whole, const Split all) {
  for (Split* split : {&empty, &whole}) {
    *split = {split->name, all.inputs, all.targets};
    split->is_empty = split == &empty;
    std::vector<int32_t> rows(split->is_empty ? 1 : all.rows());
    std::iota(rows.begin(), rows.end(), 0);
    split->inputs.shape[0] = split->targets.shape[0] = std::ssize(rows);
    set_origin_rows(*split, all.row_names, std::move(rows));
  }
}

using Digest = std::array<uint64_t, 2>;

Digest digest_of(std::initializer_list<std::string_view> parts) {
  crypto_generichash_state state;
  crypto_generichash_init(&state, nullptr, 0, sizeof(Digest));
  for (const std::string_view part : parts) {
    crypto_generichash_update(&state, reinterpret_cast<const uint8_t*>(part.data()), part.size());
  }
  Digest digest{};
  crypto_generichash_final(&state, reinterpret_cast<uint8_t*>(digest.data()), sizeof(digest));
  return digest;
}

std::string_view bytes_of_row(const Column& column, int64_t row) {
  const int64_t width = row_bytes(column);
  return {column.memory.get() + row * width, static_cast<size_t>(width)};
}

// Each row's digest and number.
std::vector<std::pair<Digest, int32_t>> digest_rows(const Split& split) {
  constexpr int64_t kPieceBytes = int64_t{16} << 20;
  const int64_t piece = std::max<int64_t>(1, kPieceBytes / row_bytes(split.inputs));
  std::vector<std::pair<Digest, int32_t>> digests;
  digests.reserve(split.rows());
  for (int64_t first = 0; first < split.rows(); first += piece) {
    const int64_t count = std::min(piece, split.rows() - first);
    const Column inputs = rows_on_host(split.inputs, first, count);
    for (int64_t row = 0; row < count; ++row) {
      digests.emplace_back(
          digest_of({bytes_of_row(inputs, row), bytes_of_row(split.targets, first + row)}),
          first + row);
    }
  }
  return digests;
}

}  // namespace

void hold_out(Data& data, double fraction, int64_t seed) {
  const int64_t rows = data.train.rows();
  require(rows >= 2, data.train.inputs.origin, " has one row, so none can be held out for testing");
  const auto wanted = static_cast<uint64_t>(std::clamp(fraction * rows + 0.5, 1.0, rows - 1.0));
  // Selection sampling. The standard fixes this engine's output, but not its distributions'.
  std::mt19937_64 random(seed);
  std::vector<int32_t> kept;
  std::vector<int32_t> held;
  for (int32_t row = 0; row < rows; ++row) {
    (random() % (rows - row) < wanted - held.size() ? held : kept).push_back(row);
  }
  move_to_test(data, std::move(kept), std::move(held));
}

void hold_out_by_hash(Data& data, double fraction, int64_t seed) {
  if (sodium_init() < 0) fail(TENON_ERROR_FAILED, "libsodium cannot start");
  auto digests = digest_rows(data.train);
  std::ranges::sort(digests);
  const auto limit = static_cast<uint64_t>(std::ldexp(fraction, 64));
  std::vector<bool> is_held(digests.size());
  uint64_t occurrence = 0;
  for (size_t i = 0; i < digests.size(); ++i) {
    const auto& [digest, row] = digests[i];
    occurrence = i > 0 && digest == digests[i - 1].first ? occurrence + 1 : 0;
    const std::array words{static_cast<uint64_t>(seed), digest[0], digest[1], occurrence};
    is_held[row] =
        digest_of({{reinterpret_cast<const char*>(words.data()), sizeof(words)}})[0] < limit;
  }
  std::vector<int32_t> kept;
  std::vector<int32_t> held;
  for (int32_t row = 0; row < std::ssize(is_held); ++row)
    (is_held[row] ? held : kept).push_back(row);
  if (held.empty()) return leave_empty(data.test, data.train, data.train);
  if (kept.empty()) return leave_empty(data.train, data.test, data.train);
  move_to_test(data, std::move(kept), std::move(held));
}

}  // namespace tenon::training
