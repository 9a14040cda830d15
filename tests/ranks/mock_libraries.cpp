// What the NCCL plugin calls in the driver and in NCCL, over MPI. An exchange spoils its result as
// early as it may and reads its input as late as it may, so memory that is reused too soon shows.
#pragma GCC visibility push(default)
#include <cuda.h>
#include <nccl.h>
#pragma GCC visibility pop

#include <mpi.h>

#include <unistd.h>

#include <atomic>
#include <cstring>
#include <utility>

#include "mock_stream.hpp"

struct CUevent_st {
  CUstream stream = nullptr;
};

namespace {

constexpr char kIdMark = 'T';
int open_groups = 0;
std::atomic<bool> has_fault = false;

// From the sum that MOCK_NETWORK_FAULT numbers on, none ever ends.
void hang_at_a_fault() {
  static int sums = 0;
  const char* faulty = std::getenv("MOCK_NETWORK_FAULT");
  has_fault = faulty != nullptr && ++sums >= std::stoi(faulty);
  while (has_fault) pause();
}

size_t bytes_of(size_t count, ncclDataType_t type) { return count * (type == ncclInt64 ? 8 : 4); }

ncclResult_t defer(CUstream side, void* result, size_t bytes, std::function<void()> work) {
  if (side->follows == nullptr || open_groups != 1) return ncclInvalidUsage;
  side->follows->queue([=] { std::memset(result, 0xFF, bytes); });
  side->follows->has_loose_ends = true;
  side->deferred.push_back(std::move(work));
  return ncclSuccess;
}

}  // namespace

CUresult cuGetErrorString(CUresult, const char**) { return CUDA_SUCCESS; }
CUresult cuStreamGetCtx(CUstream, CUcontext*) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxGetStreamPriorityRange(int*, int*) { return CUDA_SUCCESS; }
CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned, int) {
  *stream = new CUstream_st;
  return std::getenv("MOCK_BROKEN_DRIVER") != nullptr ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}
CUresult cuStreamDestroy(CUstream stream) {
  delete stream;
  return CUDA_SUCCESS;
}
CUresult cuEventCreate(CUevent* event, unsigned) {
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}
CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  event->stream = stream;
  return CUDA_SUCCESS;
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  CUstream earlier = event->stream;
  if (earlier->follows != stream) {
    stream->follows = earlier;
    return CUDA_SUCCESS;
  }
  for (auto& work : std::exchange(earlier->deferred, {})) stream->queue(std::move(work));
  stream->has_loose_ends = false;
  earlier->follows = nullptr;
  return CUDA_SUCCESS;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "a network error" : "the mock was misused";
}
const char* ncclGetLastError(ncclComm_t) { return ""; }
ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  id->internal[NCCL_UNIQUE_ID_BYTES - 1] = kIdMark;
  return ncclSuccess;
}
ncclResult_t ncclCommInitRank(ncclComm_t*, int count, ncclUniqueId id, int rank) {
  const bool valid = id.internal[NCCL_UNIQUE_ID_BYTES - 1] == kIdMark && rank < count;
  return valid ? ncclSuccess : ncclInvalidArgument;
}
ncclResult_t ncclCommAbort(ncclComm_t) { return ncclSuccess; }
ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t* state) {
  *state = has_fault ? ncclRemoteError : ncclSuccess;
  return ncclSuccess;
}
ncclResult_t ncclGroupStart() {
  ++open_groups;
  return ncclSuccess;
}
ncclResult_t ncclGroupEnd() {
  --open_groups;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t, cudaStream_t stream) {
  if (operation != ncclSum) return ncclInvalidArgument;
  MPI_Datatype kind = type == ncclFloat32 ? MPI_FLOAT
                      : type == ncclInt32 ? MPI_INT32_T
                                          : MPI_INT64_T;
  return defer(stream, to, bytes_of(count, type), [=] {
    hang_at_a_fault();
    MPI_Allreduce(from, to, static_cast<int>(count), kind, MPI_SUM, MPI_COMM_WORLD);
  });
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t, cudaStream_t stream) {
  const size_t bytes = bytes_of(count, type);
  return defer(stream, to, bytes, [=] {
    std::memcpy(to, from, bytes);
    MPI_Bcast(to, static_cast<int>(bytes), MPI_BYTE, root, MPI_COMM_WORLD);
  });
}
