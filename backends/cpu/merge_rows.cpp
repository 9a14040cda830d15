// Each thread takes whole samples, and finds an index's first row in a small hash table.
#include <bit>

#include "kernels.hpp"

namespace tenon::cpu {
namespace {

template <class Index>
class MergeRows : public Kernel {
 public:
  MergeRows(Node node, ThreadPool& pool)
      : pool_(pool),
        samples_(node.output().dim(0)),
        count_(node.output().dim(1)),
        width_(node.output().dim(2)),
        size_(node.attrs().integer("size")),
        buckets_(std::bit_ceil(static_cast<size_t>(8 * count_))),
        parts_(pool.parts_for(static_cast<double>(samples_ * count_ * (8 + width_)), samples_)) {}

  size_t workspace_bytes() const override { return parts_ * buckets_ * sizeof(int32_t); }

  void enqueue(const tenon_launch& launch) override {
    pool_.run(parts_, [&](int part) {
      const Range owned = share(samples_, part, parts_);
      for (int64_t first = owned.begin * count_; first < owned.end * count_; first += count_) {
        merge(static_cast<const float*>(launch.buffers[0]) + first * width_,
              static_cast<const Index*>(launch.buffers[1]) + first,
              static_cast<float*>(launch.buffers[2]) + first * width_,
              static_cast<int32_t*>(launch.workspace) + part * buckets_);
      }
    });
  }

 private:
  void merge(const float* rows, const Index* indices, float* merged, int32_t* firsts) const {
    std::copy_n(rows, count_ * width_, merged);
    std::fill_n(firsts, buckets_, -1);
    for (int32_t place = 0; place < count_; ++place) {
      const Index index = indices[place];
      float* row = merged + place * width_;
      if (index >= 0 && index < size_) {
        size_t bucket = (static_cast<uint64_t>(index) * 0x9E3779B97F4A7C15 >> 32) & (buckets_ - 1);
        while (firsts[bucket] >= 0 && indices[firsts[bucket]] != index) {
          bucket = (bucket + 1) & (buckets_ - 1);
        }
        if (firsts[bucket] < 0) {
          firsts[bucket] = place;
          continue;
        }
        float* first = merged + firsts[bucket] * width_;
        std::transform(first, first + width_, row, first, std::plus());
      }
      std::fill_n(row, width_, 0.0F);
    }
  }

  ThreadPool& pool_;
  int64_t samples_;
  int64_t count_;
  int64_t width_;
  int64_t size_;
  size_t buckets_;
  int parts_;
};

}  // namespace

KernelPointer merge_rows_kernel(const Task& task, tenon_dtype real, ThreadPool& pool) {
  const Node node = task.nodes.front();
  if (real != TENON_F32) return nullptr;
  if (node.input(1).dtype() == TENON_I32) return std::make_unique<MergeRows<int32_t>>(node, pool);
  return std::make_unique<MergeRows<int64_t>>(node, pool);
}

}  // namespace tenon::cpu
