#include "runtime/guards.hpp"

#include "compiler/passes/memory.hpp"
#include "tenon/backend.hpp"

namespace tenon {
namespace {

constexpr size_t kGuardBytes = 4096;
// A NaN as F32 and as BF16, so that a result shows if it rests on memory that nothing has written.
constexpr uint8_t kEven = 0xA5;
constexpr uint8_t kOdd = 0xFF;

class GuardedKernel : public Kernel {
 public:
  GuardedKernel(const tenon_device& device, const NodeList& nodes, const tenon_kernel& inner)
      : calls_(device.calls), inner_(inner) {
    for (const tenon_node* node : nodes) {
      is_input_.insert(is_input_.end(), node->inputs.size(), true);
      for (size_t i = 0; i < node->outputs.size(); ++i) {
        add_zone(is_input_.size(), Value(node->outputs[i].get()).bytes(),
                 text("output ", i, " of ", node->op));
        is_input_.push_back(false);
      }
    }
    add_zone(is_input_.size(), inner.workspace_bytes, text("the workspace of ", nodes.front()->op));
  }

  const char* method() const override { return inner_.method; }
  size_t workspace_bytes() const override { return bytes_; }

  void enqueue(const tenon_launch& launch) override {
    auto* base = static_cast<std::byte*>(launch.workspace);
    std::vector<uint8_t> image(bytes_, kOdd);
    for (size_t i = 0; i < bytes_; i += 2) image[i] = kEven;
    check(calls_.upload(calls_.self, base, image.data(), bytes_));

    const auto outputs = std::span(zones_).first(zones_.size() - 1);
    std::vector<void*> buffers(launch.buffers, launch.buffers + is_input_.size());
    for (const Zone& zone : outputs) {
      void* own = launch.buffers[zone.buffer];
      if (own == nullptr) continue;
      // An output that is also an input must stay so.
      bool is_read = false;
      for (size_t i = 0; i < buffers.size(); ++i) {
        if (launch.buffers[i] != own) continue;
        buffers[i] = base + zone.offset;
        is_read = is_read || is_input_[i];
      }
      if (is_read) check(calls_.copy(calls_.self, base + zone.offset, own, zone.bytes));
    }
    tenon_launch moved = launch;
    moved.buffers = buffers.data();
    moved.workspace = base + zones_.back().offset;
    call_plugin("a kernel", [&] { return inner_.enqueue(inner_.self, &moved); });

    check(calls_.download(calls_.self, image.data(), base, bytes_));
    for (const Zone& zone : zones_) inspect(zone, image);
    for (const Zone& zone : outputs) {
      void* own = launch.buffers[zone.buffer];
      if (own != nullptr) check(calls_.copy(calls_.self, own, buffers[zone.buffer], zone.bytes));
    }
  }

 private:
  struct Zone {
    size_t buffer;
    size_t offset;
    size_t bytes;
    std::string name;
  };

  void add_zone(size_t buffer, size_t bytes, std::string name) {
    zones_.push_back({buffer, bytes_ + kGuardBytes, bytes, std::move(name)});
    bytes_ += aligned(bytes) + 2 * kGuardBytes;
  }

  static void inspect(const Zone& zone, const std::vector<uint8_t>& image) {
    const auto changed = [&](size_t offset) {
      return image[offset] != (offset % 2 == 0 ? kEven : kOdd);
    };
    for (size_t distance = kGuardBytes; distance > 0; --distance) {
      const bool after = changed(zone.offset + zone.bytes - 1 + distance);
      if (!after && !changed(zone.offset - distance)) continue;
      fail(TENON_ERROR_MEMORY, "a kernel wrote up to ", distance, " bytes ",
           after ? "past the end of " : "before the start of ", zone.name, ", which has ",
           zone.bytes, " bytes");
    }
  }

  const tenon_device_interface& calls_;
  tenon_kernel inner_;
  std::vector<bool> is_input_;  // by buffer
  std::vector<Zone> zones_;     // the outputs, then the workspace
  size_t bytes_ = 0;
};

}  // namespace

tenon_kernel guarded_kernel(const tenon_device& device, const NodeList& nodes,
                            const tenon_kernel& inner) {
  auto kernel = sized<tenon_kernel>();
  detail::wrap(std::make_unique<GuardedKernel>(device, nodes, inner), kernel);
  return kernel;
}

}  // namespace tenon
