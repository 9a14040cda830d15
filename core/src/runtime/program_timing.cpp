// The parts of a program that only a profile needs.
#include "runtime/profile/hooks.hpp"
#include "runtime/profile/timer.hpp"
#include "runtime/profile/work.hpp"
#include "runtime/program.hpp"

using tenon::profile::ProgramRecord;

std::shared_ptr<ProgramRecord> tenon_program::start_timing(const tenon_graph& graph) {
  const auto has_memory = [&](int64_t storage) {
    return !storages_[storage].state.empty() || offsets_[storage] != kNoMemory;
  };
  const auto sections = tenon::profile::sections_by_node(graph);
  auto record = std::make_shared<ProgramRecord>();
  for (const Step& step : steps_) {
    record->kernels.push_back({tenon::profile::describe_work(step.nodes, sections, has_memory),
                               step.kernel.method != nullptr ? step.kernel.method : ""});
  }
  timer_ = std::make_shared<tenon::profile::Timer>(device_.calls, record);
  return record;
}

void tenon_program::run_timing_some(int64_t times, bool replays) {
  const tenon::profile::Span span(timer_->record().name.c_str());
  while (times > 0) {
    const int64_t untimed = timer_->skip(times);
    if (untimed == 0) {
      run_timed(replays && timer_->is_on_device());
      --times;
    } else {
      replays ? replay(untimed) : enqueue(untimed);
      times -= untimed;
    }
  }
}

// In a recording, the device never waits for the host between two stamps.
void tenon_program::run_timed(bool replays) {
  const auto run_part = [&](size_t first, size_t end, bool recorded) {
    const auto work = [&] {
      if (first == 0) timer_->stamp(0);
      for (size_t step = first; step < end; ++step) {
        enqueue_steps(step, step + 1);
        timer_->stamp(step + 1);
      }
      if (end == steps_.size()) timer_->stamp(end + 1);
    };
    if (!recorded || first == end) return work();
    void* recording = recording_of(INT64_MIN + static_cast<int64_t>(first), work);
    tenon::check(device_.calls.replay(device_.calls.self, recording));
  };
  timer_->begin_run();
  size_t next = 0;
  for (const size_t index : host_steps_) {
    run_part(std::exchange(next, index + 1), index, replays);
    run_part(index, index + 1, false);
  }
  run_part(next, steps_.size(), replays);
  timer_->end_run();
  if (replays) note_written();
}
