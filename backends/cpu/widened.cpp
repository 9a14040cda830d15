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
    const std::array values{node.input(0), node.input(1), node.output()};
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i].dtype() != TENON_BF16) continue;
      const int64_t elements = values[i].elements();
      offsets_[i] = workspace_.add(elements * sizeof(float));
      conversions_[i] = i == kOutput ? conversion(elements, TENON_F32, TENON_BF16, pool)
                                     : conversion(elements, TENON_BF16, TENON_F32, pool);
    }
  }

  const char* method() const override { return wide_->method(); }
  size_t workspace_bytes() const override { return workspace_.bytes(); }

  void enqueue(const tenon_launch& launch) override {
    const auto run = [&](Kernel* kernel, std::array<void*, 3> buffers) {
      tenon_launch inner = launch;
      inner.buffers = buffers.data();
      if (kernel != nullptr) kernel->enqueue(inner);
    };
    std::array<void*, 3> wide{};
    for (size_t i = 0; i < wide.size(); ++i) {
      wide[i] = conversions_[i] ? offset_by(launch.workspace, offsets_[i]) : launch.buffers[i];
      if (i != kOutput) run(conversions_[i].get(), {launch.buffers[i], wide[i]});
    }
    run(wide_.get(), wide);
    run(conversions_[kOutput].get(), {wide[kOutput], launch.buffers[kOutput]});
  }

 private:
  static constexpr size_t kOutput = 2;

  KernelPointer wide_;
  Workspace workspace_;
  std::array<KernelPointer, 3> conversions_;
  std::array<size_t, 3> offsets_{};
};

}  // namespace

KernelPointer widened_kernel(const Task& task, KernelMaker make, ThreadPool& pool) {
  return std::make_unique<WidenedKernel>(task, make, pool);
}

}  // namespace tenon::cpu
