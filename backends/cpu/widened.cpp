// BF16 for kernels that exist only in F32.
#include "kernels.hpp"
#include "loop/program.hpp"

namespace tenon::cpu {
namespace {

KernelPointer conversion(int64_t elements, tenon_dtype from, tenon_dtype to, ThreadPool& pool) {
  const tenon_instruction load{.size = sizeof(load),
                               .opcode = TENON_LOOP_LOAD,
                               .dtype = TENON_F32,
                               .operands = {-1, -1, -1},
                               .strides = {1}};
  tenon_instruction store = load;
  store.opcode = TENON_LOOP_STORE;
  store.operands[0] = 0;
  const std::array<const tenon_instruction*, 2> body{&load, &store};
  const tenon_loop loop{sizeof(loop), 1, 0, {elements}, body.data(), body.size()};
  return loop_kernel({loop, {{from, 0}}, {{to, 1}}}, pool);
}

class WidenedKernel : public Kernel {
 public:
  WidenedKernel(Node node, KernelPointer wide, int64_t rows, ThreadPool& pool)
      : wide_(std::move(wide)), rows_(rows), last_start_(node.output().dim(0) - rows) {
    workspace_.add(wide_->workspace_bytes());
    Values values = node.inputs();
    inputs_ = values.size();
    std::ranges::copy(node.outputs(), std::back_inserter(values));
    buffers_.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const bool is_cut = last_start_ > 0 && (i == 0 || i >= inputs_);
      const int64_t row_length = is_cut ? values[i].elements() / values[i].dim(0) : 0;
      row_bytes_.push_back(row_length * element_bytes(values[i].dtype()));
      if (values[i].dtype() != TENON_BF16) continue;
      const int64_t elements = is_cut ? rows * row_length : values[i].elements();
      copies_.push_back({i, workspace_.add(elements * sizeof(float)),
                         i < inputs_ ? conversion(elements, TENON_BF16, TENON_F32, pool)
                                     : conversion(elements, TENON_F32, TENON_BF16, pool)});
    }
  }

  const char* method() const override { return wide_->method(); }
  size_t workspace_bytes() const override { return workspace_.bytes(); }

  // The last block overlaps the one before it, so that one kernel gives all rows their bits.
  void enqueue(const tenon_launch& launch) override {
    for (int64_t start = 0; start < last_start_ + rows_; start += rows_) {
      run_block(launch, std::min(start, last_start_));
    }
  }

 private:
  void run_block(const tenon_launch& launch, int64_t start) {
    const auto run = [&](Kernel& kernel, std::span<void* const> buffers) {
      tenon_launch inner = launch;
      inner.buffers = buffers.data();
      kernel.enqueue(inner);
    };
    const auto block = [&](size_t i) -> void* {
      return offset_by(launch.buffers[i], start * row_bytes_[i]);
    };
    for (size_t i = 0; i < buffers_.size(); ++i) buffers_[i] = block(i);
    for (const auto& [i, offset, convert] : copies_) {
      buffers_[i] = offset_by(launch.workspace, offset);
      if (i == 0 || (i < inputs_ && start == 0)) run(*convert, std::array{block(i), buffers_[i]});
    }
    run(*wide_, buffers_);
    for (const auto& [i, offset, convert] : copies_) {
      if (i >= inputs_) run(*convert, std::array{buffers_[i], block(i)});
    }
  }

  struct Copy {
    size_t buffer;
    size_t offset;  // in the workspace
    KernelPointer convert;
  };

  KernelPointer wide_;
  int64_t rows_;
  int64_t last_start_;
  std::vector<int64_t> row_bytes_;  // by buffer; 0 for one that is taken whole
  Workspace workspace_;
  size_t inputs_;
  std::vector<Copy> copies_;
  std::vector<void*> buffers_;  // those that the F32 kernel gets
};

}  // namespace

KernelPointer widened_kernel(const Task& task, KernelMaker make, ThreadPool& pool) {
  const Node node = task.nodes.front();
  return widened_kernel(node, make(task, TENON_F32, pool), node.output().dim(0), pool);
}

KernelPointer widened_kernel(Node node, KernelPointer wide, int64_t rows, ThreadPool& pool) {
  return std::make_unique<WidenedKernel>(node, std::move(wide), rows, pool);
}

}  // namespace tenon::cpu
