// While it lives, a device admits to nothing but what every backend must have: matmul, and loops
// that never use a reduction's result along the reduced axes.
#pragma once

#include "registry/loading/open_device.hpp"
#include "tenon/backend.hpp"

namespace tenon::test {

class BareDevice : Interface {
 public:
  explicit BareDevice(tenon_device* device) : device_(device), calls_(device->calls) {
    device->calls.max_fused_reduction = 0;
    device->calls.claim = nullptr;
    device->calls.supports = [](void*, const tenon_node* node, tenon_precision) -> int32_t {
      return Node(node).op() == "tenon.matmul";
    };
  }
  ~BareDevice() override { device_->calls = calls_; }

 private:
  tenon_device* device_;
  tenon_device_interface calls_;
};

}  // namespace tenon::test
