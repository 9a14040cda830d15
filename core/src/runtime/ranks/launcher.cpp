#include "runtime/ranks/launcher.hpp"

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>

namespace tenon::ranks {
namespace {

int32_t number_in(const char* variable) {
  int32_t number = 0;
  if (const char* digits = std::getenv(variable)) {
    std::from_chars(digits, digits + std::strlen(digits), number);
  }
  return number;
}

Launch launch_in(const char* count, const char* rank) {
  return number_in(count) > 0 ? Launch{number_in(rank), number_in(count), count} : Launch{};
}

// Under a shell from `srun --pty`: whether a nested srun started this process.
bool is_nested_task() {
  // Only the shell's own children have its terminal.
  if (std::ifstream("/dev/tty")) return false;
  // A batch script is its node's only task, whatever the inherited step had there.
  const char* on_node = std::getenv("SLURM_GTIDS");
  return on_node == nullptr || std::string_view(on_node) != "0" ||
         number_in("SLURM_STEP_TASKS_PER_NODE") < 2;
}

}  // namespace

Launch read_launch() {
  if (wanted_collectives() == "none") return {};
  // mpirun comes first, since it may run within a step of Slurm's.
  if (number_in("OMPI_COMM_WORLD_SIZE") > 0) {
    return launch_in("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK");
  }
  // All that an interactive shell starts inherits the variables of the shell's own step. A nested
  // srun renews Slurm's, and MPICH's launcher, which sets MPI_LOCALNRANKS, renews PMI's.
  if (std::getenv("SLURM_PTY_PORT") == nullptr || number_in("MPI_LOCALNRANKS") > 0) {
    if (number_in("PMI_SIZE") > 0) return launch_in("PMI_SIZE", "PMI_RANK");
  } else if (!is_nested_task()) {
    return {};
  }
  // SLURM_NTASKS is set in a batch script too.
  return launch_in("SLURM_STEP_NUM_TASKS", "SLURM_PROCID");
}

std::string wanted_collectives() {
  const char* name = std::getenv("TENON_COLLECTIVES");
  return name != nullptr ? name : "";
}

}  // namespace tenon::ranks
