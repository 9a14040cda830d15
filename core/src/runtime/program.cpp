#include "runtime/program.hpp"

#include <bit>
#include <cstdlib>

#include "compiler/passes/cast.hpp"
#include "compiler/passes/exchanges.hpp"
#include "compiler/passes/masks.hpp"
#include "compiler/passes/memory.hpp"
#include "compiler/passes/padding.hpp"
#include "compiler/passes/plan.hpp"
#include "registry/shield.hpp"
#include "runtime/guards.hpp"
#include "runtime/listing.hpp"
#include "runtime/ranks/kernels.hpp"

using tenon::check;

namespace {

// Enough to hide the gap between two replays, and still quick to record.
constexpr int64_t kKernelsPerRecording = 256;
// Runs of other lengths are made up of powers of two, so that recordings cannot pile up.
constexpr size_t kMaxRecordings = 3;

}  // namespace

tenon_program::tenon_program(const tenon_graph& graph, const tenon_device& device,
                             const tenon_session_options& options)
    : device_(device), lowered_(tenon::lower(graph, device, options.precision)) {
  const tenon_precision precision = options.precision;
  tenon::recompute_masks(lowered_);
  tenon::gather_before_widening(lowered_);
  if (precision == TENON_PRECISION_BF16) {
    tenon::cast_to_bf16(lowered_, tenon::AttrsView(&device.facts).flag("mixed_matmul"));
  }
  tenon::skip_padding(lowered_, device, precision);
  storages_ = tenon::fuse(lowered_, device.calls.max_fused_reduction);
  tenon::skip_padding_in_loops(lowered_);

  tenon_plan plan(lowered_.nodes, device);
  if (device.calls.claim != nullptr) check(device.calls.claim(device.calls.self, &plan, precision));
  const std::vector<tenon::NodeList> tasks = plan.tasks();
  if (std::getenv("TENON_LIST_PROGRAMS") != nullptr) {
    tenon::host->log(TENON_LOG_INFO, tenon::listing(tasks, storages_).c_str());
  }
  for (const tenon::NodeList& nodes : tasks) steps_.push_back(prepare(nodes, options));
  if (options.guards != 0) add_guards();
  if (device.team) place_exchanges();
  plan_memory();
}

tenon_program::~tenon_program() {
  for (const auto& [times, recording] : recordings_) {
    device_.calls.release_recording(device_.calls.self, recording);
  }
}

tenon_program::Step tenon_program::prepare(tenon::NodeList nodes,
                                           const tenon_session_options& options) const {
  Step step;
  step.nodes = std::move(nodes);
  step.kernel = tenon::sized<tenon_kernel>();
  const tenon_task task{sizeof(task),      step.nodes.data(),     step.nodes.size(),
                        options.precision, options.deterministic, options.data_independent};
  if (tenon::is_exchange(*step.nodes.front())) {
    step.kernel = tenon::ranks::exchange_kernel(device_, step.nodes.front());
  } else if (const auto* source = tenon::plugin_kernel(device_, *step.nodes.front())) {
    tenon::call_plugin(
        "a kernel", [&] { return source->table.prepare(source->self.get(), &task, &step.kernel); });
  } else {
    check(device_.calls.prepare(device_.calls.self, &task, &step.kernel));
  }
  if (const auto release = step.kernel.release) {
    step.owner.reset(step.kernel.self,
                     [=](void* self) { tenon::clean_up([&] { release(self); }); });
  }
  if (step.kernel.enqueue == nullptr) {
    tenon::fail(TENON_ERROR_FAILED, "the kernel for ", step.nodes.front()->op, " has no `enqueue`");
  }
  for (const tenon_node* node : step.nodes) {
    for (const tenon_value* input : node->inputs) step.storages.push_back(input->storage);
    for (const auto& output : node->outputs) step.storages.push_back(output->storage);
  }
  return step;
}

void tenon_program::add_guards() {
  for (Step& step : steps_) {
    if (tenon::is_exchange(*step.nodes.front())) continue;
    step.kernel = tenon::guarded_kernel(device_, step.nodes, step.kernel);
    step.guards.reset(step.kernel.self, step.kernel.release);
  }
}

std::vector<tenon::KernelUse> tenon_program::kernel_uses() const {
  std::vector<tenon::KernelUse> uses;
  for (const Step& step : steps_) {
    const char* method = step.kernel.method != nullptr ? step.kernel.method : "";
    for (const tenon_node* node : step.nodes) uses.push_back({node->origin, node->op, method});
  }
  return uses;
}

void tenon_program::plan_memory() {
  // One entry for each storage, then one for each step's workspace.
  std::vector<tenon::Lifetime> buffers(storages_.size());
  std::vector<int> mentions(storages_.size());
  for (size_t index = 0; index < steps_.size(); ++index) {
    for (const int64_t storage : steps_[index].storages) {
      if (mentions[storage]++ == 0) buffers[storage].first_task = index;
      buffers[storage].last_task = index;
    }
    buffers.push_back({steps_[index].kernel.workspace_bytes, index, index});
  }
  for (size_t storage = 0; storage < storages_.size(); ++storage) {
    tenon::Lifetime& buffer = buffers[storage];
    const bool in_arena = storages_[storage].state.empty() &&
                          (mentions[storage] == 1 || buffer.first_task != buffer.last_task);
    if (in_arena) buffer.bytes = storages_[storage].bytes;
  }

  const tenon::ArenaLayout layout = device_.calls.begin_recording != nullptr
                                        ? tenon::pack_arena_loosely(buffers)
                                        : tenon::pack_arena(buffers);
  arena_bytes_ = layout.bytes;
  for (size_t storage = 0; storage < storages_.size(); ++storage) {
    offsets_.push_back(buffers[storage].bytes == 0 ? kNoMemory : layout.offsets[storage]);
  }
  for (size_t index = 0; index < steps_.size(); ++index) {
    steps_[index].workspace_offset = layout.offsets[storages_.size() + index];
  }
}

void tenon_program::bind(tenon::States& states, std::byte* arena) {
  arena_ = arena;
  const auto state_of = [&](int64_t storage) {
    const std::string& name = storages_[storage].state;
    return name.empty() ? nullptr : &states.at(name);
  };
  for (Step& step : steps_) {
    for (const int64_t storage : step.storages) {
      const tenon::State* state = step.states.emplace_back(state_of(storage));
      void* temporary = offsets_[storage] == kNoMemory ? nullptr : arena + offsets_[storage];
      step.buffers.push_back(state != nullptr ? state->memory : temporary);
    }
    step.revisions.resize(step.buffers.size());
    for (const tenon_node* node : step.nodes) {
      for (const auto& output : node->outputs) {
        if (tenon::State* state = state_of(output->storage)) step.written.push_back(state);
      }
    }
  }
}

void tenon_program::enqueue_steps(size_t first, size_t end) {
  for (Step& step : std::span(steps_).subspan(first, end - first)) {
    for (size_t i = 0; i < step.states.size(); ++i) {
      if (step.states[i] != nullptr) step.revisions[i] = step.states[i]->revision;
    }
    const tenon_launch launch{sizeof(launch), device_.calls.stream, step.buffers.data(),
                              step.revisions.data(), arena_ + step.workspace_offset};
    tenon::call_plugin("a kernel", [&] { return step.kernel.enqueue(step.kernel.self, &launch); });
    for (tenon::State* state : step.written) ++state->revision;
  }
}

void tenon_program::enqueue(int64_t times) {
  for (int64_t run = 0; run < times; ++run) {
    device_.stop_if_interrupted();
    enqueue_steps(0, steps_.size());
  }
}

void* tenon_program::recording_of(int64_t key, const std::function<void()>& work) {
  if (const auto known = recordings_.find(key); known != recordings_.end()) return known->second;
  const tenon_device_interface& calls = device_.calls;
  void* recording = nullptr;
  check(calls.begin_recording(calls.self));
  try {
    work();
  } catch (...) {
    if (calls.end_recording(calls.self, &recording) == TENON_OK) {
      calls.release_recording(calls.self, recording);
    }
    throw;
  }
  check(calls.end_recording(calls.self, &recording));
  return recordings_[key] = recording;
}

void tenon_program::replay(int64_t times) {
  if (steps_.empty()) return;
  if (!host_steps_.empty()) replay_around_host_steps(std::exchange(times, 0));
  const int64_t most = std::max<int64_t>(1, kKernelsPerRecording / std::ssize(steps_));
  while (times > 0) {
    int64_t runs = std::min(times, most);
    if (runs < most && !recordings_.contains(runs) && recordings_.size() >= kMaxRecordings) {
      runs = static_cast<int64_t>(std::bit_floor<uint64_t>(runs));
    }
    check(device_.calls.replay(device_.calls.self, recording_of(runs, [&] { enqueue(runs); })));
    times -= runs;
  }
  note_written();
}

void tenon_program::note_written() {
  for (const Step& step : steps_) {
    for (tenon::State* state : step.written) ++state->revision;
  }
}

void tenon_program::run(int64_t times, bool replays) {
  if (timer_) return run_timing_some(times, replays);
  replays ? replay(times) : enqueue(times);
}
