#include "base/shared_file.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

namespace tenon::files {
namespace {

TEST(SharedFile, FindsTheMountsWhoseLocksStayOnOneMachine) {
  const std::string table = temporary_beside(testing::TempDir() + "mounts");
  std::ofstream(table) << "server:/ / nfs rw,nolock,local_lock=all 0 0\n"
                          "server:/home /home nfs4 rw,vers=4.2,local_lock=none 0 0\n"
                          "server:/lab /home/my\\040lab nfs rw,local_lock=flock,hard 0 0\n"
                          "server:/fast /scratch lustre rw,flock 0 0\n"
                          "server:/fast /scratch2 lustre rw,flock 0 0\n"
                          "server:/fast /scratch2 lustre rw,localflock 0 0\n";
  EXPECT_EQ(local_lock_option("/study", table), "nolock");
  EXPECT_EQ(local_lock_option("/home/study", table), "");
  EXPECT_EQ(local_lock_option("/home/my lab/study", table), "local_lock=flock");
  EXPECT_EQ(local_lock_option("/scratch/study", table), "");
  EXPECT_EQ(local_lock_option("/scratch2/study", table), "localflock");
  std::filesystem::remove(table);
}

}  // namespace
}  // namespace tenon::files
