#include "runtime/device.hpp"

#include <fmt/ranges.h>

#include <array>
#include <bit>

#include "codegen/generate.hpp"
#include "codegen/product.hpp"
#include "codegen/recurrence_plan.hpp"
#include "compiler/nvrtc.hpp"
#include "kernels/convolution.hpp"
#include "kernels/generated.hpp"
#include "kernels/matmul.hpp"
#include "kernels/stepwise.hpp"
#include "runtime/busy_clock.hpp"
#include "runtime/diagnosis.hpp"
#include "runtime/overlap.hpp"
#include "runtime/probe.hpp"
#include "runtime/staging.hpp"
#include "runtime/stamp.hpp"
#include "search/searcher.hpp"

namespace tenon::cuda {
namespace {

Target target_of(int32_t index) {
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check_cuda(cudaDeviceGetAttribute(&value, which, index), "describe the GPU");
    return value;
  };
  const int own = attribute(cudaDevAttrComputeCapabilityMajor) * 10 +
                  attribute(cudaDevAttrComputeCapabilityMinor);
  return {architecture_to_use(own), attribute(cudaDevAttrMultiProcessorCount), own};
}

cudaStream_t create_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return stream;
}

class Gpu : public QueuedDevice {
 public:
  Gpu(int32_t index, const Target& target, int32_t threads)
      : index_(index), target_(target), generated_(target, threads) {}
  ~Gpu() override { cudaSetDevice(index_); }

  void* stream() override { return stream_.get(); }
  tenon_precision default_precision() override { return cuda::default_precision(target_); }
  int64_t max_fused_reduction() override { return kMaxFusedReduction; }

  uint64_t free_bytes() override {
    enter();
    size_t free = 0;
    size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "measure its memory");
    // Kernels' code, recordings and the libraries' handles take memory outside the plan.
    constexpr size_t kReserve = size_t{256} << 20;
    free += queue_.idle_bytes();
    return free - std::min(free, kReserve);
  }
  void* allocate(size_t bytes) override {
    enter();
    void* memory = nullptr;
    if (cudaMalloc(&memory, bytes) == cudaSuccess) return memory;
    cudaGetLastError();
    queue_.release_idle();
    check_cuda(cudaMalloc(&memory, bytes), text("allocate ", bytes, " bytes").c_str());
    return memory;
  }
  void deallocate(void* memory) noexcept override { cudaFree(memory); }
  void upload(void* memory, const void* from, size_t bytes) override {
    queue_copy(memory, from, bytes, cudaMemcpyHostToDevice);
    wait();
  }
  void download(void* to, const void* memory, size_t bytes) override {
    enter();
    queue_.download(to, memory, bytes);
  }
  void copy(void* to, const void* from, size_t bytes) override {
    queue_copy(to, from, bytes, cudaMemcpyDeviceToDevice);
  }
  void wait() override {
    enter();
    check_cuda(cudaStreamSynchronize(stream_.get()), "finish its work");
  }

  bool supports(Node node, tenon_precision precision) override {
    enter();
    return is_generated(node, target_) || can_multiply(node, precision, target_) ||
           convolutions_.supports(node, precision);
  }
  void claim(Plan plan, tenon_precision precision) override {
    merge_generated(plan, precision, target_);
  }
  std::unique_ptr<Kernel> prepare(const Task& task) override {
    enter();
    return overlap_.watch(kernel_for(task), task);
  }
  void finish_preparing() override {
    enter();
    generated_.finish_preparing();
  }

  // The GPU may run dry while the host records, so that time does not count as busy.
  void begin_recording() override {
    enter();
    busy_before_recording_ = clock_.running();
    clock_.set_running(false);
    check_cuda(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal), "record");
    overlap_.begin_recording();
  }
  void* end_recording() override {
    overlap_.end_recording();
    cudaGraph_t graph = nullptr;
    check_cuda(cudaStreamEndCapture(stream_.get(), &graph), "record a graph");
    const Owned<cudaGraph_t, cudaGraphDestroy> owner(graph);
    cudaGraphExec_t runnable = nullptr;
    check_cuda(cudaGraphInstantiate(&runnable, graph, 0), "instantiate a graph");
    clock_.set_running(busy_before_recording_);
    return runnable;
  }
  void replay(void* recording) override {
    check_cuda(cudaGraphLaunch(static_cast<cudaGraphExec_t>(recording), stream_.get()), "replay");
  }
  void release_recording(void* recording) noexcept override {
    cudaGraphExecDestroy(static_cast<cudaGraphExec_t>(recording));
  }
  // Every run starts here, so this also selects the GPU for its kernels.
  void mark_busy(bool busy) override {
    enter();
    clock_.set_running(busy);
  }
  double busy_seconds() override { return clock_.seconds(); }

  void* stage(size_t bytes) override {
    enter();
    if (!staging_) staging_ = std::make_unique<Staging>(stream_.get());
    return staging_->stage(bytes);
  }
  void upload_staged(void* memory, size_t bytes) override {
    enter();
    staging_->upload(memory, bytes);
  }
  void stamp(void* memory) override {
    check_cuda(queue_stamp(stream_.get(), static_cast<int64_t*>(memory)), "read its clock");
  }
  const tenon_searcher* searcher() override { return &search_calls_; }

 private:
  // The current GPU belongs to the calling thread, which may change from call to call.
  void enter() const { check_cuda(cudaSetDevice(index_), "select the GPU"); }

  std::unique_ptr<Kernel> kernel_for(const Task& task) {
    if (goes_stepwise(task.nodes.front(), task.data_independent)) {
      return prepare_stepwise(task, generated_, matmuls_);
    }
    if (is_generated(task, target_)) return generated_.prepare(task);
    if (is_matmul(task.nodes.front())) return matmuls_.prepare(task);
    return convolutions_.prepare(task);
  }

  void queue_copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
    enter();
    check_cuda(cudaMemcpyAsync(to, from, bytes, kind, stream_.get()), "copy memory");
  }

  int32_t index_;
  Target target_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_{create_stream()};
  BusyClock clock_{stream_.get()};
  bool busy_before_recording_ = false;
  std::unique_ptr<Staging> staging_;
  Overlap overlap_{stream_.get()};
  GeneratedKernels generated_;
  Matmuls matmuls_;
  Convolutions convolutions_;
  Queue queue_{index_, target_, stream_.get()};
  Searcher searcher_{queue_};
  tenon_searcher search_calls_ = wrap_searcher(searcher_);
};

}  // namespace

int32_t count_devices() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess) return count;
  int driver = 0;
  cudaDriverGetVersion(&driver);
  fail(TENON_ERROR_UNAVAILABLE, why_no_gpu(error, driver));
}

Attrs describe_device(int32_t index) {
  cudaDeviceProp gpu{};
  check_cuda(cudaGetDeviceProperties(&gpu, index), "describe the GPU");
  // By these the loader chooses among builds for several toolkits, before any context is made.
  if (const int architecture = gpu.major * 10 + gpu.minor; architecture < kOldestArchitecture) {
    fail(TENON_ERROR_UNAVAILABLE, why_no_kernel_ran(cudaErrorNoKernelImageForDevice, architecture));
  }
  nvrtc_version();
  return {{"name", std::string_view(gpu.name)},
          {"uuid",
           fmt::format("{:02x}", fmt::join(std::bit_cast<std::array<uint8_t, 16>>(gpu.uuid), ""))},
          {"card", text(gpu.pciDomainID, ":", gpu.pciBusID, ":", gpu.pciDeviceID)},
          {"memory_bytes", gpu.totalGlobalMem},
          {"compute_capability", text(gpu.major, ".", gpu.minor)},
          {"dlpack_type", 2},  // kDLCUDA
          {"row_alignment", kRowAlignment},
          {"mixed_matmul", true},
          {"skips_padding", target_of(index).has_large_products()},
          {"multiprocessors", gpu.multiProcessorCount},
          // The activations that it works through in the time of a small step's launches.
          {"grain", gpu.multiProcessorCount * (1 << 15)}};
}

std::unique_ptr<Device> open_device(int32_t index, int32_t threads) {
  // Nothing runs without the compiler, which loads while the context is made.
  auto compiler = std::async(std::launch::async, nvrtc_version);
  const Target target = target_of(index);
  cudaError_t error = cudaSetDevice(index);
  if (error == cudaSuccess) error = probe();
  if (error != cudaSuccess) {
    fail(TENON_ERROR_UNAVAILABLE, why_no_kernel_ran(error, target.architecture));
  }
  compiler.get();
  return std::make_unique<Gpu>(index, target, threads);
}

}  // namespace tenon::cuda
