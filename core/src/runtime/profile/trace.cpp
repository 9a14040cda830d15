// A profile in Chrome's trace event format.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "runtime/profile/floors.hpp"
#include "runtime/profile/profile.hpp"

namespace tenon::profile {
namespace {

constexpr int kVersion = 1;
// The processes, whose threads are numbered on from these.
constexpr int kHost = 1;
constexpr int kDevice = 1'000'000;
// Of one program. Runs are whole, and at least one is there.
constexpr size_t kMostKernels = 10'000;
// Readers round the times, and slices that then overlap are dropped.
constexpr int64_t kLeastGapNanoseconds = 2;

class Trace {
 public:
  explicit Trace(int64_t start) : start_(start) {}

  void name(int process, const char* process_name, int thread, const std::string& thread_name) {
    for (const auto& [what, name] : {std::pair<const char*, std::string>("process", process_name),
                                     std::pair<const char*, std::string>("thread", thread_name)}) {
      add(fmt::format(R"("ph":"M","name":"{}_name","args":{})", what, dump({{"name", name}})),
          process, thread);
    }
  }

  // `fields` are a JSON object's.
  void slice(int process, int thread, int64_t start, int64_t end, std::string_view fields) {
    add(fmt::format(R"("ph":"X","ts":{:.3f},"dur":{:.3f},{})",
                    static_cast<double>(start - start_) / 1e3,
                    static_cast<double>(std::max<int64_t>(end - start, 0)) / 1e3,
                    fields.substr(1, fields.size() - 2)),
        process, thread);
  }

  std::string text() const {
    return fmt::format(R"({{"otherData":{{"format":"tenon-trace","version":{}}},)"
                       R"("displayTimeUnit":"ns","traceEvents":[{}]}})"
                       "\n",
                       kVersion, events_);
  }

 private:
  void add(const std::string& fields, int process, int thread) {
    events_ += fmt::format("{}\n{{\"pid\":{},\"tid\":{},{}}}", events_.empty() ? "" : ",", process,
                           thread, fields);
  }

  int64_t start_;
  std::string events_;
};

std::string kernel_fields(const KernelRecord& kernel, const Ceilings& ceilings) {
  const Floor floor(kernel, ceilings);
  const Part& part = kernel.parts[floor.largest_part()];
  Json details = describe_kernel(kernel, floor);
  details["floor_us"] = floor.seconds * 1e6;
  const std::string op = part.op.substr(part.op.starts_with("tenon.") ? part.op.find('.') + 1 : 0);
  return dump(
      {{"name", fmt::format("{} ({}{})", op, part.layer, part.backward ? ", backward" : "")},
       {"cat", "kernel"},
       {"args", details}});
}

void add_runs(Trace& trace, int thread, const ProgramRecord& program, const Ceilings& ceilings) {
  std::vector<std::string> fields;
  fields.reserve(program.kernels.size());
  for (const KernelRecord& kernel : program.kernels) {
    fields.push_back(kernel_fields(kernel, ceilings));
  }
  const int64_t gap =
      std::max<int64_t>(std::llround(program.stamp_seconds() * 1e9), kLeastGapNanoseconds);
  const size_t timed = program.timed.size();
  const size_t shown = std::clamp<size_t>(kMostKernels / (fields.size() + 1), 1, timed);
  for (size_t i = 1; i <= shown; ++i) {
    const auto& [number, stamps] = program.timed[i * timed / shown - 1];
    trace.slice(kDevice, thread, stamps.front(), stamps.back(),
                dump({{"name", program.name}, {"cat", "program"}, {"args", {{"run", number}}}}));
    for (size_t kernel = 0; kernel < fields.size(); ++kernel) {
      trace.slice(kDevice, thread, stamps[kernel], stamps[kernel + 1] - gap, fields[kernel]);
    }
  }
}

}  // namespace

std::string trace_json(const Profile& profile) {
  Trace trace(profile.start);
  std::set<int> threads;
  for (const auto& [name, spans] : profile.spans) {
    const std::string fields = dump({{"name", name}, {"cat", "phase"}});
    for (const auto& [thread, start, end] : spans) {
      if (threads.insert(thread).second) {
        trace.name(kHost, "host", thread, fmt::format("thread {}", thread));
      }
      trace.slice(kHost, thread, start, end, fields);
    }
  }
  int thread = kDevice;
  for (const Target& target : profile.targets) {
    trace.name(kDevice, "device", thread, target.id);
    for (const auto& [record, own] : profile.programs) {
      if (own == &target) add_runs(trace, thread, *record, target.ceilings);
    }
    ++thread;
  }
  return trace.text();
}

}  // namespace tenon::profile
