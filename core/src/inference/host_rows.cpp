#include "inference/host_rows.hpp"

#include <cfloat>
#include <cmath>
#include <cstring>

#include "data/data_reader.hpp"
#include "data/given_tensors.hpp"

namespace tenon::inference {
namespace {

template <class From, class To>
[[gnu::always_inline]] inline bool copy_spaced(const char* from, int64_t stride, int64_t count,
                                               To* __restrict to, int64_t spacing) {
  int32_t faults = 0;
  for (int64_t i = 0; i < count; ++i) {
    From given;
    std::memcpy(&given, from + i * stride * int64_t{sizeof(From)}, sizeof(From));
    const auto value = static_cast<To>(given);
    if constexpr (std::is_floating_point_v<From>) faults |= std::abs(value) <= FLT_MAX ? 0 : -1;
    to[i * spacing] = value;
  }
  return faults == 0;
}

#ifdef __x86_64__
template <class From, class To>
[[gnu::target("avx2")]] bool copy_with_avx2(const char* from, int64_t count, To* to) {
  return copy_spaced<From>(from, 1, count, to, 1);
}
#endif

// With constant strides the loop is vectorised.
template <class From, class To>
bool copy_dense(const char* from, int64_t count, To* to) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return copy_with_avx2<From>(from, count, to);
#endif
  return copy_spaced<From>(from, 1, count, to, 1);
}

template <class From, class To>
bool copy_line(const char* from, int64_t stride, int64_t count, char* to, int64_t channels) {
  auto* values = reinterpret_cast<To*>(to);
  if (stride == 1 && channels == 1) return copy_dense<From>(from, count, values);
  return copy_spaced<From>(from, stride, count, values, channels);
}

}  // namespace

HostRows::HostRows(const tenon_tensor& tensor, Column column) : column_(std::move(column)) {
  const DLTensor& given = tensor.dl_tensor;
  const Shape& shape = column_.on_device->shape();
  const Shape strides = given.strides != nullptr ? Shape(given.strides, given.strides + given.ndim)
                                                 : row_major_strides(shape);
  const bool is_image = column_.on_device->has_channels_first();
  row_stride_ = strides[0];
  if (is_image) {
    channels_ = shape[1];
    channel_stride_ = strides[1];
  }
  for (int64_t axis = given.ndim - 1, length = 1; axis > (is_image ? 1 : 0); --axis) {
    if (shape[axis] == 1) continue;
    if (length == 1) stride_ = strides[axis];
    if (strides[axis] != length * stride_) return;
    length *= shape[axis];
  }
  const auto is = [&](uint8_t code, uint8_t bits) {
    return given.dtype.code == code && given.dtype.bits == bits;
  };
  if (column_.dtype == TENON_U8) copy_line_ = copy_line<uint8_t, uint8_t>;
  if (column_.dtype != TENON_F32) return;
  if (is(kDLFloat, 32)) copy_line_ = copy_line<float, float>;
  if (is(kDLFloat, 64)) copy_line_ = copy_line<double, float>;
  if (is(kDLUInt, 8)) copy_line_ = copy_line<uint8_t, float>;
  if (is(kDLInt, 64)) copy_line_ = copy_line<int64_t, float>;
}

bool HostRows::copy_lines(int64_t first, int64_t count, char* to) const {
  const tensors::Borrowed& tensor = *column_.on_device;
  const int64_t columns = tensor.columns();
  const int64_t given_bytes = tensor.row_bytes() / columns;
  const int64_t bytes = element_bytes(column_.dtype);
  const char* from = tensor.data() + first * row_stride_ * given_bytes;
  if (channels_ == 1 && row_stride_ == columns * stride_) {
    return copy_line_(from, stride_, count * columns, to, 1);
  }
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const char* line = from + (row * row_stride_ + channel * channel_stride_) * given_bytes;
      char* place = to + (row * columns + channel) * bytes;
      if (!copy_line_(line, stride_, columns / channels_, place, channels_)) return false;
    }
  }
  return true;
}

void HostRows::read(int64_t first, int64_t count, char* to) const {
  if (copy_line_ != nullptr && copy_lines(first, count, to)) return;
  // The general reader also says which value is wrong.
  column_.read(first, count, to);
  check_tokens(column_, first, count, to, false);
}

}  // namespace tenon::inference
