// The kernels that search for each row's largest values or scores. Each thread takes some rows.
#include <array>

#include "similarity/product_search.hpp"

namespace tenon::cpu {
namespace {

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

class TopProducts : public ProductSearch {
 public:
  TopProducts(Node node, ThreadPool& pool)
      : ProductSearch({node.input(0).dim(0), node.input(0).dim(1), 1, node.input(1).dim(0)}, pool,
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

KernelPointer search_kernel(const Task& task, tenon_dtype /*real*/, ThreadPool& pool) {
  const Node node = task.nodes.front();
  if (node.op() == "tenon.top_k") return std::make_unique<TopK>(node, pool);
  if (node.op() == "tenon.top_products") return std::make_unique<TopProducts>(node, pool);
  const Value others = node.input(1);
  const SearchShape shape{node.input(0).dim(0), others.dim(2), others.dim(0), others.dim(1)};
  return largest_product_kernel(shape, pool);
}

}  // namespace tenon::cpu
