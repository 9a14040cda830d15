// A backend that compiles every generated kernel and runs nothing, for machines without a GPU.
// Its devices stand for an A100, an H100, a V100, a T4 and an RTX 5090.
#include <array>
#include <cstring>

#include "codegen/generate.hpp"
#include "codegen/product.hpp"
#include "compiler/compiler.hpp"
#include "compiler/nvrtc.hpp"
#include "kernels/convolution.hpp"

namespace tenon::cuda {
namespace {

constexpr std::array<Target, 5> kTargets{{{80, 108}, {90, 132}, {70, 80}, {75, 40}, {120, 170}}};
constexpr int64_t kExtensionDevice = 12;  // kDLExtDev, as tests/python gives its arrays

class Idle : public Kernel {
 public:
  void enqueue(const tenon_launch& /*launch*/) override {}
};

class CompileOnly : public Device {
 public:
  explicit CompileOnly(Target target) : target_(target), compiler_(target.own_architecture, 0) {}

  tenon_precision default_precision() override { return cuda::default_precision(target_); }
  int64_t max_fused_reduction() override { return kMaxFusedReduction; }
  uint64_t free_bytes() override { return uint64_t{40} << 30; }
  void* allocate(size_t bytes) override { return std::malloc(bytes); }
  void deallocate(void* memory) noexcept override { std::free(memory); }
  void upload(void* /*memory*/, const void* /*from*/, size_t /*bytes*/) override {}
  void copy(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void download(void* to, const void* /*memory*/, size_t bytes) override {
    std::memset(to, 0, bytes);
  }

  bool supports(Node node, tenon_precision precision) override {
    return is_generated(node, target_) || can_multiply(node, precision, target_) ||
           (is_convolution(node) && !must_be_divided(node));
  }
  void claim(Plan plan, tenon_precision precision) override {
    merge_generated(plan, precision, target_);
  }
  std::unique_ptr<Kernel> prepare(const Task& task) override {
    if (is_generated(task, target_)) {
      const Generated code = generate(task, target_);
      for (const auto& launch : code.launches) {
        require(launch.shared_bytes <= target_.block_shared_bytes(),
                "a kernel needs too much shared memory");
        binaries_.push_back(compiler_.request(launch.source));
      }
    }
    return std::make_unique<Idle>();
  }
  void finish_preparing() override {
    for (const Binary& binary : binaries_) require(!binary.get().empty(), "a kernel has no code");
  }

 private:
  Target target_;
  Compiler compiler_;
  std::vector<Binary> binaries_;
};

void offer(const Registrar& registrar) {
  register_backend(registrar, {"dry", "Compiles for CUDA and runs nothing"},
                   {-1, [] { return int32_t{kTargets.size()}; },
                    [](int32_t index) {
                      return Attrs{{"dlpack_type", kExtensionDevice},
                                   {"row_alignment", kRowAlignment},
                                   {"mixed_matmul", true},
                                   {"skips_padding", kTargets.at(index).has_large_products()}};
                    },
                    [](int32_t index, int32_t) {
                      Target target = kTargets.at(index);
                      target.architecture = architecture_to_use(target.architecture);
                      return std::make_unique<CompileOnly>(target);
                    },
                    [] { return Attrs{{"NVRTC", nvrtc_version()}}; }});
}

}  // namespace
}  // namespace tenon::cuda

TENON_PLUGIN("dry", "1", tenon::cuda::offer)
