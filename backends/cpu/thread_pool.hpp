// The threads that every kernel of a device runs on.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <thread>
#include <vector>

namespace tenon::cpu {

// While it lives, this thread flushes denormals, which decaying moments would otherwise fill with
// and which are a hundred times slower, and oneDNN starts no threads of its own.
class ComputeMode {
 public:
  ComputeMode();
  ComputeMode(const ComputeMode&) = delete;
  ComputeMode& operator=(const ComputeMode&) = delete;
  ~ComputeMode();

 private:
  bool outermost_;
  int openmp_threads_ = 0;
  unsigned float_control_ = 0;
};

// While it lives, this thread keeps denormals again.
class ExactMode {
 public:
  ExactMode();
  ExactMode(const ExactMode&) = delete;
  ExactMode& operator=(const ExactMode&) = delete;
  ~ExactMode();

 private:
  unsigned float_control_ = 0;
};

struct Range {
  int64_t begin;
  int64_t end;
  int64_t size() const { return end - begin; }
};

constexpr int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }

// One of `parts` nearly equal pieces of 0 to `count`.
constexpr Range share(int64_t count, int64_t part, int64_t parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

// Likewise, in whole units.
constexpr Range share_units(int64_t count, int64_t unit, int64_t part, int64_t parts) {
  const auto [begin, end] = share(divide_up(count, unit), part, parts);
  return {begin * unit, std::min(end * unit, count)};
}

// Threads share columns by whole cache lines.
constexpr int64_t kLineFloats = 16;
// Less work is not worth handing over.
constexpr double kCyclesPerPart = 8000;

// Into the second-level cache, which can wait for many more lines at once than the first.
inline void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

// A store to a line that another core has read waits until that core has given it up. Compilers
// emit this instruction only when they build for a certain processor.
inline void prefetch_to_write(const void* address) {
#ifdef __x86_64__
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

// Part i of a job is offered to thread i, whose cache holds what it wrote in the job before. The
// caller runs part 0 and then any part that nobody has started, so a thread that has lost its core
// to another process delays nothing. Results depend on the number of parts alone.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(seats_.size()); }

  // How many parts are worth their hand-over, for work of about so many cycles.
  int parts_for(double cycles, int64_t most) const;

  // Calls work(part) for each part below `parts`, which is at most size().
  template <class Work>
  void run(int parts, const Work& work) {
    run(parts, &work, [](const void* self, int part) { (*static_cast<const Work*>(self))(part); });
  }

  // Likewise, with denormals.
  template <class Work>
  void run_exactly(int parts, const Work& work) {
    run(parts, [&](int part) {
      const ExactMode mode;
      work(part);
    });
  }

  // A pool of the calling thread alone, for the kernels that run inside that part.
  ThreadPool& alone(int part);

  // Each part has memory that all kernels share, so that it stays in the cache.
  void reserve_scratch(size_t bytes);
  std::byte* scratch(int part) { return seats_[part].scratch.data()->bytes; }

 private:
  using Function = void (*)(const void*, int);
  enum State : int { kIdle, kOffered, kTaken, kClosing };
  struct alignas(64) CacheLine {
    std::byte bytes[64];
  };
  struct alignas(128) Seat {
    std::atomic<State> state = kIdle;
    Function function = nullptr;
    const void* work = nullptr;
    std::exception_ptr error;
    std::vector<CacheLine> scratch{1};
    std::thread thread;
    std::unique_ptr<ThreadPool> alone;
  };

  void run(int parts, const void* work, Function function);
  void take(int part);
  void serve(int part);
  void close();

  std::vector<Seat> seats_;
};

}  // namespace tenon::cpu
