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
  WidenedKernel(const Task& task, KernelMaker make, ThreadPool& pool)
      : wide_(make(task, TENON_F32, pool)) {
    workspace_.add(wide_->workspace_bytes());
    const Node node = task.nodes.front();
    Values values = node.inputs();
    inputs_ = values.size();
    std::ranges::copy(node.outputs(), std::back_inserter(values));
    buffers_.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i].dtype() != TENON_BF16) continue;
      const int64_t elements = values[i].elements();
      copies_.push_back({i, workspace_.add(elements * sizeof(float)),
                         i < inputs_ ? conversion(elements, TENON_BF16, TENON_F32, pool)
                                     : conversion(elements, TENON_F32, TENON_BF16, pool)});
    }
  }

  const char* method() const override { return wide_->method(); }
  size_t workspace_bytes() const override { return workspace_.bytes(); }

  void enqueue(const tenon_launch& launch) override {
    const auto run = [&](Kernel& kernel, std::span<void* const> buffers) {
      tenon_launch inner = launch;
      inner.buffers = buffers.data();
      kernel.enqueue(inner);
    };
    std::copy_n(launch.buffers, buffers_.size(), buffers_.begin());
    for (const auto& [i, offset, convert] : copies_) {
      buffers_[i] = offset_by(launch.workspace, offset);
      if (i < inputs_) run(*convert, std::array{launch.buffers[i], buffers_[i]});
    }
    run(*wide_, buffers_);
    for (const auto& [i, offset, convert] : copies_) {
      if (i >= inputs_) run(*convert, std::array{buffers_[i], launch.buffers[i]});
    }
  }

 private:
  struct Copy {
    size_t buffer;
    size_t offset;  // in the workspace
    KernelPointer convert;
  };

  KernelPointer wide_;
  Workspace workspace_;
  size_t inputs_;
  std::vector<Copy> copies_;
  std::vector<void*> buffers_;  // those that the F32 kernel gets
};

}  // namespace

KernelPointer widened_kernel(const Task& task, KernelMaker make, ThreadPool& pool) {
  return std::make_unique<WidenedKernel>(task, make, pool);
}

}  // namespace tenon::cpu
