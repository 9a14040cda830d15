// An open device.
#pragma once

#include <atomic>

#include "base/attrs.hpp"
#include "registry/registry.hpp"

namespace tenon::ranks {
class Team;
}

namespace tenon {

// What copies of a device share, and the results that a program still holds. The backend's device
// is closed when the last of them goes.
struct DeviceLife {
  DeviceLife(const tenon_device_interface& calls, std::shared_ptr<void> backend)
      : self(calls.self), close(calls.close), backend(std::move(backend)) {}
  DeviceLife(const DeviceLife&) = delete;
  DeviceLife& operator=(const DeviceLife&) = delete;
  ~DeviceLife() {
    if (close != nullptr) guard([&] { close(self); });
  }

  void* self;
  void (*close)(void* self);
  std::shared_ptr<void> backend;
  std::atomic<bool> interrupted = false;
  uint64_t uploaded_bytes = 0;
  uint64_t downloaded_bytes = 0;
};

}  // namespace tenon

struct tenon_device {
  void stop_if_interrupted() const {
    if (life->interrupted) tenon::fail(TENON_ERROR_STOPPED, "the job was interrupted");
  }
  // What a job that asks for that precision gets.
  tenon_precision precision_for(tenon_precision asked) const {
    tenon::require(asked >= TENON_PRECISION_DEFAULT && asked <= TENON_PRECISION_BF16,
                   "unknown precision ", asked);
    if (asked == TENON_PRECISION_DEFAULT) return calls.default_precision;
    const bool is_fp32 =
        asked == TENON_PRECISION_TF32 && tenon::AttrsView(&facts).flag("tf32_is_fp32");
    return is_fp32 ? TENON_PRECISION_FP32 : asked;
  }
  void upload(void* memory, const void* from, size_t bytes) const {
    tenon::check(calls.upload(calls.self, memory, from, bytes));
    life->uploaded_bytes += bytes;
  }
  void download(void* to, const void* memory, size_t bytes) const {
    tenon::check(calls.download(calls.self, to, memory, bytes));
    life->downloaded_bytes += bytes;
  }
  void copy(void* to, const void* from, size_t bytes) const {
    tenon::check(calls.copy(calls.self, to, from, bytes));
  }

  const tenon::Registry* registry = nullptr;
  std::string backend;
  tenon_attrs facts;
  tenon_device_interface calls{};
  int32_t index = 0;  // among its backend's
  std::shared_ptr<tenon::DeviceLife> life{};
  std::shared_ptr<const tenon::ranks::Team> team{};  // null in a job of one rank
};
