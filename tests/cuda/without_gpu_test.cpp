// The CUDA backend's disk cache, and what it says when it has no GPU.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <fstream>
#include <future>

#include "compiler/cache.hpp"
#include "runtime/diagnosis.hpp"

namespace tenon::cuda {
namespace {

namespace fs = std::filesystem;

// Sets a variable, or with null unsets it, for as long as it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    set(value);
  }
  ~ScopedVariable() { set(before_ ? before_->c_str() : nullptr); }

 private:
  void set(const char* value) const {
    value == nullptr ? unsetenv(name_) : setenv(name_, value, 1);
  }

  const char* name_;
  std::optional<std::string> before_;
};

fs::path make_folder() {
  std::string pattern = fs::absolute(testing::TempDir()) / "tenon-cache-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  return pattern;
}

class Cache : public testing::Test {
 protected:
  ~Cache() override { fs::remove_all(root); }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder), {}}; }

  const fs::path root = make_folder();
  const fs::path folder = root / "tenon/kernels";
  const DiskCache cache{folder};
};

TEST_F(Cache, GivesBackWhatAnotherKept) {
  const std::string binary("\0\r\n\xFF code\0", 10);
  EXPECT_EQ(cache.find("source"), std::nullopt);
  cache.keep("source", binary);
  EXPECT_EQ(DiskCache(folder).find("source"), binary);
  EXPECT_EQ(cache.find("source "), std::nullopt);
  EXPECT_EQ(files().size(), 1U);
}

TEST_F(Cache, OnlyItsOwnerCanReadAnEntry) {
  const mode_t before = umask(0);
  cache.keep("source", "binary");
  umask(before);
  EXPECT_EQ(fs::status(files().at(0)).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Cache, MissesAnEntryOfAnyOtherLength) {
  cache.keep("source", "binary");
  const fs::path file = files().at(0);
  const uintmax_t whole = fs::file_size(file);
  for (uintmax_t size = 0; size <= whole + 2; ++size) {
    fs::resize_file(file, size);
    EXPECT_EQ(cache.find("source").has_value(), size == whole) << size;
    cache.keep("source", "binary");
    EXPECT_EQ(cache.find("source"), "binary");
  }
}

TEST_F(Cache, MissesAnEntryWithAnyByteDamaged) {
  cache.keep("source", "binary");
  const fs::path file = files().at(0);
  for (uintmax_t place = 0; place < fs::file_size(file); ++place) {
    std::ofstream(file, std::ios::in).seekp(static_cast<int64_t>(place)).put('#');
    EXPECT_EQ(cache.find("source"), std::nullopt) << place;
    cache.keep("source", "binary");
  }
}

TEST_F(Cache, MissesAnotherKeysEntryUnderTheSameName) {
  cache.keep("source", "binary");
  const fs::path file = files().at(0);
  for (const char* other : {"sauces", "source and more", "sour"}) {
    fs::remove(file);
    cache.keep(other, "another binary");
    fs::rename(files().at(0), file);
    EXPECT_EQ(cache.find("source"), std::nullopt) << other;
  }
}

// A file in the folder's place stops root too, which permissions would not.
TEST_F(Cache, OnlyMissesWhereItCannotWrite) {
  std::ofstream(root / "tenon") << "in the way";
  cache.keep("source", "binary");
  EXPECT_EQ(cache.find("source"), std::nullopt);
  cache.trim();
  EXPECT_EQ(fs::file_size(root / "tenon"), 10U);
}

TEST_F(Cache, TrimsTheOldestPastItsLimit) {
  cache.keep("old", "binary");
  cache.keep("as old", "binary");
  for (const fs::path& file : files()) {
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  }
  for (size_t i = 2; i < DiskCache::kMostFiles; ++i) cache.keep(text(i), "binary");
  cache.trim();
  EXPECT_EQ(files().size(), DiskCache::kMostFiles);

  cache.keep("new", "binary");
  cache.keep("newest", "binary");
  cache.trim();
  EXPECT_EQ(files().size(), DiskCache::kMostFiles);
  EXPECT_EQ(cache.find("old"), std::nullopt);
  EXPECT_EQ(cache.find("as old"), std::nullopt);
  EXPECT_EQ(cache.find("newest"), "binary");
}

TEST_F(Cache, ReadersFindAWholeEntryWhileOthersWriteIt) {
  constexpr size_t kBytes = 100'000;
  const auto count_bad_reads = [&](char letter) {
    const DiskCache own(folder);
    int bad = 0;
    for (int round = 0; round < 50; ++round) {
      own.keep("source", std::string(kBytes, letter));
      const std::string found = own.find("source").value_or("missed");
      bad += found == std::string(kBytes, found[0]) ? 0 : 1;
    }
    return bad;
  };
  std::vector<std::future<int>> writers;
  for (const char letter : std::string_view("abcd")) {
    writers.push_back(std::async(std::launch::async, count_bad_reads, letter));
  }
  for (std::future<int>& writer : writers) EXPECT_EQ(writer.get(), 0);
  EXPECT_EQ(files().size(), 1U);
}

TEST_F(Cache, LiesInTheUsersCacheOrNowhere) {
  const auto keeps = [](const char* cache_home, const char* home) {
    const ScopedVariable first("XDG_CACHE_HOME", cache_home);
    const ScopedVariable second("HOME", home);
    DiskCache::of_user().keep("source", "binary");
    return DiskCache::of_user().find("source").has_value();
  };
  EXPECT_FALSE(keeps(nullptr, nullptr));
  EXPECT_FALSE(keeps("relative", ""));
  EXPECT_TRUE(keeps(root.c_str(), root.c_str()));
  EXPECT_EQ(cache.find("source"), "binary");
  EXPECT_FALSE(fs::exists(root / ".cache"));
  EXPECT_TRUE(keeps("", root.c_str()));
  EXPECT_EQ(DiskCache(root / ".cache/tenon/kernels").find("source"), "binary");
}

void expect_parts(const std::string& message, std::initializer_list<std::string> parts) {
  for (const std::string& part : parts) {
    EXPECT_NE(message.find(part), std::string::npos) << "no '" << part << "' in: " << message;
  }
}

// The runtime gives the same error for a missing driver and for an old one.
TEST(Diagnosis, TellsNoDriverFromAnOldOne) {
  expect_parts(why_no_gpu(cudaErrorInsufficientDriver, 0), {"no NVIDIA driver", "--gres=gpu:1"});
  expect_parts(why_no_gpu(cudaErrorStubLibrary, 12040), {"no NVIDIA driver"});
  expect_parts(why_no_gpu(cudaErrorInsufficientDriver, 11080),
               {"too old", "supports CUDA 11.8", text("built with ", CUDART_VERSION / 1000, ".")});
}

TEST(Diagnosis, NamesTheVariableThatHidesGpus) {
  const auto why = [](const char* visible) {
    const ScopedVariable variable("CUDA_VISIBLE_DEVICES", visible);
    return why_no_gpu(cudaErrorNoDevice, 13000);
  };
  expect_parts(why(nullptr), {"finds no GPU;", "--gres=gpu:1"});
  expect_parts(why(""), {"CUDA_VISIBLE_DEVICES=''"});
  expect_parts(why("7"), {"CUDA_VISIBLE_DEVICES='7'"});
}

TEST(Diagnosis, TellsAnOldGpuFromAMissingArchitecture) {
  expect_parts(why_no_kernel_ran(cudaErrorNoKernelImageForDevice, 61), {"6.1", "needs 7.0"});
  expect_parts(why_no_kernel_ran(cudaErrorNoKernelImageForDevice, 70),
               {"7.0", CUDART_VERSION >= 13000 ? "built with CUDA 12" : "ARCHITECTURES=70"});
  for (const cudaError_t error :
       {cudaErrorNoKernelImageForDevice, cudaErrorUnsupportedPtxVersion}) {
    expect_parts(why_no_kernel_ran(error, 120), {"12.0", "-DCMAKE_CUDA_ARCHITECTURES=120"});
  }
}

TEST(Diagnosis, QuotesAnyOtherError) {
  const std::string cause = cudaGetErrorString(cudaErrorDevicesUnavailable);
  expect_parts(why_no_gpu(cudaErrorDevicesUnavailable, 13000), {cause, "nvidia-smi"});
  expect_parts(why_no_kernel_ran(cudaErrorDevicesUnavailable, 90), {cause, "other processes"});
}

}  // namespace
}  // namespace tenon::cuda
