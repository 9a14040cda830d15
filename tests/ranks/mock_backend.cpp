// The CPU backend dressed as MOCK_GPUS GPUs: it is called "cuda", records and replays, refuses what
// a recording cannot hold, and rounds square roots differently.
#include <chrono>
#include <cmath>

#include "mock_stream.hpp"
#include "support/cpu_backend.hpp"
#include "tenon/backend.hpp"

namespace tenon {
namespace {

bool takes_roots(Node node) {
  const tenon_loop* loop = loop_of(node);
  return loop != nullptr &&
         std::any_of(loop->instructions, loop->instructions + loop->instruction_count,
                     [](auto* one) { return one->opcode == TENON_LOOP_SQRT; });
}

class MockKernel : public Kernel {
 public:
  MockKernel(const tenon_kernel& inner, Node node) : inner_(inner), node_(node) {}
  ~MockKernel() override { inner_.release(inner_.self); }
  size_t workspace_bytes() const override { return inner_.workspace_bytes; }

  void enqueue(const tenon_launch& given) override {
    static_cast<CUstream_st*>(given.stream)->queue([this, launch = given]() mutable {
      const size_t inputs = node_.inputs().size();
      const Values outputs = node_.outputs();
      const std::vector<uint64_t> unknown(inputs + outputs.size());
      launch.revisions = unknown.data();
      check(inner_.enqueue(inner_.self, &launch));
      for (size_t i = 0; takes_roots(node_) && i < outputs.size(); ++i) {
        if (outputs[i].dtype() != TENON_F32) continue;
        *static_cast<float*>(launch.buffers[inputs + i]) *= 1 + 0x1p-23F;
      }
    });
  }

 private:
  tenon_kernel inner_;
  Node node_;
};

class MockGpu : public QueuedDevice {
 public:
  MockGpu() {
    const auto& [cpu, self] = test::cpu_backend();
    check(cpu.open_device(self, 0, 1, &inner_));
  }
  ~MockGpu() override { inner_.close(inner_.self); }

  void* stream() override { return &stream_; }
  int64_t max_fused_reduction() override { return inner_.max_fused_reduction; }
  uint64_t free_bytes() override { return uint64_t{1} << 32; }
  void* allocate(size_t bytes) override {
    void* memory = nullptr;
    check(inner_.allocate(inner_.self, bytes, &memory));
    return memory;
  }
  void deallocate(void* memory) noexcept override { inner_.deallocate(inner_.self, memory); }
  void upload(void* memory, const void* from, size_t bytes) override { copy(memory, from, bytes); }
  void download(void* to, const void* memory, size_t bytes) override { copy(to, memory, bytes); }
  void copy(void* to, const void* from, size_t bytes) override {
    wait();
    check(inner_.copy(inner_.self, to, from, bytes));
  }
  void wait() override {
    require(!stream_.recording, "a recording cannot wait for the host");
    require(!stream_.has_loose_ends, "an exchange was never finished");
  }

  bool supports(Node node, tenon_precision precision) override {
    return inner_.supports(inner_.self, node.get(), precision) != 0;
  }
  std::unique_ptr<Kernel> prepare(const Task& task) override {
    const tenon_node* node = task.nodes.at(0).get();
    const tenon_task single{sizeof(single), &node, 1, task.precision};
    auto kernel = sized<tenon_kernel>();
    check(inner_.prepare(inner_.self, &single, &kernel));
    return std::make_unique<MockKernel>(kernel, node);
  }

  void begin_recording() override { stream_.recording.emplace(); }
  void* end_recording() override {
    Work work = std::exchange(stream_.recording, {}).value();
    wait();
    return new Work(std::move(work));
  }
  void replay(void* recording) override {
    for (const auto& work : *static_cast<Work*>(recording)) work();
  }
  void release_recording(void* recording) noexcept override {
    delete static_cast<Work*>(recording);
  }
  void mark_busy(bool /*busy*/) override {}
  double busy_seconds() override { return 0; }
  void* stage(size_t bytes) override {
    staged_.resize(bytes);
    return staged_.data();
  }
  void upload_staged(void* memory, size_t bytes) override { copy(memory, staged_.data(), bytes); }
  void stamp(void* memory) override {
    stream_.queue([memory] {
      const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
      *static_cast<int64_t*>(memory) = now.count();
    });
  }

 private:
  tenon_device_interface inner_ = sized<tenon_device_interface>();
  CUstream_st stream_;
  std::vector<char> staged_;
};

void offer(const Registrar& registrar) {
  register_backend(registrar, {"cuda", "A mock"},
                   {10, [] { return std::stoi(std::getenv("MOCK_GPUS")); },
                    [](int32_t index) -> Attrs {
                      return {{"name", "Mock GPU"},
                              {"uuid", text("mock-", index)},
                              {"card", text(std::getenv("MOCK_SLICES") != nullptr ? 0 : index)}};
                    },
                    [](int32_t, int32_t) { return std::make_unique<MockGpu>(); }});
}

}  // namespace
}  // namespace tenon

TENON_PLUGIN("mock_gpu", "0", tenon::offer)
