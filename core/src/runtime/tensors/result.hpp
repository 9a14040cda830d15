// A tensor that the core fills and then gives to a program.
#pragma once

#include "runtime/tensors/borrowed.hpp"
#include "runtime/transfers.hpp"

namespace tenon::tensors {

class Result {
 public:
  // Without a device it lies on the host.
  Result(const tenon_device* device, DLDataType type, const Shape& shape);
  Result(const tenon_device* device, tenon_dtype dtype, const Shape& shape)
      : Result(device, dlpack_type(dtype), shape) {}

  bool on_device() const { return device_ != nullptr; }
  void* data() const;

  // Both fill the bytes from `offset` on.
  void write(size_t offset, const void* from_host, size_t bytes) const;
  void copy(size_t offset, const Session& session, const StatePart& part) const;

  // Waits until it is complete.
  tenon_tensor* release();

 private:
  struct Delete {
    void operator()(tenon_tensor* tensor) const;
  };

  const tenon_device* device_;
  std::unique_ptr<tenon_tensor, Delete> tensor_;
};

}  // namespace tenon::tensors
