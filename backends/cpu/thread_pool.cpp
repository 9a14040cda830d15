#include "thread_pool.hpp"

#include <hwy/cache_control.h>
#include <omp.h>

#include <algorithm>
#include <chrono>
#include <utility>

#if HWY_ARCH_X86
#include <pmmintrin.h>
#endif

namespace tenon::cpu {
namespace {

// Longer than the gaps between the kernels of a step.
constexpr std::chrono::microseconds kPatience{300};

thread_local bool computing = false;

// Polls for a while, and gives way to any other thread that wants this core.
template <class Condition>
bool poll(const Condition& ready) {
  constexpr int kPollsPerYield = 256;
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  do {
    for (int i = 0; i < kPollsPerYield; ++i) {
      if (ready()) return true;
      hwy::Pause();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

ComputeMode::ComputeMode() : outermost_(!std::exchange(computing, true)) {
  if (!outermost_) return;
  openmp_threads_ = omp_get_max_threads();
  omp_set_num_threads(1);
#if HWY_ARCH_X86
  float_control_ = _mm_getcsr();
  _mm_setcsr(float_control_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
}

ComputeMode::~ComputeMode() {
  if (!outermost_) return;
  computing = false;
  omp_set_num_threads(openmp_threads_);
#if HWY_ARCH_X86
  _mm_setcsr(float_control_);
#endif
}

#if HWY_ARCH_X86
ExactMode::ExactMode() : float_control_(_mm_getcsr()) {
  _mm_setcsr(float_control_ & ~(_MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON));
}
ExactMode::~ExactMode() { _mm_setcsr(float_control_); }
#else
ExactMode::ExactMode() = default;
ExactMode::~ExactMode() = default;
#endif

ThreadPool::ThreadPool(int threads) : seats_(threads) {
  try {
    for (int part = 1; part < threads; ++part) {
      seats_[part].thread = std::thread([this, part] { serve(part); });
    }
  } catch (...) {
    close();
    throw;
  }
}

ThreadPool::~ThreadPool() { close(); }

void ThreadPool::close() {
  for (Seat& seat : seats_) {
    seat.state = kClosing;
    seat.state.notify_all();
    if (seat.thread.joinable()) seat.thread.join();
  }
}

int ThreadPool::parts_for(double cycles, int64_t most) const {
  const auto limit = static_cast<double>(std::min<int64_t>(most, size()));
  return static_cast<int>(std::clamp(cycles / kCyclesPerPart, 1.0, limit));
}

ThreadPool& ThreadPool::alone(int part) {
  std::unique_ptr<ThreadPool>& pool = seats_[part].alone;
  if (!pool) pool = std::make_unique<ThreadPool>(1);
  return *pool;
}

void ThreadPool::reserve_scratch(size_t bytes) {
  const size_t lines = bytes / sizeof(CacheLine) + 1;
  for (Seat& seat : seats_) seat.scratch.resize(std::max(lines, seat.scratch.size()));
}

void ThreadPool::run(int parts, const void* work, Function function) {
  const ComputeMode mode;
  if (parts == 1) return function(work, 0);
  for (int part = 0; part < parts; ++part) {
    Seat& seat = seats_[part];
    seat.function = function;
    seat.work = work;
    seat.state.store(kOffered, std::memory_order_release);
  }
  // One wait for all the seats' cache lines, where ordered stores would wait for each in turn.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (int part = 1; part < parts; ++part) seats_[part].state.notify_all();
  for (int part = 0; part < parts; ++part) take(part);

  std::exception_ptr error;
  for (int part = 0; part < parts; ++part) {
    Seat& seat = seats_[part];
    if (!poll([&] { return seat.state == kIdle; })) seat.state.wait(kTaken);
    if (seat.error) error = std::exchange(seat.error, nullptr);
  }
  if (error) std::rethrow_exception(error);
}

void ThreadPool::take(int part) {
  Seat& seat = seats_[part];
  State expected = kOffered;
  if (seat.state != kOffered || !seat.state.compare_exchange_strong(expected, kTaken)) return;
  try {
    seat.function(seat.work, part);
  } catch (...) {
    seat.error = std::current_exception();
  }
  seat.state = kIdle;
  seat.state.notify_all();
}

void ThreadPool::serve(int part) {
  const ComputeMode mode;
  std::atomic<State>& state = seats_[part].state;
  while (true) {
    State seen = kIdle;
    const auto called = [&] {
      seen = state;
      return seen == kOffered || seen == kClosing;
    };
    if (!poll(called)) state.wait(seen);
    if (seen == kClosing) return;
    take(part);
  }
}

}  // namespace tenon::cpu
