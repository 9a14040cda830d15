#include "runtime/profile/ceilings.hpp"

#include "runtime/profile/timer.hpp"
#include "runtime/program.hpp"
#include "tenon/ops.hpp"
#include "tenon/session.hpp"

namespace tenon::profile {
namespace {

// A ceiling is what the device does undisturbed.
constexpr Quantiles kQuickRuns{0.1, 0.5};
constexpr int64_t kRuns = 10;
constexpr int64_t kLaunchRuns = 100;
constexpr int64_t kFewestElements = int64_t{1} << 12;
constexpr int64_t kMostElements = int64_t{1} << 26;
// A product that takes this long is large enough.
constexpr double kLongProductSeconds = 0.002;

class Trials {
 public:
  Trials(tenon_device device, const tenon_session_options& options)
      : device_(std::move(device)), options_(options) {
    device_.team.reset();  // the other ranks take no part
  }

  double adding_seconds(int64_t elements, int64_t runs) {
    return seconds({elements}, runs, [](Value x) { assign("x", x + 1); });
  }

  double product_seconds(int64_t side) {
    return seconds({side, side}, kRuns, [](Value x) { assign("y", matmul(x, x, false, true)); });
  }

 private:
  // Of the kernel with the most multiplications in what `build` does with a random state.
  double seconds(const Shape& shape, int64_t runs, void (*build)(Value x)) {
    const Session session(&device_, options_);
    const auto compile = [&](const auto& emit_into) {
      tenon_graph graph;
      graph.registry = device_.registry;
      emit_into(Graph(&graph));
      tenon_program* program = session.compile(&graph);
      program->timer()->record().is_shown = false;
      return program;
    };
    tenon_program* fill = compile([&](Graph graph) {
      assign("x", random_uniform(constant(graph, TENON_I64, {}, 0), shape) - 0.5);
    });
    tenon_program* trial =
        compile([&](Graph graph) { build(state(graph, "x", TENON_F32, shape)); });
    session.allocate();
    session.run(fill);
    session.run(trial, runs);

    const ProgramRecord& record = trial->timer()->record();
    const auto chosen = std::ranges::max_element(record.kernels, {}, &KernelRecord::multiply_adds);
    constexpr double kLeastSeconds = 1e-9;
    return std::max(record.kernel_seconds(chosen - record.kernels.begin(), kQuickRuns),
                    kLeastSeconds);
  }

  tenon_device device_;
  tenon_session_options options_;
};

// The trials grow, so the first that does not fit ends them.
void while_it_fits(const std::function<void()>& measure) {
  const tenon_status status = guard(measure);
  if (status == TENON_OK || status == TENON_ERROR_MEMORY) return;
  host->log(TENON_LOG_WARNING,
            text("the profile lacks one of the device's ceilings: ", host->last_error()).c_str());
}

}  // namespace

double Ceilings::memory_seconds(double bytes) const {
  if (bytes_per_second.empty()) return 0;
  // A kernel's data may lie in a cache. And a small trial is slow only for its launch.
  auto trial = bytes_per_second.upper_bound(bytes);
  if (trial != bytes_per_second.begin()) --trial;
  double best = 0;
  for (; trial != bytes_per_second.end(); ++trial) best = std::max(best, trial->second);
  return bytes / best;
}

double Ceilings::product_seconds(double multiply_adds) const {
  return multiply_adds_per_second > 0 ? multiply_adds / multiply_adds_per_second : 0;
}

Ceilings measure_ceilings(const tenon_device& device, const tenon_session_options& options) {
  Ceilings ceilings;
  Trials trials(device, options);
  while_it_fits([&] {
    ceilings.launch_seconds = trials.adding_seconds(1, kLaunchRuns);
    for (int64_t elements = kFewestElements; elements <= kMostElements; elements *= 4) {
      const auto bytes = static_cast<double>(2 * sizeof(float) * elements);
      const double seconds = trials.adding_seconds(elements, kRuns);
      ceilings.bytes_per_second[bytes] = bytes / std::max(seconds, ceilings.launch_seconds);
    }
  });
  while_it_fits([&] {
    for (const int64_t side : {256, 1024, 2048, 4096}) {
      const double seconds = trials.product_seconds(side);
      ceilings.multiply_adds_per_second = std::max(
          ceilings.multiply_adds_per_second, static_cast<double>(side * side * side) / seconds);
      if (seconds > kLongProductSeconds) break;
    }
  });
  return ceilings;
}

}  // namespace tenon::profile
