#include "runtime/ranks/launcher.hpp"

#include <charconv>
#include <cstdlib>
#include <cstring>

namespace tenon::ranks {
namespace {

int32_t number_in(const char* variable) {
  int32_t number = 0;
  if (const char* digits = std::getenv(variable)) {
    std::from_chars(digits, digits + std::strlen(digits), number);
  }
  return number;
}

}  // namespace

Launch read_launch() {
  if (wanted_collectives() == "none") return {};
  // mpirun comes first, since it may run within a step of Slurm's.
  for (const auto& [count, rank] : {std::pair("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
                                    std::pair("PMI_SIZE", "PMI_RANK")}) {
    if (number_in(count) > 0) return {number_in(rank), number_in(count), count};
  }
  // SLURM_NTASKS is set in a batch script too, and a shell from `srun --pty` is one process.
  const char* tasks = "SLURM_STEP_NUM_TASKS";
  if (number_in(tasks) < 1 || std::getenv("SLURM_PTY_PORT") != nullptr) return {};
  return {number_in("SLURM_PROCID"), number_in(tasks), tasks};
}

std::string wanted_collectives() {
  const char* name = std::getenv("TENON_COLLECTIVES");
  return name != nullptr ? name : "";
}

}  // namespace tenon::ranks
