// What a profile keeps of a program: the work of its kernels, and the times of some of its runs.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace tenon::profile {

inline int64_t host_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// One node of a kernel.
struct Part {
  std::string op;
  std::string shapes{};
  std::string layer = "other";
  std::string type{};
  size_t position = SIZE_MAX;  // of the layer in its graph
  bool backward = false;
  double bytes = 0;
  double multiply_adds = 0;
};

struct KernelRecord {
  std::vector<Part> parts;  // at least one
  std::string method;

  double bytes() const;
  double multiply_adds() const;
};

struct TimedRun {
  int64_t number;  // of the runs before it
  // Nanoseconds on the host's clock: at the start, after each kernel, and once more after nothing.
  std::vector<int64_t> stamps;
};

// A range of runs by their times, from 0 for the quickest to 1.
struct Quantiles {
  double low;
  double high;
};

// Leaves out a first run that finds the caches cold, and runs that another process held up.
constexpr Quantiles kTypicalRuns{0.1, 0.9};

struct ProgramRecord {
  std::string name = "program";
  std::string step;  // the kind of training step that it is, or is a part of; else empty
  std::vector<KernelRecord> kernels;
  std::vector<TimedRun> timed;
  int64_t runs = 0;
  bool is_shown = true;    // the programs that measure ceilings are not
  bool has_ended = false;  // with its profile; later runs are not timed

  // Both are means for one run, and need a timed one.
  double stamp_seconds(Quantiles quantiles = kTypicalRuns) const;
  double kernel_seconds(size_t kernel, Quantiles quantiles = kTypicalRuns) const;
};

}  // namespace tenon::profile
