#include "kernels/trial.hpp"

#include <array>
#include <cmath>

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
  check_cuda(cudaMemset(differs_, 0, sizeof(int)), "start a trial");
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
  int differs = 0;
  check_cuda(cudaMemcpy(&differs, differs_, sizeof(int), cudaMemcpyDeviceToHost), "try a kernel");
  return differs == 0;
}

}  // namespace tenon::cuda
