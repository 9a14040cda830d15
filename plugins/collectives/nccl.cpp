// Collectives between GPUs, on a stream of their own. It reaches CUDA through the driver alone, so
// one build serves every toolkit.
#include <cuda.h>
#include <nccl.h>

#include <condition_variable>
#include <cstdio>
#include <thread>

#include "tenon/backend.hpp"
#include "tenon/collective.h"
#include "tenon/library.hpp"

namespace tenon::nccl {
namespace {

struct Driver {
  Library library{"libcuda.so.1", "CUDA", "CUDA module"};
  TENON_IMPORT(cuGetErrorString);
  TENON_IMPORT(cuStreamGetCtx);
  TENON_IMPORT(cuCtxSetCurrent);
  TENON_IMPORT(cuCtxGetStreamPriorityRange);
  TENON_IMPORT(cuStreamCreateWithPriority);
  TENON_IMPORT(cuStreamDestroy_v2);
  TENON_IMPORT(cuStreamWaitEvent);
  TENON_IMPORT(cuEventCreate);
  TENON_IMPORT(cuEventDestroy_v2);
  TENON_IMPORT(cuEventRecord);

  void check(CUresult result, const char* doing) const {
    if (result == CUDA_SUCCESS) return;
    const char* message = nullptr;
    cuGetErrorString(result, &message);
    fail(TENON_ERROR_FAILED, "CUDA failed to ", doing, ": ", message ? message : "unknown error");
  }
};

// A version too old for graphs lacks ncclGetLastError, and so is refused.
struct Nccl {
  Library library{"libnccl.so.2", "CUDA", "NCCL module"};
  TENON_IMPORT(ncclGetErrorString);
  TENON_IMPORT(ncclGetLastError);
  TENON_IMPORT(ncclGetUniqueId);
  TENON_IMPORT(ncclCommInitRank);
  TENON_IMPORT(ncclCommAbort);
  TENON_IMPORT(ncclCommGetAsyncError);
  TENON_IMPORT(ncclGroupStart);
  TENON_IMPORT(ncclGroupEnd);
  TENON_IMPORT(ncclAllReduce);
  TENON_IMPORT(ncclBroadcast);

  void check(ncclResult_t result, const char* doing) const {
    if (result == ncclSuccess) return;
    fail(TENON_ERROR_FAILED, "NCCL failed to ", doing, ": ", ncclGetErrorString(result), " (",
         ncclGetLastError(nullptr), "). TENON_COLLECTIVES=mpi does without it");
  }
};

ncclDataType_t type_of(tenon_dtype dtype) {
  return dtype == TENON_F32 ? ncclFloat32 : dtype == TENON_I32 ? ncclInt32 : ncclInt64;
}

class Link : public Interface {
 public:
  explicit Link(CUstream work) : work_(work) {}
  // Unlike ncclCommDestroy, this cannot wait for ever for a rank that has failed.
  ~Link() override {
    watcher_ = {};
    if (communicator_ != nullptr) nccl_.ncclCommAbort(communicator_);
    for (CUevent event : {ready_, done_}) {
      if (event != nullptr) driver_.cuEventDestroy_v2(event);
    }
    if (side_ != nullptr) driver_.cuStreamDestroy_v2(side_);
  }

  // What one rank can do alone.
  void prepare(bool is_first) {
    const char* doing = "make a stream for NCCL";
    CUcontext context = nullptr;
    driver_.check(driver_.cuStreamGetCtx(work_, &context), doing);
    driver_.check(driver_.cuCtxSetCurrent(context), doing);
    int lowest = 0;
    int highest = 0;
    driver_.check(driver_.cuCtxGetStreamPriorityRange(&lowest, &highest), doing);
    driver_.check(driver_.cuStreamCreateWithPriority(&side_, CU_STREAM_NON_BLOCKING, highest),
                  doing);
    for (CUevent* event : {&ready_, &done_}) {
      driver_.check(driver_.cuEventCreate(event, CU_EVENT_DISABLE_TIMING), doing);
    }
    if (is_first) nccl_.check(nccl_.ncclGetUniqueId(&id_), "start");
  }

  void connect(const tenon_world& world) {
    check(world.broadcast(world.self, &id_, sizeof(id_), 0));
    nccl_.check(nccl_.ncclCommInitRank(&communicator_, world.count, id_, world.rank), "connect");
    watcher_ =
        std::jthread([this, rank = world.rank](const std::stop_token& stop) { watch(stop, rank); });
  }

  void begin(tenon_exchange exchange, std::span<const tenon_transfer* const> transfers) const {
    follow(side_, work_, ready_);
    nccl_.check(nccl_.ncclGroupStart(), "exchange");
    ncclResult_t result = ncclSuccess;
    for (const tenon_transfer* one : transfers) {
      if (result != ncclSuccess) break;
      const auto count = static_cast<size_t>(one->count);
      const ncclDataType_t type = type_of(one->dtype);
      result =
          exchange == TENON_EXCHANGE_SUM
              ? nccl_.ncclAllReduce(one->from, one->to, count, type, ncclSum, communicator_, side_)
              : nccl_.ncclBroadcast(one->from, one->to, count, type, 0, communicator_, side_);
    }
    const ncclResult_t ended = nccl_.ncclGroupEnd();
    nccl_.check(result != ncclSuccess ? result : ended, "exchange");
  }

  void finish() const { follow(work_, side_, done_); }

 private:
  // After a network fault, an exchange never ends. Aborting it would let the step go on with wrong
  // sums, which might be saved. So the process ends, and the launcher then ends the others.
  void watch(const std::stop_token& stop, int32_t rank) const {
    constexpr std::chrono::milliseconds kInterval(200);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    while (!stopped.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) {
      ncclResult_t state = ncclSuccess;
      if (nccl_.ncclCommGetAsyncError(communicator_, &state) != ncclSuccess || state == ncclSuccess)
        continue;
      // The log of most ranks goes nowhere.
      std::fputs(text("error on rank ", rank, ": NCCL lost an exchange: ",
                      nccl_.ncclGetErrorString(state), " (", nccl_.ncclGetLastError(nullptr),
                      "). A run with --out goes on from its last checkpoint with --resume\n")
                     .c_str(),
                 stderr);
      std::_Exit(1);
    }
  }

  // Under capture, this is how the side stream enters the graph, and how it is joined again.
  void follow(CUstream later, CUstream earlier, CUevent event) const {
    driver_.check(driver_.cuEventRecord(event, earlier), "order an exchange");
    driver_.check(driver_.cuStreamWaitEvent(later, event, CU_EVENT_WAIT_DEFAULT),
                  "order an exchange");
  }

  Driver driver_;
  Nccl nccl_;
  CUstream work_;
  CUstream side_ = nullptr;
  CUevent ready_ = nullptr;
  CUevent done_ = nullptr;
  ncclUniqueId id_{};
  ncclComm_t communicator_ = nullptr;
  std::jthread watcher_;
};

void open_link(const tenon_world& world, void* stream, tenon_link& table) {
  std::unique_ptr<Link> link;
  const tenon_status own = guard([&] {
    link = std::make_unique<Link>(static_cast<CUstream>(stream));
    link->prepare(world.rank == 0);
  });
  const std::string reason = own != TENON_OK ? host->last_error() : "";
  // Connecting waits for every rank, so none may begin unless all can.
  std::vector<tenon_status> all(world.count);
  check(world.gather(world.self, &own, sizeof(own), all.data()));
  if (own != TENON_OK) fail(TENON_ERROR_UNAVAILABLE, reason);
  const auto failed = std::ranges::find_if(all, [](tenon_status one) { return one != TENON_OK; });
  if (failed != all.end()) {
    fail(TENON_ERROR_UNAVAILABLE, "it does not start on rank ", failed - all.begin());
  }
  link->connect(world);

  table.begin = [](void* self, tenon_exchange exchange, const tenon_transfer* const* transfers,
                   size_t count) {
    return guard([&] { static_cast<Link*>(self)->begin(exchange, {transfers, count}); });
  };
  table.finish = [](void* self) { return guard([&] { static_cast<Link*>(self)->finish(); }); };
  table.close = [](void* self) { delete static_cast<Link*>(self); };
  table.self = link.release();
}

void offer(const Registrar& registrar) {
  auto table = sized<tenon_collectives>();
  table.backend = "cuda";
  table.open_link = [](void*, const tenon_world* world, void* stream, tenon_link* link) {
    return guard([&] { open_link(*world, stream, *link); });
  };
  registrar.add(host->register_collectives, {"nccl", "GPUs, beside the backward pass"}, 0, table);
}

}  // namespace
}  // namespace tenon::nccl

TENON_PLUGIN("nccl", TENON_VERSION, tenon::nccl::offer)
