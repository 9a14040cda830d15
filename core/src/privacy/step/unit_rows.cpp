#include "privacy/step/unit_rows.hpp"

#include "compiler/passes/memory.hpp"
#include "runtime/states.hpp"

namespace tenon::privacy {
namespace {

constexpr const char* kUnitStarts = "/units/starts";
constexpr const char* kUnitRows = "/units/rows";
constexpr const char* kUnitShares = "/units/shares";

// I64 below `limits`, from reals below 1.
Value whole_below(Value chances, Value limits) {
  return minimum(cast(chances * cast(limits, TENON_F32), TENON_I64), limits - 1);
}

}  // namespace

// A unit's rows form a ring, which is cut into equal runs from a random place. Each run gives one.
Value draw_unit_rows(const Split& split, Value units, Value keys, int64_t most) {
  const Graph graph = units.graph();
  const Value starts =
      state(graph, split.name + kUnitStarts, TENON_I32, {split.units->count() + 1});
  const auto start_of = [&](Value unit) {
    return cast(reshape(gather(starts, unit), {units.dim(0), 1}), TENON_I64);
  };
  const Value first = start_of(units);
  const Value size = start_of(units + 1) - first;
  const Value runs = minimum(size, most);
  const Value run = iota(graph, TENON_I64, {most});
  const Value begin = run * size / runs;
  const Value length = (run + 1) * size / runs - begin;
  const Value place = whole_below(random_uniform(hash(keys, -1), {1}), size) + begin +
                      whole_below(random_uniform(hash(keys, -2), {most}), length);
  const Value rows = state(graph, split.name + kUnitRows, TENON_I32, {split.rows()});
  return select(less(run, runs), gather(rows, cast(first + place % size, TENON_I32)), -1);
}

Value unit_shares(const Split& split, Value rows) {
  return gather(state(rows.graph(), split.name + kUnitShares, TENON_I32, {split.rows()}), rows);
}

void upload_units(const Session& session, const Split& split) {
  const auto is_read = [&](const char* name) {
    return state_bytes(*session.get(), split.name + name) > 0;
  };
  if (is_read(kUnitStarts)) session.write(split.name + kUnitStarts, split.units->starts);
  if (is_read(kUnitRows)) session.write(split.name + kUnitRows, split.units->rows);
  if (is_read(kUnitShares)) session.write(split.name + kUnitShares, split.units->shares());
}

int64_t unit_bytes_beyond(const Session& session, const Split& split, int64_t units, int64_t rows) {
  uint64_t held = 0;
  uint64_t planned = 0;
  for (const auto& [name, count] :
       {std::pair(kUnitStarts, units + 1), {kUnitRows, rows}, {kUnitShares, rows}}) {
    const size_t bytes = state_bytes(*session.get(), split.name + name);
    held += aligned(bytes);
    if (bytes > 0) planned += aligned(count * sizeof(int32_t));
  }
  return static_cast<int64_t>(held) - static_cast<int64_t>(planned);
}

}  // namespace tenon::privacy
