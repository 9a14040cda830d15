#include "hub/cache.hpp"

#include <fstream>

#include "../common/file_lock.hpp"
#include "hub/names.hpp"
#include "hub/settings.hpp"
#include "tenon/base.hpp"

namespace tenon::pretrained {

namespace fs = std::filesystem;

HubCache::HubCache(const std::string& model) : root_(hub_cache_root()) {
  std::string name = "models--" + model;
  if (const size_t slash = name.find('/'); slash != name.npos) name.replace(slash, 1, "--");
  folder_ = root_ / name;
  locks_ = root_ / ".locks" / name;
}

fs::path HubCache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

std::string HubCache::commit_of(const std::string& reference) const {
  std::string commit;
  std::ifstream(folder_ / "refs" / reference) >> commit;
  return is_commit(commit) ? commit : "";
}

bool HubCache::has(const std::string& commit, const std::string& file) const {
  std::error_code ignored;
  return fs::is_regular_file(snapshot(commit) / file, ignored);
}

bool HubCache::is_absent(const std::string& commit, const std::string& file) const {
  std::error_code ignored;
  return fs::is_regular_file(folder_ / ".no_exist" / commit / file, ignored);
}

void HubCache::set_commit(const std::string& reference, const std::string& commit) const {
  if (commit_of(reference) == commit) return;
  try {
    const FileLock lock(locks_ / "refs.lock", [] {});
    const fs::path temporary = locks_ / "refs.incomplete";
    const fs::path path = folder_ / "refs" / reference;
    fs::create_directories(path.parent_path());
    if (std::ofstream(temporary) << commit << std::flush) fs::rename(temporary, path);
  } catch (const std::system_error& error) {
    host->log(TENON_LOG_WARNING, error.what());
  }
}

void HubCache::set_absent(const std::string& commit, const std::string& file) const {
  const fs::path marker = folder_ / ".no_exist" / commit / file;
  std::error_code ignored;
  fs::create_directories(marker.parent_path(), ignored);
  std::ofstream(marker).close();
}

void HubCache::add(const std::string& commit, const std::string& file, const std::string& hash,
                   const std::function<void(const std::string& path)>& write) const {
  const FileLock lock(locks_ / (hash + ".lock"), [&] {
    host->log(TENON_LOG_INFO,
              text("Waiting for another process that is downloading ", file).c_str());
  });
  if (has(commit, file)) return;
  const fs::path blob = folder_ / "blobs" / hash;
  if (!fs::exists(blob)) {
    fs::create_directories(blob.parent_path());
    const std::string temporary = blob.string() + ".incomplete";
    try {
      write(temporary);
    } catch (...) {
      std::error_code ignored;
      fs::remove(temporary, ignored);
      throw;
    }
    fs::rename(temporary, blob);
  }
  const fs::path link = snapshot(commit) / file;
  if (has(commit, file)) return;  // the link had outlived its blob
  fs::create_directories(link.parent_path());
  fs::remove(link);
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link);
}

}  // namespace tenon::pretrained
