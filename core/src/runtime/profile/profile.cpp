// The process's profile, and the functions of profile.h.
#include "runtime/profile/profile.hpp"

#include <atomic>
#include <mutex>

#include "runtime/profile/hooks.hpp"
#include "runtime/profile/timer.hpp"
#include "runtime/program.hpp"
#include "tenon/profile.h"

namespace tenon::profile {
namespace {

// Of one name. It bounds the trace of a long run.
constexpr size_t kMostSpans = 2000;

std::atomic<Profile*> running;
// Measuring ceilings adds programs and spans.
std::recursive_mutex profile_mutex;

int thread_number() {
  static std::atomic<int> threads;
  thread_local const int kNumber = ++threads;
  return kNumber;
}

void measure(Target& target) {
  const Span span("measure the ceilings");
  target.ceilings = measure_ceilings(*std::exchange(target.device, nullptr), target.options);
}

Target& target_for(Profile& profile, const tenon_device& device,
                   const tenon_session_options& options) {
  const std::string id(AttrsView(&device.facts).string("id"));
  const auto known = std::ranges::find_if(profile.targets, [&](const Target& target) {
    return target.id == id && target.options.precision == options.precision;
  });
  return known != profile.targets.end() ? *known
                                        : profile.targets.emplace_back(id, options, &device);
}

std::unique_ptr<Profile> finish() {
  const std::scoped_lock lock(profile_mutex);
  require(running != nullptr, "no profile has been started");
  for (Target& target : running.load()->targets) {
    if (target.device != nullptr) measure(target);
  }
  std::unique_ptr<Profile> profile(running.exchange(nullptr));
  for (const ProfiledProgram& program : profile->programs) program.record->has_ended = true;
  std::erase_if(profile->programs, [](const ProfiledProgram& program) {
    return !program.record->is_shown || program.record->timed.empty();
  });
  return profile;
}

}  // namespace

Span::Span(const char* name) : name_(name), start_(running != nullptr ? host_nanoseconds() : 0) {}

Span::~Span() {
  if (start_ == 0) return;
  const int64_t end = host_nanoseconds();
  const std::scoped_lock lock(profile_mutex);
  Profile* profile = running;
  if (profile == nullptr || start_ < profile->start) return;
  std::vector<HostSpan>& spans = profile->spans[name_];
  if (spans.size() < kMostSpans) spans.push_back({thread_number(), start_, end});
}

void add_program(tenon_program& program, const tenon_graph& graph, const tenon_device& device,
                 const tenon_session_options& options) {
  Profile* profile = running;
  if (profile == nullptr) return;
  const std::scoped_lock lock(profile_mutex);
  profile->programs.push_back(
      {program.start_timing(graph), &target_for(*profile, device, options)});
}

Call::Call(const tenon_device& device, const Work& work) : device_(device) {
  Profile* profile = running;
  if (profile == nullptr) return;
  const std::scoped_lock lock(profile_mutex);
  const std::string shapes = text(Shape{work.rows, work.columns}, " by ", work.base_rows);
  std::shared_ptr<ProgramRecord>& record = profile->calls[text(work.name, shapes)];
  if (!record) {
    record = std::make_shared<ProgramRecord>();
    record->name = work.name;
    const Part part{.op = work.name,
                    .shapes = shapes,
                    .bytes = work.bytes,
                    .multiply_adds = work.multiply_adds};
    record->kernels = {{{part}, "searcher"}};
    const tenon_session_options options{.size = sizeof(options),
                                        .precision = device.calls.default_precision};
    profile->programs.push_back({record, &target_for(*profile, device, options)});
  }
  const int64_t number = record->runs++;
  if (record->timed.size() >= kMostSpans) return;
  record->timed.push_back({number, {}});
  record_ = record.get();
  device_.calls.wait(device_.calls.self);
  start_ = host_nanoseconds();
}

Call::~Call() {
  if (record_ == nullptr) return;
  device_.calls.wait(device_.calls.self);
  const int64_t end = host_nanoseconds();
  record_->timed.back().stamps = {start_, end, end};
}

void name_program(tenon_program* program, const char* name, const char* step) {
  if (program == nullptr || program->timer() == nullptr) return;
  ProgramRecord& record = program->timer()->record();
  record.name = name;
  record.step = step;
}

void leave_device(const tenon_device& device) {
  Profile* profile = running;
  if (profile == nullptr) return;
  const std::scoped_lock lock(profile_mutex);
  for (Target& target : profile->targets) {
    if (target.device == &device) measure(target);
  }
}

}  // namespace tenon::profile

tenon_status tenon_profile_start() {
  using namespace tenon::profile;
  return tenon::guard([] {
    tenon::require(running == nullptr, "a profile has been started already");
    thread_number();
    running = new Profile;
  });
}

tenon_status tenon_profile_finish(const char** report, const char** trace) {
  using namespace tenon;
  return guard([&] {
    static std::string last_report;
    static std::string last_trace;
    require(report != nullptr && trace != nullptr, "the place for the report or the trace is null");
    const std::unique_ptr<profile::Profile> ended = profile::finish();
    *report = (last_report = report_json(*ended)).c_str();
    *trace = (last_trace = trace_json(*ended)).c_str();
  });
}
