#include "runtime/ranks/kernels.hpp"

#include "runtime/ranks/team.hpp"

namespace tenon::ranks {
namespace {

size_t bytes_of(const tenon_transfer& transfer) {
  return transfer.count * element_bytes(transfer.dtype);
}

class Exchange : public Kernel {
 public:
  Exchange(const tenon_device& device, Node node)
      : device_(device.calls),
        team_(*device.team),
        kind_(node.op() == "tenon.all_sum" ? TENON_EXCHANGE_SUM : TENON_EXCHANGE_FIRST) {
    for (const Value input : node.inputs()) {
      transfers_.push_back(
          {sizeof(tenon_transfer), nullptr, nullptr, input.elements(), input.dtype()});
    }
    for (const tenon_transfer& transfer : transfers_) pointers_.push_back(&transfer);
  }

  const char* method() const override { return team_.collectives().c_str(); }

  void enqueue(const tenon_launch& launch) override {
    for (size_t i = 0; i < transfers_.size(); ++i) {
      transfers_[i].from = launch.buffers[i];
      transfers_[i].to = launch.buffers[transfers_.size() + i];
    }
    if (const tenon_link* link = team_.link()) {
      check(link->begin(link->self, kind_, pointers_.data(), pointers_.size()));
    } else {
      for (const tenon_dtype dtype : {TENON_F32, TENON_I32, TENON_I64}) through_host(dtype);
    }
  }

 private:
  // The tensors of one type travel as one message.
  void through_host(tenon_dtype dtype) const {
    const auto each = [&](const auto& work) {
      size_t offset = 0;
      for (const tenon_transfer& transfer : transfers_) {
        if (transfer.dtype != dtype) continue;
        work(transfer, offset);
        offset += bytes_of(transfer);
      }
      return offset;
    };
    const size_t bytes = each([](const tenon_transfer&, size_t) {});
    if (bytes == 0) return;
    std::byte* message = team_.staging(bytes);
    if (kind_ == TENON_EXCHANGE_SUM || world().is_first()) {
      each([&](const tenon_transfer& transfer, size_t offset) {
        check(device_.download(device_.self, message + offset, transfer.from, bytes_of(transfer)));
      });
    }
    if (kind_ == TENON_EXCHANGE_SUM) {
      world().sum(message, static_cast<int64_t>(bytes) / element_bytes(dtype), dtype);
    } else {
      world().broadcast(message, bytes);
    }
    each([&](const tenon_transfer& transfer, size_t offset) {
      check(device_.upload(device_.self, transfer.to, message + offset, bytes_of(transfer)));
    });
  }

  const tenon_device_interface& device_;
  const Team& team_;
  tenon_exchange kind_;
  std::vector<tenon_transfer> transfers_;
  std::vector<const tenon_transfer*> pointers_;
};

class Finishing : public Kernel {
 public:
  explicit Finishing(const tenon_link& link) : link_(link) {}
  void enqueue(const tenon_launch& /*launch*/) override { check(link_.finish(link_.self)); }

 private:
  const tenon_link& link_;
};

tenon_kernel table_of(std::unique_ptr<Kernel> kernel) {
  auto table = sized<tenon_kernel>();
  detail::wrap(std::move(kernel), table);
  return table;
}

}  // namespace

tenon_kernel exchange_kernel(const tenon_device& device, Node node) {
  return table_of(std::make_unique<Exchange>(device, node));
}

tenon_kernel finishing_kernel(const tenon_link& link) {
  return table_of(std::make_unique<Finishing>(link));
}

}  // namespace tenon::ranks
