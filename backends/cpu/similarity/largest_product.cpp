// The kernels for tenon.largest_product.
#include "similarity/product_search.hpp"

namespace tenon::cpu {
namespace {

class LargestProduct : public ProductSearch {
 public:
  LargestProduct(const SearchShape& shape, ThreadPool& pool)
      : ProductSearch(shape, pool, sizeof(float) + sizeof(int32_t)),
        sets_(shape.sets),
        set_size_(shape.set_size) {}

 private:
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

}  // namespace

KernelPointer largest_product_kernel(const SearchShape& shape, ThreadPool& pool) {
  return std::make_unique<LargestProduct>(shape, pool);
}

}  // namespace tenon::cpu
