#include "products/multiply.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/multiply.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "loop/lanes-inl.hpp"
#include "thread_pool.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr Tag<float> kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
// A tile's sums take three quarters of the vector registers.
constexpr int64_t kTileRows = 6;
constexpr int64_t kTileVectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;
constexpr int64_t kPanel = kTileVectors * kLanes;
// As many sums as keep two multipliers busy.
constexpr int64_t kNarrowRows = 8;
// A block's part of a panel stays in the first-level cache, and its rows of a in the second.
constexpr int64_t kBlockDepth = 128;
static_assert(kBlockRows % kTileRows == 0);

// Some rows and steps of a product, in one panel.
struct Block {
  const float* a;
  const float* b;
  float* c;
  const int64_t* a_rows;
  const int64_t* c_rows;
  const int64_t* a_steps;
  const int64_t* b_steps;
  int64_t depth;
  int64_t columns;
  bool adds;
};

// Walks through memory at a pace of `stride` floats for each step of a tile. A burst of requests
// would stall the products.
struct Prefetcher {
  const float* next;
  int64_t stride;

  void operator()() {
    __builtin_prefetch(next, 0, 2);
    next += stride;
  }
};

// With kPitch, the tile's rows of a lie that far apart, and one register addresses them all.
template <int64_t kRows, int64_t kVectors, int64_t kPitch = 0, class EachStep>
HWY_INLINE void multiply_tile(const Block& block, int64_t first, EachStep&& each_step) {
  const float* rows[kRows];
  Vector<float> sums[kRows][kVectors];
  HWY_UNROLL(8)
  for (int64_t i = 0; i < kRows; ++i) {
    rows[i] = block.a + block.a_rows[first + i];
    HWY_UNROLL(4)
    for (int64_t j = 0; j < kVectors; ++j) sums[i][j] = hn::Zero(kTag);
  }

  int64_t k = 0;
  do {
    each_step();
    const int64_t step = block.a_steps[k];
    const float* b = block.b + block.b_steps[k];
    const float* column = rows[0] + step;
    Vector<float> right[kVectors];
    HWY_UNROLL(4)
    for (int64_t j = 0; j < kVectors; ++j) right[j] = hn::LoadU(kTag, b + j * kLanes);
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kRows; ++i) {
      const Vector<float> left = hn::Set(kTag, kPitch > 0 ? column[i * kPitch] : rows[i][step]);
      HWY_UNROLL(4)
      for (int64_t j = 0; j < kVectors; ++j) sums[i][j] = hn::MulAdd(left, right[j], sums[i][j]);
    }
  } while (++k < block.depth);

  const bool adds = block.adds;
  const int64_t last = block.columns - (kVectors - 1) * kLanes;
  HWY_UNROLL(8)
  for (int64_t i = 0; i < kRows; ++i) {
    float* c = block.c + block.c_rows[first + i];
    HWY_UNROLL(4)
    for (int64_t j = 0; j < kVectors; ++j, c += kLanes) {
      const int64_t count = j + 1 < kVectors ? kLanes : last;
      store_first(adds ? hn::Add(load_first(c, count), sums[i][j]) : sums[i][j], count, c);
    }
  }
}

template <int64_t kRows, int64_t kVectors>
void multiply_tiles(const Block& given, Range rows) {
  const Block block = given;  // which no store can change
  for (int64_t row = rows.begin; row < rows.end; row += kRows) {
    multiply_tile<kRows, kVectors>(block, row, [] {});
  }
}

using TileFunction = void (*)(const Block&, Range);

template <size_t... kShape>
constexpr std::array<TileFunction, sizeof...(kShape)> tile_functions(
    std::index_sequence<kShape...> /*shapes*/) {
  return {multiply_tiles<kShape / kTileVectors + 1, kShape % kTileVectors + 1>...};
}
constexpr auto kTileFunctions =
    tile_functions(std::make_index_sequence<kTileRows * kTileVectors>());

// A panel of one vector spends more on addresses than on sums, unless they are evenly spaced. Gives
// the first row that is left.
template <int64_t kPitch>
int64_t multiply_narrow_tiles(const Block& given, Range rows) {
  const Block block = given;
  int64_t first = rows.begin;
  for (; first + kNarrowRows <= rows.end; first += kNarrowRows) {
    int64_t uneven = 0;
    for (int64_t i = 1; i < kNarrowRows; ++i) {
      uneven |= block.a_rows[first + i] - block.a_rows[first] - i * kPitch;
    }
    if (uneven != 0) break;
    multiply_tile<kNarrowRows, 1, kPitch>(block, first, [] {});
  }
  return first;
}

// Does the whole tiles of a whole panel, and gives the first row that is left.
HWY_NOINLINE int64_t multiply_and_prefetch(const Block& given, Range rows, Prefetcher& prefetcher) {
  const Block block = given;
  Prefetcher own = prefetcher;
  for (; rows.size() >= kTileRows; rows.begin += kTileRows) {
    multiply_tile<kTileRows, kTileVectors>(block, rows.begin, own);
  }
  prefetcher = own;
  return rows.begin;
}

// Tiles are as even as can be, since one of few rows would wait for its own sums.
void multiply_block(const Block& block, Range rows, Prefetcher& prefetcher) {
  if (prefetcher.stride > 0 && block.columns == kPanel) {
    rows.begin = multiply_and_prefetch(block, rows, prefetcher);
    if (rows.size() == 0) return;
  }
  if (block.columns <= kLanes && rows.size() >= kNarrowRows) {
    const bool adjacent = block.a_rows[rows.begin + 1] - block.a_rows[rows.begin] == 1;
    rows.begin = adjacent ? multiply_narrow_tiles<1>(block, rows)
                          : multiply_narrow_tiles<kLineFloats>(block, rows);
    if (rows.size() == 0) return;
  }
  const auto tiles_of = [&](int64_t height) {
    return kTileFunctions[(height - 1) * kTileVectors + (block.columns - 1) / kLanes];
  };
  const int64_t tiles = divide_up(rows.size(), kTileRows);
  const int64_t height = rows.size() / tiles;
  const int64_t middle = rows.begin + rows.size() % tiles * (height + 1);
  if (middle > rows.begin) tiles_of(height + 1)(block, {rows.begin, middle});
  tiles_of(height)(block, {middle, rows.end});
}

void multiply_blocks(const Product& p, const float* a, const float* b, float* c) {
  // A division takes as long as a tenth of the smallest products.
  const auto even = [](int64_t count, int64_t most) {
    return count <= most ? count : divide_up(count, divide_up(count, most));
  };
  const int64_t depth = even(p.depth, kBlockDepth);
  const int64_t rows = round_up(even(p.rows, kBlockRows), std::lcm(kTileRows, kNarrowRows));
  Prefetcher prefetcher{p.upcoming.data(), 0};
  if (!p.upcoming.empty()) {
    const int64_t steps = divide_up(p.rows, kTileRows) * divide_up(p.columns, kPanel) * p.depth;
    prefetcher.stride = std::min(std::ssize(p.upcoming) / steps, kLineFloats);
  }
  for (int64_t row = 0; row < p.rows; row += rows) {
    for (int64_t step = 0; step < p.depth; step += depth) {
      const float* panel = b;
      for (int64_t column = 0; column < p.columns; column += kPanel) {
        multiply_block({a, panel, c + column, p.a_rows.data(), p.c_rows.data(), &p.a_steps[step],
                        &p.b_steps[step], std::min(depth, p.depth - step),
                        std::min(kPanel, p.columns - column), p.adds || step > 0},
                       {row, std::min(row + rows, p.rows)}, prefetcher);
        panel += p.b_panel != 0 ? p.b_panel : kPanel;
      }
    }
  }
}

int64_t panel_width() { return kPanel; }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(multiply_blocks);
HWY_EXPORT(panel_width);

Offsets evenly_spaced(int64_t count, int64_t stride) {
  Offsets offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * stride;
  return offsets;
}

Offsets nested(const Offsets& outer, const Offsets& inner) {
  Offsets offsets;
  offsets.reserve(outer.size() * inner.size());
  for (const int64_t first : outer) {
    for (const int64_t second : inner) offsets.push_back(first + second);
  }
  return offsets;
}

int64_t panel_columns() { return HWY_DYNAMIC_DISPATCH(panel_width)(); }

void multiply(const Product& product, const float* a, const float* b, float* c) {
  HWY_DYNAMIC_DISPATCH(multiply_blocks)(product, a, b, c);
}

}  // namespace tenon::cpu
#endif
