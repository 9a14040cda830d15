#include "runtime/tensors/result.hpp"

#include "registry/loading/open_device.hpp"

namespace tenon::tensors {
namespace {

constexpr std::align_val_t kAlignment{256};  // as DLPack asks

struct Storage {
  tenon_tensor tensor{};
  Shape shape;
  Shape strides;
  std::shared_ptr<void> memory;
};

std::shared_ptr<void> allocate(const tenon_device* device, size_t bytes) {
  if (device == nullptr) {
    return {operator new(bytes, kAlignment), [](void* held) { operator delete(held, kAlignment); }};
  }
  void* memory = nullptr;
  check(device->calls.allocate(device->calls.self, bytes, &memory));
  return {memory, [life = device->life, deallocate = device->calls.deallocate](void* held) {
            guard([&] { deallocate(life->self, held); });
          }};
}

}  // namespace

Result::Result(const tenon_device* device, DLDataType type, const Shape& shape) : device_(device) {
  auto storage = std::make_unique<Storage>();
  storage->shape = shape;
  storage->strides = row_major_strides(shape);
  storage->memory = allocate(device, element_count(shape) * type.bits / 8);
  storage->tensor = {
      .version = {1, 0},
      .manager_ctx = storage.get(),
      .deleter = [](tenon_tensor* self) { delete static_cast<Storage*>(self->manager_ctx); },
      .dl_tensor = {.data = storage->memory.get(),
                    .device = device != nullptr ? memory_of(*device) : DLDevice{kDLCPU, 0},
                    .ndim = static_cast<int32_t>(shape.size()),
                    .dtype = type,
                    .shape = storage->shape.data(),
                    .strides = storage->strides.data()}};
  tensor_.reset(&storage.release()->tensor);
}

void Result::Delete::operator()(tenon_tensor* tensor) const { tensor->deleter(tensor); }

void* Result::data() const { return tensor_->dl_tensor.data; }

void Result::write(size_t offset, const void* from_host, size_t bytes) const {
  char* to = static_cast<char*>(data()) + offset;
  if (on_device()) return device_->upload(to, from_host, bytes);
  std::memcpy(to, from_host, bytes);
}

void Result::copy(size_t offset, const Session& session, const StatePart& part) const {
  char* to = static_cast<char*>(data()) + offset;
  if (on_device()) return device_->copy(to, device_memory(session, part), part.bytes);
  read_part(session, part, to);
}

tenon_tensor* Result::release() {
  if (on_device()) check(device_->calls.wait(device_->calls.self));
  return tensor_.release();
}

}  // namespace tenon::tensors
