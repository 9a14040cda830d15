// The kernels that search for each row's largest values or scores. Each thread takes some rows.
#include <array>

#include "kernels.hpp"
#include "products/multiply.hpp"
#include "similarity/best.hpp"

namespace tenon::cpu {
namespace {

// A tile stays in the first-level cache, and a block of rows in the second.
constexpr int64_t kTileOthers = 96;
constexpr int64_t kBlockBytes = 384 << 10;
constexpr int64_t kMostBlockRows = 512;
// Threads share rows by whole vectors.
constexpr int64_t kRowGroup = 16;

// Others that stay in the cache gain nothing from meeting many rows at once.
bool fit_in_cache(int64_t values) { return values * int64_t{sizeof(float)} <= kBlockBytes; }

class TopK : public Kernel {
 public:
  TopK(Node node, ThreadPool& pool)
      : pool_(pool),
        rows_(node.input(0).dim(0)),
        width_(node.input(0).dim(1)),
        count_(node.output().dim(1)),
        parts_(pool.parts_for(static_cast<double>(rows_ * (width_ + 64 * count_)), rows_)) {
    pool.reserve_scratch(Shortlist::room_for(count_) * sizeof(Candidate));
  }

  void enqueue(const tenon_launch& launch) override {
    pool_.run(parts_, [&](int part) {
      const auto [first, end] = share(rows_, part, parts_);
      for (int64_t row = first; row < end; ++row) {
        const float* values = floats(launch, 0) + row * width_;
        Shortlist list(reinterpret_cast<Candidate*>(pool_.scratch(part)), count_);
        float bar = Shortlist::kNoBar;
        for (int64_t place = 0; place < width_; ++place) {
          if (!(values[place] <= bar)) list.add(values[place], place, bar);
        }
        list.write(floats(launch, 1) + row * count_, integers(launch, 2) + row * count_);
      }
    });
  }

 private:
  ThreadPool& pool_;
  int64_t rows_;
  int64_t width_;
  int64_t count_;
  int parts_;
};

// A block of rows is transposed into the product's right operand, and all the others pass by it as
// they lie. So the others are never copied, and no result needs a reduction across lanes.
class ProductSearch : public Kernel {
 public:
  void enqueue(const tenon_launch& launch) final {
    pool_.run(parts_, [&](int part) {
      const Range groups = share(divide_up(rows_, kRowGroup), part, parts_);
      const int64_t end = std::min(groups.end * kRowGroup, rows_);
      auto* products = reinterpret_cast<float*>(pool_.scratch(part));
      float* panels = products + kTileOthers * panel_;
      for (int64_t first = groups.begin * kRowGroup; first < end; first += block_rows_) {
        const int64_t rows = std::min(block_rows_, end - first);
        for (int64_t row = 0; row < rows; row += panel_) {
          transpose(std::min(panel_, rows - row), width_,
                    floats(launch, 0) + (first + row) * width_, width_, panels + row * width_,
                    panel_);
        }
        search({launch, first, rows, panels, products,
                reinterpret_cast<std::byte*>(panels + block_rows_ * width_)});
      }
    });
  }

 protected:
  struct Block {
    const tenon_launch& launch;
    int64_t first_row;
    int64_t rows;
    const float* panels;
    float* products;
    std::byte* memory;  // `row_bytes` for each row
  };

  ProductSearch(Node node, ThreadPool& pool, int64_t row_bytes)
      : pool_(pool),
        rows_(node.input(0).dim(0)),
        width_(node.input(0).dim(1)),
        others_(node.input(2).elements()),
        panel_(panel_columns()),
        block_rows_(round_up(
            std::clamp<int64_t>(kBlockBytes / (width_ * int64_t{sizeof(float)} + row_bytes), 1,
                                fit_in_cache(others_ * width_) ? 1 : kMostBlockRows),
            panel_)),
        parts_(pool.parts_for(static_cast<double>(rows_ * others_) *
                                  static_cast<double>(width_ + 8) / kMultiplyAddsPerCycle,
                              divide_up(rows_, kRowGroup))),
        other_starts_(evenly_spaced(kTileOthers, width_)),
        other_steps_(evenly_spaced(width_, 1)),
        panel_steps_(evenly_spaced(std::max(width_, kTileOthers), panel_)) {
    pool.reserve_scratch((kTileOthers * panel_ + block_rows_ * width_) * sizeof(float) +
                         block_rows_ * row_bytes);
  }

  virtual void search(const Block& block) const = 0;

  // Calls visit(tile, its first row in the block). Each row meets the others in order.
  template <class Visit>
  void for_each_tile(const Block& block, const Visit& visit) const {
    for (int64_t first = 0; first < others_; first += kTileOthers) {
      const int64_t others = std::min(kTileOthers, others_ - first);
      for (int64_t row = 0; row < block.rows; row += panel_) {
        const int64_t rows = std::min(panel_, block.rows - row);
        Product product{others,       width_,       rows,        other_starts_,
                        other_steps_, panel_steps_, panel_steps_};
        if (const int64_t next = block.first_row + block_rows_ + row; first == 0 && next < rows_) {
          product.upcoming = std::span(floats(block.launch, 0) + next * width_,
                                       std::min(panel_, rows_ - next) * width_);
        }
        multiply(product, floats(block.launch, 1) + first * width_, block.panels + row * width_,
                 block.products);
        visit(Tile{block.products, floats(block.launch, 2) + first, panel_, rows, others, first},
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

class LargestProduct : public ProductSearch {
 public:
  LargestProduct(Node node, ThreadPool& pool)
      : ProductSearch(node, pool, sizeof(float) + sizeof(int32_t)),
        sets_(node.input(1).dim(0)),
        set_size_(node.input(1).dim(1)) {}

 private:
  void search(const Block& block) const override {
    auto* largest = reinterpret_cast<float*>(block.memory);
    auto* places = reinterpret_cast<int32_t*>(largest + block_rows());
    for_each_tile(block, [&](const Tile& tile, int64_t row) {
      // A tile may hold several sets, and a set may span several tiles.
      for (int64_t other = 0; other < tile.others;) {
        const int64_t set = (tile.first_place + other) / set_size_;
        const int64_t place = (tile.first_place + other) % set_size_;
        const int64_t others = std::min(set_size_ - place, tile.others - other);
        keep_largest({tile.products + other * tile.pitch, tile.offsets + other, tile.pitch,
                      tile.rows, others, place},
                     largest + row, places + row);
        other += others;
        if (place + others < set_size_) continue;
        for (int64_t i = row; i < row + tile.rows; ++i) {
          const int64_t result = (block.first_row + i) * sets_ + set;
          floats(block.launch, 3)[result] = largest[i];
          integers(block.launch, 4)[result] = places[i];
        }
      }
    });
  }

  int64_t sets_;
  int64_t set_size_;
};

class TopProducts : public ProductSearch {
 public:
  TopProducts(Node node, ThreadPool& pool)
      : ProductSearch(node, pool,
                      Shortlist::room_for(node.output().dim(1)) * int64_t{sizeof(Candidate)}),
        count_(node.output().dim(1)) {}

 private:
  void search(const Block& block) const override {
    std::array<float, kMostBlockRows> bars;
    bars.fill(Shortlist::kNoBar);
    std::array<Shortlist, kMostBlockRows> lists;
    auto* room = reinterpret_cast<Candidate*>(block.memory);
    for (int64_t i = 0; i < block.rows; ++i)
      lists[i] = {room + i * Shortlist::room_for(count_), count_};
    for_each_tile(block, [&](const Tile& tile, int64_t row) {
      shortlist_scores(tile, &bars[row], &lists[row]);
    });
    for (int64_t i = 0; i < block.rows; ++i) {
      const int64_t result = (block.first_row + i) * count_;
      lists[i].write(floats(block.launch, 3) + result, integers(block.launch, 4) + result);
    }
  }

  int64_t count_;
};

}  // namespace

KernelPointer search_kernel(Node node, tenon_dtype /*real*/, ThreadPool& pool) {
  if (node.op() == "tenon.top_k") return std::make_unique<TopK>(node, pool);
  if (node.op() == "tenon.top_products") return std::make_unique<TopProducts>(node, pool);
  return std::make_unique<LargestProduct>(node, pool);
}

}  // namespace tenon::cpu
