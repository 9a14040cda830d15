#include "runtime/tensors/borrowed.hpp"

#include <array>
#include <bit>
#include <cmath>

#include "registry/loading/open_device.hpp"

namespace tenon::tensors {
namespace {

constexpr double kMostBytes = 0x1p50;

double from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

double from_float16(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

template <class Stored>
double as_it_is(Stored value) {
  return static_cast<double>(value);
}

using ReadLine = void (*)(const char* from, int64_t stride, int64_t count, double* to);

template <class Stored, double (*kDecode)(Stored) = as_it_is<Stored>>
void read_line(const char* from, int64_t stride, int64_t count, double* to) {
  for (int64_t i = 0; i < count; ++i) {
    Stored value;
    std::memcpy(&value, from + i * stride * int64_t{sizeof(value)}, sizeof(value));
    to[i] = kDecode(value);
  }
}

struct Kind {
  uint8_t code;
  uint8_t bits;
  const char* name;
  ReadLine read;
  tenon_dtype dtype = 0;
};

constexpr std::array kKinds{
    Kind{kDLFloat, 32, "float32", read_line<float>, TENON_F32},
    Kind{kDLFloat, 64, "float64", read_line<double>},
    Kind{kDLFloat, 16, "float16", read_line<uint16_t, from_float16>},
    Kind{kDLBfloat, 16, "bfloat16", read_line<uint16_t, from_bfloat16>, TENON_BF16},
    Kind{kDLInt, 8, "int8", read_line<int8_t>},
    Kind{kDLInt, 16, "int16", read_line<int16_t>},
    Kind{kDLInt, 32, "int32", read_line<int32_t>, TENON_I32},
    Kind{kDLInt, 64, "int64", read_line<int64_t>, TENON_I64},
    Kind{kDLUInt, 8, "uint8", read_line<uint8_t>, TENON_U8},
    Kind{kDLUInt, 16, "uint16", read_line<uint16_t>},
    Kind{kDLUInt, 32, "uint32", read_line<uint32_t>},
    Kind{kDLUInt, 64, "uint64", read_line<uint64_t>},
    Kind{kDLBool, 8, "bool", read_line<uint8_t>}};

const Kind* find_kind(DLDataType type) {
  const auto* found = std::ranges::find_if(kKinds, [&](const Kind& kind) {
    return kind.code == type.code && kind.bits == type.bits && type.lanes == 1;
  });
  return found == kKinds.end() ? nullptr : found;
}

bool is_host(DLDevice where) {
  return where.device_type == kDLCPU || where.device_type == kDLCUDAHost ||
         where.device_type == kDLROCMHost;
}

std::string dlpack_device_name(DLDevice where) {
  if (where.device_type == kDLCUDA) return text("cuda:", where.device_id);
  return text("device ", where.device_id, " of DLPack's type ", int32_t{where.device_type});
}

}  // namespace

DLDevice memory_of(const tenon_device& device) {
  const AttrsView facts(&device.facts);
  if (!facts.has("dlpack_type")) return {kDLCPU, 0};
  return {static_cast<DLDeviceType>(facts.integer("dlpack_type")), device.index};
}

DLDataType dlpack_type(tenon_dtype dtype) {
  const Kind& kind = *std::ranges::find(kKinds, dtype, &Kind::dtype);
  return {kind.code, kind.bits, 1};
}

Borrowed::Borrowed(const tenon_tensor* tensor, std::string name, const Site& site, Reals reals)
    : name_(std::move(name)), site_(site) {
  require(tensor != nullptr, name_, ": the tensor is null");
  require(tensor->version.major == 1, name_, ": the tensor is of DLPack ", tensor->version.major,
          ".", tensor->version.minor, ", and Tenon takes 1.x");
  const DLTensor& given = tensor->dl_tensor;
  require(given.ndim >= 1 && given.ndim <= TENON_MAX_RANK && given.shape != nullptr, name_,
          ": the tensor needs a shape with 1 to ", TENON_MAX_RANK, " axes");
  type_ = given.dtype;
  require(find_kind(type_) != nullptr, name_, ": DLPack's type ", type_.code, " with ", type_.bits,
          " bits and ", type_.lanes, " lanes is no real, integer or boolean that Tenon reads");
  shape_.assign(given.shape, given.shape + given.ndim);
  require(std::ranges::min(shape_) >= 1, name_, ": the tensor is empty: its shape is ", shape_);
  double bytes = type_.bits / 8.0;
  for (const int64_t dim : shape_) bytes *= static_cast<double>(dim);
  require(rows() <= INT32_MAX && bytes <= kMostBytes, name_, ": the shape ", shape_,
          " is too large: the limits are 2^31 - 1 rows and 2^50 bytes");
  require(given.data != nullptr, name_, ": the tensor's data is null");
  data_ = static_cast<const char*>(given.data) + given.byte_offset;

  strides_ = row_major_strides(shape_);
  for (size_t axis = 0; given.strides != nullptr && axis < shape_.size(); ++axis) {
    if (shape_[axis] > 1) strides_[axis] = given.strides[axis];
  }
  on_device_ = !is_host(given.device);
  if (on_device_) check_device(given.device, reals);
}

void Borrowed::check_device(DLDevice where, Reals reals) const {
  require(site_.device != nullptr, name_, ": the tensor is on ", dlpack_device_name(where),
          ", and no device was given");
  const DLDevice own = memory_of(*site_.device);
  require(where.device_type == own.device_type && where.device_id == own.device_id, name_,
          ": the tensor is on ", dlpack_device_name(where), ", which the job's device, ",
          AttrsView(&site_.device->facts).string("id"), ", cannot read");
  require(!site_.device->team, name_, ": a job of several ranks takes only the host's tensors");
  require(is_dense(), name_, ": a tensor on a device must be dense and row-major, but the shape ",
          shape_, " has the strides ", strides_);
  const bool takes_all = reals == Reals::kAll;
  require(dtype() != 0 || (takes_all && is_real()), name_, ": a tensor on a device must be ",
          takes_all ? "float64, float16, " : "", "float32, bfloat16, int32, int64 or uint8, not ",
          find_kind(type_)->name);
}

std::string Borrowed::description() const { return text(find_kind(type_)->name, " ", shape_); }

tenon_dtype Borrowed::dtype() const { return find_kind(type_)->dtype; }

void Borrowed::read(int64_t first, int64_t count, double* values) const {
  const int64_t element = type_.bits / 8;
  const char* start = data_ + first * strides_[0] * element;
  std::vector<char> fetched(on_device_ ? count * row_bytes() : 0);
  if (on_device_) {
    site_.device->download(fetched.data(), start, fetched.size());
    start = fetched.data();
  }
  Shape shape = shape_;
  shape[0] = count;
  const ReadLine read_line = find_kind(type_)->read;
  const int64_t length = shape.back();
  for (int64_t line = 0, lines = element_count(shape) / length; line < lines; ++line) {
    int64_t offset = 0;
    for (int64_t axis = std::ssize(shape) - 2, rest = line; axis >= 0; rest /= shape[axis--]) {
      offset += rest % shape[axis] * strides_[axis];
    }
    read_line(start + offset * element, strides_.back(), length, values + line * length);
  }
}

}  // namespace tenon::tensors
