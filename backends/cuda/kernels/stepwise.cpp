#include "kernels/stepwise.hpp"

#include <array>

namespace tenon::cuda {
namespace {

class Stepwise : public Kernel {
 public:
  Stepwise(const Task& task, GeneratedKernels& generated, Matmuls& matmuls)
      : gates_(generated.prepare(task)) {
    const Node node = task.nodes.front();
    is_forward_ = node.op() == "tenon.recurrent";
    ascends_ = is_forward_ != node.attrs().flag("reverse");
    // The previous states, or the gradient du.
    const size_t output = is_forward_ ? 2 : node.outputs().size() - 1;
    series_buffer_ = node.inputs().size() + output;
    series_ = node.output(output).shape();
    product_ = matmuls.prepare_step(series_, node.input(kWeights), is_forward_, task.precision);
  }

  const char* method() const override { return "cuBLAS"; }
  size_t workspace_bytes() const override {
    return gates_->workspace_bytes() + product_->workspace_bytes();
  }

  void enqueue(const tenon_launch& launch) override {
    const int64_t steps = series_[1];
    std::array<void*, 3> buffers{nullptr, launch.buffers[kWeights], launch.workspace};
    tenon_launch product = launch;
    product.buffers = buffers.data();
    product.workspace = static_cast<std::byte*>(launch.workspace) + gates_->workspace_bytes();
    gates_->enqueue_turn(launch, 0);
    for (int64_t turn = 1; turn < steps; ++turn) {
      // A step stores its state at the next step's time, and its gradient at its own.
      const int64_t read = is_forward_ ? turn : turn - 1;
      buffers[0] = static_cast<float*>(launch.buffers[series_buffer_]) +
                   (ascends_ ? read : steps - 1 - read) * series_[2];
      product_->enqueue(product);
      gates_->enqueue_turn(launch, turn);
    }
  }

 private:
  static constexpr size_t kWeights = 1;

  std::unique_ptr<KernelWithTurns> gates_;
  std::unique_ptr<Kernel> product_;
  bool is_forward_;
  bool ascends_;  // in time
  size_t series_buffer_;
  Shape series_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_stepwise(const Task& task, GeneratedKernels& generated,
                                         Matmuls& matmuls) {
  return std::make_unique<Stepwise>(task, generated, matmuls);
}

}  // namespace tenon::cuda
