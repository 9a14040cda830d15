#include "kernels/trial.hpp"

#include <array>
#include <cmath>

#include "kernels/spot_check.hpp"

namespace tenon::cuda {

Trial::Trial(Node node, size_t workspace_bytes)
    : node_(node), workspace_(add(workspace_bytes)), differs_(static_cast<int*>(add(sizeof(int)))) {
  for (const Values& values : {node.inputs(), node.outputs()}) {
    for (const Value value : values) buffers_.push_back(add(value.bytes()));
  }
}

void* Trial::add(size_t bytes) {
  constexpr int kSmallNumbers = 0x3C;
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, std::max<size_t>(bytes, 1)), "allocate memory for a trial");
  memory_.emplace_back(memory);
  check_cuda(cudaMemset(memory, kSmallNumbers, bytes), "fill memory for a trial");
  return memory;
}

void Trial::run(Kernel& kernel) const {
  kernel.enqueue({sizeof(tenon_launch), nullptr, buffers_.data(), nullptr, workspace_});
}

float Trial::milliseconds(Kernel& kernel) const {
  constexpr size_t kRuns = 3;
  std::array<Owned<cudaEvent_t, cudaEventDestroy>, kRuns + 1> marks;
  for (auto& mark : marks) {
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreate(&event), "create an event");
    mark.reset(event);
    run(kernel);
    check_cuda(cudaEventRecord(event, nullptr), "record an event");
  }
  check_cuda(cudaEventSynchronize(marks.back().get()), "try a kernel");
  float least = INFINITY;
  for (size_t run = 0; run < kRuns; ++run) {
    float taken = 0;
    check_cuda(cudaEventElapsedTime(&taken, marks[run].get(), marks[run + 1].get()), "time work");
    least = std::min(least, taken);
  }
  return least;
}

bool Trial::keeps_copies_equal(Kernel& kernel, const Placement& placement) const {
  const auto tensor = [&](int buffer) {
    const Value value = buffer < 2 ? node_.input(buffer) : node_.output();
    return Repeated{buffers_[buffer], value.elements(), value.dtype() == TENON_BF16,
                    placement.repetitions[buffer]};
  };
  return finds_no_difference([&] {
    for (const bool cancels : {false, true}) {
      // Rounding a result to BF16 hides most differences, unless its terms cancel.
      if (cancels && !tensor(2).narrow) break;
      for (const int operand : {0, 1}) {
        check_cuda(fill_copies(tensor(operand), operand, placement.depths[operand], cancels),
                   "make up samples");
      }
      run(kernel);
      check_cuda(compare_copies(tensor(2), differs_), "compare samples");
    }
  });
}

bool Trial::convolves_rightly(Kernel& kernel) const {
  constexpr int kNotANumber = 0xFF;
  const ConvolutionNode conv = *convolution_of(node_);
  const auto tensor = [&](int buffer, const Shape& dims) {
    return ConvolutionRun::Tensor{buffers_[buffer], {dims[0], dims[1], dims[2], dims[3]}};
  };
  const bool is_forward = conv.pass == ConvolutionPass::kForward;
  const ConvolutionRun tried{
      conv.pass,
      node_.output().dtype() == TENON_BF16,
      tensor(conv.pass == ConvolutionPass::kInputGradient ? 2 : 0, conv.images),
      tensor(conv.makes_weights() ? 2 : 1, conv.weights),
      tensor(is_forward ? 2 : (conv.makes_weights() ? 1 : 0), conv.result),
      {conv.stride[0], conv.stride[1]},
      {conv.padding[0], conv.padding[1]},
      {conv.dilation[0], conv.dilation[1]},
      conv.groups};
  return finds_no_difference([&] {
    for (const int operand : {0, 1}) {
      const int64_t count = node_.input(operand).elements();
      check_cuda(
          fill_copies({buffers_[operand], count, tried.narrow, {1, count}}, operand, {1, 1}, false),
          "make up operands");
    }
    check_cuda(cudaMemset(buffers_[2], kNotANumber, node_.output().bytes()), "clear a result");
    run(kernel);
    check_cuda(spot_check(tried, differs_), "check a result");
  });
}

bool Trial::finds_no_difference(const std::function<void()>& work) const {
  check_cuda(cudaMemset(differs_, 0, sizeof(int)), "start a trial");
  work();
  int differs = 0;
  check_cuda(cudaMemcpy(&differs, differs_, sizeof(int), cudaMemcpyDeviceToHost), "try a kernel");
  return differs == 0;
}

}  // namespace tenon::cuda
