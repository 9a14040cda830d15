// Choosing which of a program's runs to time, and reading the clock between their kernels.
#pragma once

#include "runtime/profile/record.hpp"
#include "tenon/backend.hpp"

namespace tenon::profile {

class Timer : public Interface {
 public:
  Timer(const tenon_device_interface& calls, std::shared_ptr<ProgramRecord> record);
  ~Timer() override;

  ProgramRecord& record() const { return *record_; }
  // Whether stamps are queued, and so can be recorded.
  bool is_on_device() const { return calls_.stamp != nullptr; }

  // Counts and gives those of the next `runs` that come before a timed one.
  int64_t skip(int64_t runs);

  // A timed run takes each of a TimedRun's stamps between these two.
  void begin_run();
  void end_run();
  void stamp(size_t number);

 private:
  const tenon_device_interface& calls_;
  std::shared_ptr<ProgramRecord> record_;
  std::vector<int64_t> stamps_;
  void* device_stamps_ = nullptr;
  int64_t next_timed_ = 0;
};

}  // namespace tenon::profile
