// Mish, x tanh(log(1 + exp(x))), as an op with kernels of its own, and a layer that emits it.
#include <tenon/backend.hpp>

#include "kernels.hpp"

using namespace tenon;

namespace {

constexpr const char* kMish = "example.mish";
constexpr const char* kGradient = "example.mish_gradient";  // of x and dy

std::vector<tenon_type> infer(Node node) {
  const size_t count = node.op() == kMish ? 1 : 2;
  require(node.inputs().size() == count, "it takes ", count, " inputs");
  for (const Value input : node.inputs()) {
    require(input.dtype() == TENON_F32 && input.shape() == node.input(0).shape(),
            "its inputs must be f32, and of one shape");
  }
  return {node.input(0).type()};
}

Value gradient(Node node, const Values& output_gradients, size_t /*input*/) {
  return emit(kGradient, {node.input(0), output_gradients[0]});
}

// The same in standard ops: for other backends, for ONNX, and for `tenon check` to compare with.
Values decompose(Node node) {
  const Value x = node.input(0);
  const Value capped = minimum(x, kSaturated);
  const Value e = exp(capped);
  const Value n = e * (e + 2);
  const Value gate = n / (n + 2);
  if (node.op() == kMish) return {x * gate};
  const Value slope = 4 * e * (e + 1) / (n + 2) / (n + 2);
  return {node.input(1) * (gate + capped * slope)};
}

class MishKernel : public Kernel {
 public:
  explicit MishKernel(const Task& task)
      : backward_(task.nodes[0].op() == kGradient), count_(task.nodes[0].output().elements()) {}
  const char* method() const override { return "the example's"; }

 protected:
  // The buffers are the node's inputs, and then its output.
  Operands operands(const tenon_launch& launch) const {
    const auto buffer = [&](int i) { return static_cast<float*>(launch.buffers[i]); };
    return {buffer(0), backward_ ? buffer(1) : nullptr, buffer(backward_ ? 2 : 1), count_};
  }

 private:
  bool backward_;
  int64_t count_;
};

class CpuKernel : public MishKernel {
 public:
  using MishKernel::MishKernel;
  void enqueue(const tenon_launch& launch) override {
    const Operands on = operands(launch);
    for (int64_t i = 0; i < on.count; ++i) compute_element(on, i);
  }
};

#ifdef MISH_CUDA
class CudaKernel : public MishKernel {
 public:
  // Loading code may allocate and wait, which `enqueue` must not.
  explicit CudaKernel(const Task& task) : MishKernel(task) { check_cuda(load_cuda_kernel()); }
  void enqueue(const tenon_launch& launch) override {
    check_cuda(launch_cuda_kernel(operands(launch), launch.stream));
  }

 private:
  static void check_cuda(const char* error) {
    if (error != nullptr) fail(TENON_ERROR_FAILED, "the kernel for ", kMish, " failed: ", error);
  }
};
#endif

template <class Kind>
std::unique_ptr<Kernel> prepare(const Task& task) {
  return std::make_unique<Kind>(task);
}

void offer(const Registrar& registrar) {
  // `sample_inputs` has a bit for each input whose rows stay apart, as private training needs.
  registrar.op(
      {kMish, "x tanh(softplus(x))"},
      {.infer = infer, .gradient = gradient, .decompose = decompose, .sample_inputs = 0b1});
  registrar.op({kGradient, "The gradient of example.mish, from x and dy"},
               {.infer = infer, .decompose = decompose, .sample_inputs = 0b11});
  for (const char* op : {kMish, kGradient}) {
    register_kernel(registrar, op, "cpu", prepare<CpuKernel>);
#ifdef MISH_CUDA
    register_kernel(registrar, op, "cuda", prepare<CudaKernel>);
#endif
  }
  registrar.layer({kMish, "The Mish activation"},
                  [](Scope, Options, Value input) { return emit(kMish, {input}); });
}

}  // namespace

TENON_PLUGIN("mish", "1.0", offer)
