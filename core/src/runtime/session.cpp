#include "tenon/session.h"

#include <chrono>
#include <optional>

#include "compiler/passes/memory.hpp"
#include "runtime/profile/hooks.hpp"
#include "runtime/program.hpp"
#include "runtime/ranks/team.hpp"
#include "runtime/states.hpp"
#include "runtime/transfers.hpp"

using tenon::check;
using tenon::guard;
using tenon::non_null;
using tenon::require;

struct tenon_session : tenon::Interface {
  tenon_session(const tenon_device& device, const tenon_session_options& options)
      : device_(device), calls_(device.calls), options_(options) {
    options_.precision = device.precision_for(options.precision);
    if (options.guards != 0) options_.no_replay = 1;
    usage_.precision = options_.precision;
    check(calls_.free_bytes(calls_.self, &usage_.available_bytes));
    if (device.team) usage_.available_bytes /= device.team->sharers();
    if (options.max_memory != 0) {
      usage_.available_bytes = std::min(usage_.available_bytes, options.max_memory);
    }
    earlier_busy_seconds_ = device_busy_seconds();
  }

  ~tenon_session() override {
    calls_.wait(calls_.self);
    programs_.clear();
    if (memory_ != nullptr) calls_.deallocate(calls_.self, memory_);
    for (void* block : added_memory_) calls_.deallocate(calls_.self, block);
  }

  tenon_program* compile(const tenon_graph& graph) {
    require(memory_ == nullptr || reopened_, "a session cannot compile once it has allocated");
    require(graph.registry == device_.registry, "the graph belongs to another context");
    const tenon::profile::Span span("compile");
    auto program = std::make_unique<tenon_program>(graph, device_, options_);
    for (const auto& [name, type] : program->states()) {
      const auto known = states_.find(name);
      if (known == states_.end()) continue;
      require(tenon::same_type(known->second.type, type), "the state '", name, "' is ",
              tenon::type_name(known->second.type), " in one program and ", tenon::type_name(type),
              " in another");
    }
    for (const auto& [name, type] : program->states()) {
      const auto bytes = static_cast<size_t>(tenon::element_count(tenon::shape_of(type)) *
                                             tenon::element_bytes(type.dtype));
      if (states_.emplace(name, tenon::State{type, bytes}).second) {
        usage_.state_bytes += tenon::aligned(bytes);
      }
    }
    usage_.arena_bytes = std::max<uint64_t>(usage_.arena_bytes, program->arena_bytes());
    tenon::profile::add_program(*program, graph, device_, options_);
    return programs_.emplace_back(std::move(program)).get();
  }

  void allocate() {
    require(memory_ == nullptr, "the session has allocated already");
    const tenon::profile::Span span("load kernels and allocate");
    const uint64_t needed = usage_.state_bytes + usage_.arena_bytes;
    require_available(needed);
    if (calls_.finish_preparing != nullptr) check(calls_.finish_preparing(calls_.self));
    const tenon_status status =
        calls_.allocate(calls_.self, std::max(needed, tenon::kBufferAlignment), &memory_);
    if (status == TENON_ERROR_MEMORY) explain_failed_allocation(needed);
    check(status);
    arena_ = place_states(memory_);
    for (const auto& program : programs_) program->bind(states_, arena_);
  }

  void reopen() { reopened_ = {usage_, programs_.size()}; }

  bool allocate_added() {
    const auto [before, programs] = std::exchange(reopened_, std::nullopt).value();
    if (usage_.arena_bytes > before.arena_bytes ||
        usage_.state_bytes + usage_.arena_bytes > usage_.available_bytes) {
      return false;
    }
    if (calls_.finish_preparing != nullptr) check(calls_.finish_preparing(calls_.self));
    const uint64_t bytes =
        std::max(usage_.state_bytes - before.state_bytes, tenon::kBufferAlignment);
    void* block = nullptr;
    const tenon_status status = calls_.allocate(calls_.self, bytes, &block);
    if (status == TENON_ERROR_MEMORY) return false;
    check(status);
    place_states(added_memory_.emplace_back(block));
    for (const auto& program : std::span(programs_).subspan(programs))
      program->bind(states_, arena_);
    return true;
  }

  void write(const char* name, const void* from, size_t bytes) {
    tenon::State& state = find_state(name, from, bytes);
    device_.upload(state.memory, from, bytes);
    ++state.revision;
    usage_.uploaded_bytes += bytes;
  }

  void read(const char* name, void* to, size_t bytes) {
    device_.download(to, find_state(name, to, bytes).memory, bytes);
    usage_.downloaded_bytes += bytes;
  }

  void read(const tenon::StatePart& part, void* to) {
    device_.download(to, start_of(part), part.bytes);
    usage_.downloaded_bytes += part.bytes;
  }

  void write(const tenon::StatePart& part, const void* from) {
    device_.upload(start_of(part), from, part.bytes);
    note_written(part);
  }

  void write_ahead(const tenon::StatePart& part, const std::function<void(char*)>& fill) {
    if (calls_.stage == nullptr || calls_.upload_staged == nullptr) {
      staged_.resize(std::max(staged_.size(), part.bytes));
      fill(staged_.data());
      return write(part, staged_.data());
    }
    void* staged = nullptr;
    check(calls_.stage(calls_.self, part.bytes, &staged));
    fill(static_cast<char*>(staged));
    check(calls_.upload_staged(calls_.self, start_of(part), part.bytes));
    device_.life->uploaded_bytes += part.bytes;
    note_written(part);
  }

  void* lend(const tenon::StatePart& part) {
    ++find_state(part.state.c_str()).revision;
    return start_of(part);
  }

  void copy(const char* to, size_t offset, const char* from, size_t bytes) {
    tenon::State& target = find_state(to);
    const tenon::State& source = find_state(from);
    require(&target != &source, "the state '", to, "' cannot be copied into itself");
    require(bytes <= source.bytes && offset <= target.bytes && bytes <= target.bytes - offset,
            bytes, " bytes of '", from, "' do not fit at byte ", offset, " of '", to, "'");
    check(calls_.copy(calls_.self, static_cast<std::byte*>(target.memory) + offset, source.memory,
                      bytes));
    ++target.revision;
  }

  void run(tenon_program* program, int64_t times) {
    require(memory_ != nullptr, "the session has not allocated yet");
    require(std::ranges::any_of(programs_, [&](const auto& own) { return own.get() == program; }),
            "the program belongs to another session");
    require(times >= 0, "a program cannot run ", times, " times");
    device_.stop_if_interrupted();

    const auto start = std::chrono::steady_clock::now();
    if (calls_.mark_busy != nullptr) check(calls_.mark_busy(calls_.self, 1));
    program->run(times, calls_.replay != nullptr && options_.no_replay == 0);
    if (calls_.mark_busy != nullptr) check(calls_.mark_busy(calls_.self, 0));
    host_time_in_programs_ += std::chrono::steady_clock::now() - start;
  }

  size_t state_bytes(const std::string& name) const {
    return states_.contains(name) ? states_.at(name).bytes : 0;
  }

  uint64_t traffic() const { return device_.life->uploaded_bytes + device_.life->downloaded_bytes; }

  void wait() const { check(calls_.wait(calls_.self)); }

  tenon_session_usage usage() const {
    tenon_session_usage usage = usage_;
    usage.busy_seconds = calls_.busy_seconds == nullptr
                             ? host_time_in_programs_.count()
                             : device_busy_seconds() - earlier_busy_seconds_;
    return usage;
  }

 private:
  // Those that have no memory yet. Gives the address after them.
  std::byte* place_states(void* block) {
    auto* next = static_cast<std::byte*>(block);
    for (auto& [name, state] : states_) {
      if (state.memory != nullptr) continue;
      state.memory = next;
      next += tenon::aligned(state.bytes);
    }
    return next;
  }

  void require_available(uint64_t needed) const {
    if (needed <= usage_.available_bytes) return;
    tenon::fail(TENON_ERROR_MEMORY, "the job needs ", needed, " bytes of device memory, and ",
                usage_.available_bytes, " are available");
  }

  // Preparing kernels takes memory too, so the device is asked again. TENON_ERROR_MEMORY is kept
  // for a plan that exceeds the available bytes, which is what its callers report.
  [[noreturn]] void explain_failed_allocation(uint64_t needed) {
    const std::string cause = tenon::host->last_error();
    uint64_t free_now = 0;
    check(calls_.free_bytes(calls_.self, &free_now));
    usage_.available_bytes = std::min(usage_.available_bytes, free_now);
    require_available(needed);
    tenon::fail(TENON_ERROR_FAILED, "the job's ", needed, " bytes fit in the ", free_now,
                " that the device reports as free, but allocating them failed (", cause,
                "); another limit or another process may be in the way");
  }

  tenon::State& find_state(const char* name) {
    require(memory_ != nullptr, "the session has not allocated yet");
    require(name != nullptr, "a state's name is null");
    const auto found = states_.find(std::string_view(name));
    require(found != states_.end(), "no program has a state named '", name, "'");
    return found->second;
  }

  tenon::State& find_state(const char* name, const void* host_memory, size_t bytes) {
    tenon::State& state = find_state(name);
    require(host_memory != nullptr, "the host's memory for the state '", name, "' is null");
    require(state.bytes == bytes, "the state '", name, "' has ", state.bytes, " bytes, not ",
            bytes);
    return state;
  }

  void* start_of(const tenon::StatePart& part) {
    const tenon::State& state = find_state(part.state.c_str());
    require(part.offset + part.bytes <= state.bytes, "the state '", part.state, "' ends too soon");
    return static_cast<std::byte*>(state.memory) + part.offset;
  }

  void note_written(const tenon::StatePart& part) {
    ++find_state(part.state.c_str()).revision;
    usage_.uploaded_bytes += part.bytes;
  }

  double device_busy_seconds() const {
    double seconds = 0;
    if (calls_.busy_seconds != nullptr) check(calls_.busy_seconds(calls_.self, &seconds));
    return seconds;
  }

  const tenon_device& device_;
  const tenon_device_interface& calls_;
  tenon_session_options options_;
  tenon_session_usage usage_{};
  double earlier_busy_seconds_ = 0;
  std::chrono::duration<double> host_time_in_programs_{};
  tenon::States states_;
  std::vector<std::unique_ptr<tenon_program>> programs_;
  void* memory_ = nullptr;
  std::byte* arena_ = nullptr;
  std::vector<void*> added_memory_;
  // While it is reopened: the usage and the number of programs before that.
  std::optional<std::pair<tenon_session_usage, size_t>> reopened_;
  std::vector<char> staged_;  // where the device lends no such memory
};

size_t tenon::state_bytes(const tenon_session& session, const std::string& state) {
  return session.state_bytes(state);
}

void tenon::reopen(tenon_session& session) { session.reopen(); }

bool tenon::allocate_added(tenon_session& session) { return session.allocate_added(); }

uint64_t tenon::device_traffic(const tenon_session& session) { return session.traffic(); }

namespace tenon {

size_t kernel_count(const tenon_program* program) {
  return program == nullptr ? 0 : program->kernel_count();
}

size_t arena_bytes(const tenon_program* program) {
  return program == nullptr ? 0 : program->arena_bytes();
}

void read_part(const Session& session, const StatePart& part, void* to) {
  session.get()->read(part, to);
}

void write_part(const Session& session, const StatePart& part, const void* from) {
  session.get()->write(part, from);
}

char* device_memory(const Session& session, const StatePart& part) {
  return static_cast<char*>(session.get()->lend(part));
}

void write_ahead(const Session& session, const StatePart& part,
                 const std::function<void(char*)>& fill) {
  session.get()->write_ahead(part, fill);
}

}  // namespace tenon

tenon_status tenon_session_create(tenon_device* device, const tenon_session_options* options,
                                  tenon_session** session) {
  return guard([&] {
    tenon_session*& result = non_null(session, "the result");
    result = new tenon_session(non_null(device, "the device"),
                               tenon::copy_sized(options, "the session's options"));
  });
}

void tenon_session_destroy(tenon_session* session) { delete session; }

tenon_status tenon_session_compile(tenon_session* session, const tenon_graph* graph,
                                   tenon_program** program) {
  return guard([&] {
    tenon_program*& result = non_null(program, "the result");
    result = non_null(session, "the session").compile(non_null(graph, "the graph"));
  });
}

tenon_status tenon_session_allocate(tenon_session* session) {
  return guard([&] { non_null(session, "the session").allocate(); });
}

tenon_status tenon_session_get_usage(tenon_session* session, tenon_session_usage* usage) {
  return guard(
      [&] { tenon::fill_sized(usage, non_null(session, "the session").usage(), "the usage"); });
}

tenon_status tenon_session_write(tenon_session* session, const char* state, const void* from,
                                 size_t bytes) {
  return guard([&] { non_null(session, "the session").write(state, from, bytes); });
}

tenon_status tenon_session_read(tenon_session* session, const char* state, void* to, size_t bytes) {
  return guard([&] { non_null(session, "the session").read(state, to, bytes); });
}

tenon_status tenon_session_copy(tenon_session* session, const char* to, size_t offset,
                                const char* from, size_t bytes) {
  return guard([&] { non_null(session, "the session").copy(to, offset, from, bytes); });
}

tenon_status tenon_session_run(tenon_session* session, tenon_program* program, int64_t times) {
  return guard([&] { non_null(session, "the session").run(program, times); });
}

tenon_status tenon_session_wait(tenon_session* session) {
  return guard([&] { non_null(session, "the session").wait(); });
}
