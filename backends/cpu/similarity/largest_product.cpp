// The kernels for tenon.largest_product.
#include <array>
#include <cmath>
#include <numeric>

#include "similarity/product_search.hpp"
#include "similarity/screen.hpp"

namespace tenon::cpu {
namespace {

class LargestProduct : public ProductSearch {
 public:
  LargestProduct(const SearchShape& shape, ThreadPool& pool, bool long_blocks = false)
      : ProductSearch(shape, pool, sizeof(float) + sizeof(int32_t), long_blocks),
        sets_(shape.sets),
        set_size_(shape.set_size) {}

 protected:
  int64_t sets() const { return sets_; }
  int64_t set_size() const { return set_size_; }

  // For each row of the block, within the set at hand.
  static float* largest(const Block& block) { return reinterpret_cast<float*>(block.memory); }
  int32_t* places(const Block& block) const {
    return reinterpret_cast<int32_t*>(largest(block) + block_rows());
  }

  void write(const Block& block, Range rows, int64_t set) const {
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      const int64_t result = (block.first_row + i) * sets_ + set;
      floats(block.launch, 3)[result] = largest(block)[i];
      integers(block.launch, 4)[result] = places(block)[i];
    }
  }

 private:
  void search(const Block& block) const override {
    for_each_tile(block, [&](const Tile& tile, int64_t row) {
      // A tile may hold several sets, and a set may span several tiles.
      for (int64_t other = 0; other < tile.others;) {
        const int64_t set = (tile.first_place + other) / set_size_;
        const int64_t place = (tile.first_place + other) % set_size_;
        const int64_t others = std::min(set_size_ - place, tile.others - other);
        keep_largest({tile.products + other * tile.pitch, tile.offsets + other, tile.pitch,
                      tile.rows, others, place},
                     largest(block) + row, places(block) + row);
        other += others;
        if (place + others == set_size_) write(block, {row, row + tile.rows}, set);
      }
    });
  }

  int64_t sets_;
  int64_t set_size_;
};

// Scores a panel of rows only against the others that the screen leaves.
class ScreenedLargestProduct : public LargestProduct {
 public:
  ScreenedLargestProduct(const SearchShape& shape, ThreadPool& pool)
      : LargestProduct(shape, pool, /*long_blocks=*/true),
        depth_(rounded_width(width())),
        chunk_(round_up(
            std::min({kMostChunk, set_size(), kBlockBytes / (depth_ * int64_t{sizeof(float)})}),
            panel())),
        set_panels_(divide_up(set_size(), panel())),
        rounded_others_(
            workspace_.add_floats(set_panels_ * panel() * depth_, static_cast<int>(sets()))),
        rounded_rows_(workspace_.add_floats(panel() * depth_, parts())),
        bars_(workspace_.add_floats(panel(), parts())),
        ceilings_(workspace_.add_floats(chunk_ * panel(), parts())) {}

  const char* method() const override { return "screened"; }
  size_t workspace_bytes() const override { return workspace_.bytes(); }

  void enqueue(const tenon_launch& launch) override {
    round_others(launch);
    LargestProduct::enqueue(launch);
  }

 private:
  // The others that are screened at once. The more there are, the smaller is the share that is
  // left.
  static constexpr int64_t kMostChunk = 1024;

  void round_others(const tenon_launch& launch) const {
    pool().run(parts(), [&](int part) {
      auto* transposed = reinterpret_cast<float*>(pool().scratch(part));
      const auto [begin, end] = share(sets() * set_panels_, part, parts());
      for (int64_t i = begin; i < end; ++i) {
        const auto set = static_cast<int>(i / set_panels_);
        const int64_t first = i % set_panels_ * panel();
        transpose(std::min(panel(), set_size() - first), width(),
                  floats(launch, 1) + (set * set_size() + first) * width(), width(), transposed,
                  panel());
        round_panel(transposed, width(), rounded_others_.of(launch, set) + first * depth_);
      }
    });
  }

  void search(const Block& block) const override {
    std::array<int32_t, kMostChunk> room;
    for (int set = 0; set < sets(); ++set) {
      for (int64_t first = 0; first < set_size(); first += chunk_) {
        const std::span all(room.data(), std::min(chunk_, set_size() - first));
        bool screens = true;
        for (int64_t row = 0; row < block.rows; row += panel()) {
          std::span<int32_t> contenders = all;
          if (screens) {
            contenders = all.first(screen(block, row, set, first, all));
          } else {
            std::iota(all.begin(), all.end(), 0);
          }
          // Most remain where the vectors differ little for their length.
          screens = 2 * contenders.size() < all.size();
          score(block, row, set, first, contenders);
        }
      }
      write(block, {0, block.rows}, set);
    }
  }

  int64_t screen(const Block& block, int64_t row, int set, int64_t first,
                 std::span<int32_t> contenders) const {
    const tenon_launch& launch = block.launch;
    float* rounded_rows = rounded_rows_.of(launch, block.part);
    round_panel(block.panels + row * width(), width(), rounded_rows);
    float* bars = bars_.of(launch, block.part);
    for (int64_t i = 0; i < panel(); ++i) bars[i] = first > 0 ? largest(block)[row + i] : -INFINITY;
    return list_contenders(
        {rounded_rows, rounded_others_.of(launch, set) + first * depth_,
         floats(launch, 2) + set * set_size() + first, std::min(panel(), block.rows - row),
         std::ssize(contenders), width(), bars, ceilings_.of(launch, block.part)},
        contenders.data());
  }

  // The contenders count from the set's place `first`.
  void score(const Block& block, int64_t row, int set, int64_t first,
             std::span<const int32_t> contenders) const {
    const int64_t origin = set * set_size() + first;
    std::array<int64_t, kTileOthers> starts;
    while (!contenders.empty()) {
      const int64_t count = std::min(kTileOthers, std::ssize(contenders));
      for (int64_t i = 0; i < count; ++i) starts[i] = (origin + contenders[i]) * width();
      const Product product = product_with(block, row, OffsetSpan(starts).first(count));
      multiply(product, floats(block.launch, 1), block.panels + row * width(), block.products);
      // Each run of neighbours is a tile.
      for (int64_t i = 0, end = 1; i < count; i = end++) {
        while (end < count && contenders[end] == contenders[end - 1] + 1) ++end;
        keep_largest(
            {block.products + i * panel(), floats(block.launch, 2) + origin + contenders[i],
             panel(), product.columns, end - i, first + contenders[i]},
            largest(block) + row, places(block) + row);
      }
      contenders = contenders.subspan(count);
    }
  }

  int64_t depth_;
  int64_t chunk_;
  int64_t set_panels_;
  Workspace workspace_;
  Workspace::Floats rounded_others_;  // for each set
  Workspace::Floats rounded_rows_;
  Workspace::Floats bars_;
  Workspace::Floats ceilings_;
};

}  // namespace

KernelPointer plain_largest_product(const SearchShape& shape, ThreadPool& pool) {
  return std::make_unique<LargestProduct>(shape, pool);
}

KernelPointer screened_largest_product(const SearchShape& shape, ThreadPool& pool) {
  return std::make_unique<ScreenedLargestProduct>(shape, pool);
}

}  // namespace tenon::cpu
