#include "runtime/ranks/placement.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <array>
#include <cstdlib>

#include "runtime/ranks/world.hpp"

namespace tenon::ranks {
namespace {

// One cpu_set_t holds only 1,024 CPUs.
using Cores = std::array<cpu_set_t, 8>;

bool overlap(const Cores& some, const Cores& others) {
  Cores both{};
  CPU_AND_S(sizeof(Cores), both.data(), some.data(), others.data());
  return CPU_COUNT_S(sizeof(Cores), both.data()) > 0;
}

}  // namespace

int32_t Placement::threads(int32_t allowed) const {
  // Below the affinity mask, the limit is Slurm's for each task, or else a quota for all together.
  const bool shares_quota = allowed < cores && std::getenv("SLURM_CPUS_PER_TASK") == nullptr;
  return std::max(1,
                  std::min(shares_quota ? allowed / local_count : allowed, cores / core_sharers));
}

Placement find_placement() {
  utsname system{};
  uname(&system);
  Cores cores{};
  sched_getaffinity(0, sizeof(cores), cores.data());
  Placement placement{system.nodename, 0, 0, CPU_COUNT_S(sizeof(cores), cores.data()), 1};

  const std::vector<std::string> machines = world().gather(placement.machine);
  const std::vector<Cores> masks = world().gather(cores);
  for (int32_t rank = 0; rank < world().count(); ++rank) {
    if (machines[rank] != placement.machine) continue;
    if (rank < world().rank()) ++placement.local_rank;
    if (rank != world().rank() && overlap(cores, masks[rank])) ++placement.core_sharers;
    ++placement.local_count;
  }
  return placement;
}

}  // namespace tenon::ranks
