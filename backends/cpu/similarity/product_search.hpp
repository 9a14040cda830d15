// What the kernels that search among products have in common.
#pragma once

#include "kernels.hpp"
#include "products/multiply.hpp"
#include "similarity/best.hpp"

namespace tenon::cpu {

// Each row is scored against `sets` sets of others.
struct SearchShape {
  int64_t rows;
  int64_t width;
  int64_t sets;
  int64_t set_size;
};

// A block of rows is transposed into the product's right operand, and all the others pass by it as
// they lie. So the others are never copied, and no result needs a reduction across lanes.
class ProductSearch : public Kernel {
 public:
  void enqueue(const tenon_launch& launch) override;

 protected:
  // A tile stays in the first-level cache, and a block of rows in the second.
  static constexpr int64_t kTileOthers = 96;
  static constexpr int64_t kBlockBytes = 384 << 10;
  static constexpr int64_t kMostBlockRows = 512;

  struct Block {
    const tenon_launch& launch;
    int64_t first_row;
    int64_t rows;
    const float* panels;
    float* products;
    std::byte* memory;  // `row_bytes` for each row
  };

  // Others that stay in the cache gain nothing from meeting many rows at once, so a block is then
  // one panel.
  ProductSearch(const SearchShape& shape, ThreadPool& pool, int64_t row_bytes);

  virtual void search(const Block& block) const = 0;

  // Of the panel that begins at `row` with up to a tile of others, which lie at `starts`.
  Product product_with(const Block& block, int64_t row, OffsetSpan starts) const {
    return {
        std::ssize(starts), width_,      std::min(panel_, block.rows - row), starts, other_steps_,
        panel_steps_,       panel_steps_};
  }

  // Calls visit(tile, its first row in the block). Each row meets the others in order.
  template <class Visit>
  void for_each_tile(const Block& block, const Visit& visit) const {
    for (int64_t first = 0; first < others_; first += kTileOthers) {
      const int64_t others = std::min(kTileOthers, others_ - first);
      for (int64_t row = 0; row < block.rows; row += panel_) {
        Product product = product_with(block, row, OffsetSpan(other_starts_).first(others));
        if (const int64_t next = block.first_row + block_rows_ + row; first == 0 && next < rows_) {
          product.upcoming = std::span(floats(block.launch, 0) + next * width_,
                                       std::min(panel_, rows_ - next) * width_);
        }
        multiply(product, floats(block.launch, 1) + first * width_, block.panels + row * width_,
                 block.products);
        visit(Tile{block.products, floats(block.launch, 2) + first, panel_, product.columns, others,
                   first},
              row);
      }
    }
  }

  int64_t block_rows() const { return block_rows_; }

 private:
  ThreadPool& pool_;
  int64_t rows_;
  int64_t width_;
  int64_t others_;
  int64_t panel_;
  int64_t block_rows_;
  int parts_;
  Offsets other_starts_;
  Offsets other_steps_;
  Offsets panel_steps_;  // of a tile too
};

KernelPointer largest_product_kernel(const SearchShape& shape, ThreadPool& pool);

}  // namespace tenon::cpu
