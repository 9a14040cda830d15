#include "runtime/profile/timer.hpp"

namespace tenon::profile {
namespace {

// The gap to the next timed run is this part of the runs so far, so a million runs take about 200.
constexpr int64_t kThinning = 16;

}  // namespace

Timer::Timer(const tenon_device_interface& calls, std::shared_ptr<ProgramRecord> record)
    : calls_(calls), record_(std::move(record)), stamps_(record_->kernels.size() + 2) {}

Timer::~Timer() {
  if (device_stamps_ != nullptr) calls_.deallocate(calls_.self, device_stamps_);
}

int64_t Timer::skip(int64_t runs) {
  if (!record_->has_ended) runs = std::min(runs, next_timed_ - record_->runs);
  record_->runs += runs;
  return runs;
}

void Timer::begin_run() {
  if (!is_on_device() || device_stamps_ != nullptr) return;
  // Only now, so that the job's memory plan is what it would be without a profile.
  check(calls_.allocate(calls_.self, stamps_.size() * sizeof(int64_t), &device_stamps_));
  // Whatever a first stamp has to load, it loads outside a recording.
  stamp(0);
}

void Timer::stamp(size_t number) {
  if (is_on_device()) {
    return check(calls_.stamp(calls_.self, static_cast<int64_t*>(device_stamps_) + number));
  }
  check(calls_.wait(calls_.self));
  stamps_[number] = host_nanoseconds();
}

void Timer::end_run() {
  if (is_on_device()) {
    check(calls_.download(calls_.self, stamps_.data(), device_stamps_,
                          stamps_.size() * sizeof(int64_t)));
    // The run has only just ended, which ties the two clocks together.
    const int64_t shift = host_nanoseconds() - stamps_.back();
    for (int64_t& stamp : stamps_) stamp += shift;
  }
  record_->timed.push_back({record_->runs++, stamps_});
  next_timed_ = record_->runs + record_->runs / kThinning;
}

}  // namespace tenon::profile
