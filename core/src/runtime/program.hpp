// A compiled graph: its kernels, where their buffers lie, and its recordings.
#pragma once

#include "compiler/passes/fuse.hpp"
#include "tenon/backend.hpp"
#include "tenon/session.h"

namespace tenon {

struct State {
  tenon_type type{};
  size_t bytes = 0;
  void* memory = nullptr;
  uint64_t revision = 1;
};

using States = std::map<std::string, State, std::less<>>;

// A node of a compiled program, and how the backend runs it.
struct KernelUse {
  size_t origin;
  std::string op;
  std::string method;
};

namespace profile {
class Timer;
struct ProgramRecord;
}  // namespace profile

}  // namespace tenon

struct tenon_program : tenon::Interface {
  tenon_program(const tenon_graph& graph, const tenon_device& device,
                const tenon_session_options& options);
  ~tenon_program() override;

  const std::map<std::string, tenon_type>& states() const { return lowered_.states; }
  size_t arena_bytes() const { return arena_bytes_; }
  size_t kernel_count() const { return steps_.size(); }
  std::vector<tenon::KernelUse> kernel_uses() const;

  void bind(tenon::States& states, std::byte* arena);
  // With `replays`, through recordings of many runs at a time.
  void run(int64_t times, bool replays);

  // From now on, some runs are timed. `graph` is the one that was compiled.
  std::shared_ptr<tenon::profile::ProgramRecord> start_timing(const tenon_graph& graph);
  // Null before that.
  tenon::profile::Timer* timer() const { return timer_.get(); }

 private:
  static constexpr size_t kNoMemory = SIZE_MAX;

  struct Step {
    tenon::NodeList nodes;
    tenon_kernel kernel{};
    std::shared_ptr<void> owner;    // releases the kernel
    std::shared_ptr<void> guards;   // releases what stands around it
    std::vector<int64_t> storages;  // by buffer
    size_t workspace_offset = 0;

    std::vector<void*> buffers;
    std::vector<const tenon::State*> states;  // by buffer; null for a temporary
    std::vector<uint64_t> revisions;
    std::vector<tenon::State*> written;
  };

  Step prepare(tenon::NodeList nodes, const tenon_session_options& options) const;
  void add_guards();
  void plan_memory();
  void enqueue_steps(size_t first, size_t end);
  void enqueue(int64_t times);
  void* recording_of(int64_t key, const std::function<void()>& work);
  void replay(int64_t times);
  void note_written();

  void run_timing_some(int64_t times, bool replays);
  void run_timed(bool replays);

  void place_exchanges();
  void finish_exchanges(const tenon_link& link);
  void replay_around_host_steps(int64_t times);

  const tenon_device& device_;
  tenon::Lowered lowered_;
  std::vector<tenon::Storage> storages_;
  std::vector<size_t> offsets_;  // by storage
  size_t arena_bytes_ = 0;
  std::byte* arena_ = nullptr;
  std::vector<Step> steps_;
  std::vector<size_t> host_steps_;  // the exchanges that no recording can hold
  // By the number of runs in each or, for a part between host steps, by -1 less its first step.
  // A timed part goes by INT64_MIN plus its first step.
  std::map<int64_t, void*> recordings_;
  std::shared_ptr<tenon::profile::Timer> timer_;
};
