#include <hwy/targets.h>
#include <unistd.h>

#include "device.hpp"
#include "machine.hpp"
#include "onednn_import.hpp"

namespace tenon::cpu {
namespace {

// For the planner of private steps. About this many of a product's multiplications take as long as
// gathering a single element, and as a step's work on one activation.
constexpr int64_t kGatherCost = 48;
constexpr int64_t kProductRate = 32;

Attrs describe_device(int32_t /*index*/) {
  const Machine machine;
  Attrs facts{{"name", machine.processor_name()},
              {"memory_bytes", machine.total_bytes()},
              {"threads", machine.threads()},
              {"gather_cost", kGatherCost},
              {"product_rate", kProductRate},
              {"tf32_is_fp32", true},
              {"is_host", true},
              {"instruction_set", hwy::TargetName(hwy::SupportedAndGeneratedTargets().front())}};
  const int64_t cache_per_core = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (cache_per_core > 0) facts.emplace_back("cache_bytes", cache_per_core * machine.threads());
  return facts;
}

std::unique_ptr<Device> open_device(int32_t /*index*/, int32_t threads) {
  const int allowed = Machine().threads();
  return std::make_unique<CpuDevice>(threads == 0 ? allowed : std::min(threads, allowed));
}

Attrs describe_libraries() {
  const dnnl_version_t& version = *dnnl_version();
  return {{"oneDNN", text(version.major, ".", version.minor, ".", version.patch)},
          {"Highway", text(HWY_MAJOR, ".", HWY_MINOR, ".", HWY_PATCH)}};
}

void offer(const Registrar& registrar) {
  register_backend(registrar, {"cpu", "The processor, through oneDNN and vectorised loops"},
                   {0, [] { return 1; }, describe_device, open_device, describe_libraries});
}

}  // namespace
}  // namespace tenon::cpu

TENON_PLUGIN("cpu", TENON_VERSION, tenon::cpu::offer)
