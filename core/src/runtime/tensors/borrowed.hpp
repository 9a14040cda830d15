// A program's DLPack tensor, checked and seen as rows.
#pragma once

#include <dlpack/dlpack.h>

#include "tenon/base.hpp"
#include "tenon/context.h"

namespace tenon::tensors {

// Where a job runs. Only a tensor in a device's memory needs either.
struct Site {
  tenon_context* context;
  tenon_device* device;
};

// The kind of memory that the device's backend has declared, else the host's.
DLDevice memory_of(const tenon_device& device);
DLDataType dlpack_type(tenon_dtype dtype);
inline DLDataType real_type(bool is_wide) { return {kDLFloat, uint8_t(is_wide ? 64 : 32), 1}; }

class Borrowed {
 public:
  // The real types that may lie on a device.
  enum class Reals : uint8_t { kOfGraphs, kAll };

  // `name` is what messages call it.
  Borrowed(const tenon_tensor* tensor, std::string name, const Site& site,
           Reals reals = Reals::kOfGraphs);

  const std::string& name() const { return name_; }
  const Site& site() const { return site_; }
  const Shape& shape() const { return shape_; }
  int64_t rows() const { return shape_[0]; }
  int64_t columns() const { return element_count(shape_) / rows(); }
  int64_t row_bytes() const { return columns() * type_.bits / 8; }
  // Four axes are images [N, C, H, W], unless they are said to be [N, H, W, C].
  bool has_channels_first() const { return shape_.size() == 4 && !has_channels_last_; }
  void set_channels_last(bool last) { has_channels_last_ = last; }
  // As in "float32 [3, 4]".
  std::string description() const;

  bool is_real() const { return type_.code == kDLFloat || type_.code == kDLBfloat; }
  DLDataType type() const { return type_; }
  // 0 if graphs have no such type.
  tenon_dtype dtype() const;
  bool on_device() const { return on_device_; }
  bool is_dense() const { return strides_ == row_major_strides(shape_); }
  const char* data() const { return data_; }

  // Whole rows, row-major. From a device they are downloaded.
  void read(int64_t first, int64_t count, double* values) const;

 private:
  void check_device(DLDevice where, Reals reals) const;

  std::string name_;
  Site site_;
  DLDataType type_{};
  Shape shape_;
  Shape strides_;  // in elements
  const char* data_ = nullptr;
  bool on_device_ = false;
  bool has_channels_last_ = false;
};

}  // namespace tenon::tensors
