#include "similarity/product_search.hpp"

namespace tenon::cpu {
namespace {

// Threads share rows by whole vectors.
constexpr int64_t kRowGroup = 16;
constexpr int64_t kFloatBytes = sizeof(float);

}  // namespace

ProductSearch::ProductSearch(const SearchShape& shape, ThreadPool& pool, int64_t row_bytes)
    : pool_(pool),
      rows_(shape.rows),
      width_(shape.width),
      others_(shape.sets * shape.set_size),
      panel_(panel_columns()),
      block_rows_(
          others_ * width_ * kFloatBytes <= kBlockBytes
              ? panel_
              : round_up(std::clamp<int64_t>(kBlockBytes / (width_ * kFloatBytes + row_bytes), 1,
                                             kMostBlockRows),
                         panel_)),
      parts_(pool.parts_for(static_cast<double>(rows_ * others_) * static_cast<double>(width_ + 8) /
                                kMultiplyAddsPerCycle,
                            divide_up(rows_, kRowGroup))),
      other_starts_(evenly_spaced(kTileOthers, width_)),
      other_steps_(evenly_spaced(width_, 1)),
      panel_steps_(evenly_spaced(std::max(width_, kTileOthers), panel_)) {
  pool.reserve_scratch((kTileOthers * panel_ + block_rows_ * width_) * sizeof(float) +
                       block_rows_ * row_bytes);
}

void ProductSearch::enqueue(const tenon_launch& launch) {
  pool_.run(parts_, [&](int part) {
    const auto [begin, end] = share_units(rows_, kRowGroup, part, parts_);
    auto* products = reinterpret_cast<float*>(pool_.scratch(part));
    float* panels = products + kTileOthers * panel_;
    for (int64_t first = begin; first < end; first += block_rows_) {
      const int64_t rows = std::min(block_rows_, end - first);
      for (int64_t row = 0; row < rows; row += panel_) {
        transpose(std::min(panel_, rows - row), width_, floats(launch, 0) + (first + row) * width_,
                  width_, panels + row * width_, panel_);
      }
      search({launch, first, rows, panels, products,
              reinterpret_cast<std::byte*>(panels + block_rows_ * width_)});
    }
  });
}

}  // namespace tenon::cpu
