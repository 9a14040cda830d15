#include "compiler/cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <vector>

namespace tenon::cuda {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestLength = 16;

std::string digest(const std::string& bytes) {
  return fmt::format("{:016x}", std::hash<std::string>()(bytes));
}

}  // namespace

DiskCache DiskCache::of_user() {
  for (const auto& [variable, below] :
       {std::pair{"XDG_CACHE_HOME", "tenon/kernels"}, {"HOME", ".cache/tenon/kernels"}}) {
    const char* root = std::getenv(variable);
    if (root != nullptr && fs::path(root).is_absolute()) return DiskCache(fs::path(root) / below);
  }
  return DiskCache({});
}

fs::path DiskCache::file_of(const std::string& key) const { return folder_ / digest(key); }

// A file holds the whole key, the value's digest and the value, so that neither a collision nor a
// damaged file can pass for a hit.
std::optional<std::string> DiskCache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  std::ostringstream content;
  content << std::ifstream(file_of(key), std::ios::binary).rdbuf();
  const std::string_view stored = content.view();
  if (!stored.starts_with(key) || stored.size() < key.size() + kDigestLength) return std::nullopt;
  std::string value(stored.substr(key.size() + kDigestLength));
  if (stored.substr(key.size(), kDigestLength) != digest(value)) return std::nullopt;
  return value;
}

void DiskCache::keep(const std::string& key, const std::string& value) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  const fs::path file = file_of(key);
  // Only its owner can read what mkostemp makes. A kernel's source may show the number of rows.
  std::string unfinished = file.string() + ".XXXXXX";
  const int descriptor = mkostemp(unfinished.data(), O_CLOEXEC);
  if (descriptor < 0) return;
  const std::string content = key + digest(value) + value;
  const bool whole = write(descriptor, content.data(), content.size()) == std::ssize(content);
  if (close(descriptor) == 0 && whole) fs::rename(unfinished, file, ignored);
  fs::remove(unfinished, ignored);
}

void DiskCache::trim() const {
  std::error_code error;
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (fs::directory_iterator entry(folder_, error); entry != end(entry); entry.increment(error)) {
    files.emplace_back(fs::file_time_type(), entry->path());
  }
  if (files.size() <= kMostFiles) return;
  for (auto& [time, path] : files) time = fs::last_write_time(path, error);
  std::ranges::sort(files, std::greater());
  for (size_t i = kMostFiles; i < files.size(); ++i) fs::remove(files[i].second, error);
}

}  // namespace tenon::cuda
