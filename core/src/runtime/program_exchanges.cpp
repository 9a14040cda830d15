// The parts of a program that only several ranks need.
#include "compiler/passes/exchanges.hpp"
#include "runtime/program.hpp"
#include "runtime/ranks/kernels.hpp"
#include "runtime/ranks/team.hpp"

namespace {

std::set<int64_t> storages_of(const tenon::ValueList& values) {
  std::set<int64_t> storages;
  for (const tenon_value* value : values) storages.insert(value->storage);
  return storages;
}

bool touches(const tenon::ValueList& values, const std::set<int64_t>& storages) {
  return std::ranges::any_of(
      values, [&](const tenon_value* value) { return storages.contains(value->storage); });
}

}  // namespace

// An exchange on a link runs until a step needs its results or overwrites its inputs. The step that
// finishes it names those storages, which keeps the arena from reusing them before.
void tenon_program::finish_exchanges(const tenon_link& link) {
  std::set<int64_t> read;
  std::set<int64_t> written;
  const auto finish = [&] {
    Step& step = steps_.emplace_back();
    step.kernel = tenon::ranks::finishing_kernel(link);
    step.owner.reset(step.kernel.self, step.kernel.release);
    read.merge(std::exchange(written, {}));
    step.storages.assign(read.begin(), read.end());
    read.clear();
  };
  for (Step& step : std::exchange(steps_, {})) {
    const auto waits = [&](const tenon_node* node) {
      return touches(node->inputs, written) || touches(node->results(), read);
    };
    if (std::ranges::any_of(step.nodes, waits)) finish();
    if (const tenon_node& node = *step.nodes.front(); tenon::is_exchange(node)) {
      read.merge(storages_of(node.inputs));
      written.merge(storages_of(node.results()));
    }
    steps_.push_back(std::move(step));
  }
  if (!written.empty()) finish();
}

void tenon_program::place_exchanges() {
  if (const tenon_link* link = device_.team->link()) return finish_exchanges(*link);
  for (size_t index = 0; index < steps_.size(); ++index) {
    if (tenon::is_exchange(*steps_[index].nodes.front())) host_steps_.push_back(index);
  }
}

void tenon_program::replay_around_host_steps(int64_t times) {
  const auto replay_part = [&](size_t first, size_t end) {
    if (first == end) return;
    const auto key = -1 - static_cast<int64_t>(first);
    void* recording = recording_of(key, [&] { enqueue_steps(first, end); });
    tenon::check(device_.calls.replay(device_.calls.self, recording));
  };
  for (int64_t run = 0; run < times; ++run) {
    size_t next = 0;
    for (const size_t index : host_steps_) {
      replay_part(std::exchange(next, index + 1), index);
      enqueue_steps(index, index + 1);
    }
    replay_part(next, steps_.size());
  }
}
