#include "training/folder/slurm.hpp"

#include <cstdlib>

namespace tenon::runs {

Json describe_slurm_job() {
  if (std::getenv("SLURM_JOB_ID") == nullptr) return nullptr;
  Json job;
  const auto number = [&](const char* key, const char* variable) {
    if (const char* value = std::getenv(variable)) job[key] = std::strtoll(value, nullptr, 10);
  };
  const auto name = [&](const char* key, const char* variable) {
    if (const char* value = std::getenv(variable)) job[key] = value;
  };
  number("job_id", "SLURM_JOB_ID");
  number("array_job_id", "SLURM_ARRAY_JOB_ID");
  number("array_task_id", "SLURM_ARRAY_TASK_ID");
  name("cluster", "SLURM_CLUSTER_NAME");
  name("partition", "SLURM_JOB_PARTITION");
  name("nodes", "SLURM_JOB_NODELIST");
  // Slurm sets it only after a restart.
  job["restart_count"] = 0;
  number("restart_count", "SLURM_RESTART_COUNT");
  return job;
}

}  // namespace tenon::runs
