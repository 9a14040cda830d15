// What this process may use of the machine.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace tenon::cpu {

class Machine {
 public:
  // `root` holds proc/ and sys/.
  explicit Machine(std::filesystem::path root = "/") : root_(std::move(root)) {}

  std::string processor_name() const;
  // The least of the affinity mask, the cgroup's quota and SLURM_CPUS_PER_TASK.
  int threads() const;
  // Both within the cgroup's limit, and the free bytes within RLIMIT_AS and RLIMIT_DATA too.
  uint64_t total_bytes() const;
  uint64_t free_bytes() const;

 private:
  uint64_t meminfo_bytes(const std::string& key) const;
  // What is left under one of the process's limits, if that is set.
  std::optional<uint64_t> left_under(const std::string& limit, const std::string& usage) const;

  std::filesystem::path root_;
};

}  // namespace tenon::cpu
