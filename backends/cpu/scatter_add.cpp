// Each thread owns some rows of the result and adds their updates in order.
#include "add_rows.hpp"
#include "kernels.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t kListed = 512;

template <class Index>
class ScatterAdd : public Kernel {
 public:
  ScatterAdd(Node node, ThreadPool& pool)
      : pool_(pool),
        rows_(node.attrs().integer("size")),
        width_(row_major_strides(node.output().shape())[node.attrs().integer("axis")]),
        tables_(node.output().elements() / (rows_ * width_)),
        updates_(node.input(1).elements()),
        parts_(pool.parts_for(
            0.5 * static_cast<double>(node.input(0).elements() + node.output().elements()),
            tables_ * rows_)) {}

  void enqueue(const tenon_launch& launch) override {
    pool_.run(parts_, [&](int part) {
      const auto* indices = static_cast<const Index*>(launch.buffers[1]);
      auto* result = static_cast<float*>(launch.buffers[2]);
      const Range owned = share(tables_ * rows_, part, parts_);
      std::fill(result + owned.begin * width_, result + owned.end * width_, 0.0F);
      for (int64_t table = owned.begin / rows_; table * rows_ < owned.end; ++table) {
        const int64_t first = std::max<int64_t>(0, owned.begin - table * rows_);
        const int64_t end = std::min(rows_, owned.end - table * rows_);
        const float* from =
            static_cast<const float*>(launch.buffers[0]) + table * updates_ * width_;
        add_owned(from, indices, {first, end}, result + table * rows_ * width_);
      }
    });
  }

 private:
  // Which updates a thread owns cannot be predicted, so they are listed without a branch.
  void add_owned(const float* updates, const Index* indices, Range owned, float* table) const {
    std::array<RowPair, kListed> pairs;
    for (int64_t start = 0; start < updates_; start += kListed) {
      size_t count = 0;
      for (int64_t update = start; update < std::min(start + kListed, updates_); ++update) {
        const int64_t row = indices[update];
        pairs[count] = {update, row};
        count += static_cast<uint64_t>(row) - owned.begin < static_cast<uint64_t>(owned.size());
      }
      add_rows({pairs.data(), count}, width_, updates, table);
    }
  }

  ThreadPool& pool_;
  int64_t rows_;
  int64_t width_;
  int64_t tables_;
  int64_t updates_;
  int parts_;
};

}  // namespace

KernelPointer scatter_add_kernel(const Task& task, tenon_dtype real, ThreadPool& pool) {
  const Node node = task.nodes.front();
  if (real != TENON_F32) return nullptr;
  switch (node.input(1).dtype()) {
    case TENON_U8:
      return std::make_unique<ScatterAdd<uint8_t>>(node, pool);
    case TENON_I32:
      return std::make_unique<ScatterAdd<int32_t>>(node, pool);
    default:
      return std::make_unique<ScatterAdd<int64_t>>(node, pool);
  }
}

}  // namespace tenon::cpu
