#include "machine.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <fstream>
#include <thread>

namespace tenon::cpu {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kGiB = uint64_t{1} << 30;

class Limits : public ::testing::Test {
 protected:
  void SetUp() override {
    unsetenv("SLURM_CPUS_PER_TASK");
    write("proc/meminfo", "MemTotal:  16777216 kB\nMemFree:  1 kB\nMemAvailable:  8388608 kB\n");
  }
  void TearDown() override {
    unsetenv("SLURM_CPUS_PER_TASK");
    fs::remove_all(root);
  }

  void write(const fs::path& file, const std::string& text) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  }

  const fs::path root = fs::temp_directory_path() / ("tenon-machine-" + std::to_string(getpid()));
  const Machine machine{root};
};

class ThreadLimits : public Limits {
 protected:
  void SetUp() override {
    Limits::SetUp();
    cores = machine.threads();
    if (cores < 2) GTEST_SKIP() << "a limit cannot show on one core";
  }

  int cores = 0;
};

TEST_F(Limits, WithoutACgroupAreTheMachines) {
  write("proc/cpuinfo", "processor\t: 0\nmodel\t\t: 85\nmodel name\t: Some Chip @ 2.00GHz\n");
  EXPECT_EQ(machine.processor_name(), "Some Chip @ 2.00GHz");
  EXPECT_EQ(machine.total_bytes(), 16 * kGiB);
  EXPECT_EQ(machine.free_bytes(), 8 * kGiB);
}

TEST_F(Limits, OfAnAncestorCountAndCachedFilesAreFree) {
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", std::to_string(4 * kGiB));
  write("sys/fs/cgroup/job/memory.current", std::to_string(3 * kGiB));
  write("sys/fs/cgroup/job/memory.stat", "inactive_file 1073741824\nactive_file 1073741824\n");
  EXPECT_EQ(machine.total_bytes(), 4 * kGiB);
  EXPECT_EQ(machine.free_bytes(), 3 * kGiB);
}

TEST_F(Limits, OfVersionOneCountAndMayBeExceeded) {
  write("proc/self/cgroup", "4:memory:/job\n3:cpuset:/\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", std::to_string(2 * kGiB));
  write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", std::to_string(3 * kGiB));
  EXPECT_EQ(machine.total_bytes(), 2 * kGiB);
  EXPECT_EQ(machine.free_bytes(), 0);
  write("sys/fs/cgroup/memory/job/memory.stat", "active_file 1\ntotal_active_file 2147483648\n");
  EXPECT_EQ(machine.free_bytes(), kGiB);
}

TEST_F(Limits, OnTheAddressSpaceCountLessWhatIsMapped) {
  write("proc/self/status", "VmPeak:\t 2097152 kB\nVmSize:\t 1048576 kB\n");
  for (const auto& [soft, free] :
       {std::pair("unlimited", 8 * kGiB), {"3221225472", 2 * kGiB}, {"4096", 0}}) {
    write("proc/self/limits",
          std::string("Max address space   ") + soft + "   unlimited   bytes\n");
    EXPECT_EQ(machine.free_bytes(), free) << soft;
  }
}

TEST_F(Limits, OnDataCountNoMappedFileAndLeaveRoomForTheProcess) {
  write("proc/self/status", "VmSize:\t 4194304 kB\nVmData:\t 65536 kB\n");
  for (const auto& [limit, free] : {std::pair(928, 700), {96, 14}, {32, 0}}) {
    write("proc/self/limits", "Max data size   " + std::to_string(limit << 20) + "  unlimited\n");
    EXPECT_EQ(machine.free_bytes(), free << 20) << limit;
  }
}

TEST_F(ThreadLimits, FollowTheQuota) {
  write("proc/self/cgroup", "0::/job\n");
  for (const auto& [quota, threads] :
       {std::pair("max 100000", cores), {"150000 100000", 1}, {"1000 100000", 1}, {"", cores}}) {
    write("sys/fs/cgroup/job/cpu.max", quota);
    EXPECT_EQ(machine.threads(), threads) << quota;
  }
}

TEST_F(ThreadLimits, FollowTheQuotaOfAContainerThatSeesOnlyItsOwnCgroup) {
  write("proc/self/cgroup", "2:cpu,cpuacct:/docker/1234\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(machine.threads(), cores);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(machine.threads(), 1);
}

TEST_F(ThreadLimits, FollowSlurm) {
  for (const auto& [allotted, threads] :
       {std::pair("1", 1), {"100000", cores}, {"", cores}, {"many", cores}}) {
    setenv("SLURM_CPUS_PER_TASK", allotted, 1);
    EXPECT_EQ(machine.threads(), threads) << allotted;
  }
}

TEST_F(ThreadLimits, FollowAffinity) {
  std::thread([&] {
    cpu_set_t mask{};
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
    EXPECT_EQ(machine.threads(), 1);
  }).join();
}

}  // namespace
}  // namespace tenon::cpu
