#include "download/download.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "../common/file_lock.hpp"
#include "download/transfer.hpp"
#include "download/unpack.hpp"

namespace tenon::data {
namespace {

namespace fs = std::filesystem;

// A scratch folder beside the destination, held by one process at a time. The next one clears what
// a killed holder left.
class Staging {
 public:
  explicit Staging(const Download& download)
      : folder_(download.folder + ".partial"), lock_(download.folder + ".lock", [&] {
          download.report("Waiting for another process that is downloading to " + download.folder);
        }) {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  const fs::path& emptied() const {
    fs::remove_all(folder_);
    fs::create_directory(folder_);
    return folder_;
  }

 private:
  fs::path folder_;
  FileLock lock_;
};

bool is_present(const Archive& archive, const fs::path& folder) {
  return std::ranges::all_of(archive.members, [&](const Member& member) {
    return member.is_optional() || fs::exists(folder / member.name);
  });
}

void install(const std::string& url, const Archive& archive, const fs::path& scratch,
             const fs::path& folder) {
  // Room for tar's headers and for content that does not compress.
  std::uint64_t max_bytes = 1 << 20;
  for (const Member& member : archive.members) max_bytes += member.bytes;
  save_url(url, scratch / archive.name, std::max(max_bytes, archive.bytes));
  unpack(scratch / archive.name, archive, scratch);
  fs::create_directories(folder);
  for (const Member& member : archive.members) {
    if (fs::exists(scratch / member.name)) fs::rename(scratch / member.name, folder / member.name);
  }
}

// The mirror that answers moves to the front, so that a dead one costs a single timeout.
void fetch(const Download& download, const Archive& archive, const Staging& staging,
           std::vector<std::string>& mirrors) {
  std::string failures;
  for (auto mirror = mirrors.begin(); mirror != mirrors.end(); ++mirror) {
    const std::string url = *mirror + (mirror->ends_with('/') ? "" : "/") + archive.name;
    download.report("Downloading " + url);
    try {
      install(url, archive, staging.emptied(), download.folder);
      std::rotate(mirrors.begin(), mirror, mirror + 1);
      return;
    } catch (const MirrorError& error) {
      download.report(fmt::format("That failed: {}", error.what()));
      failures += fmt::format("\n  {}: {}", url, error.what());
    }
  }
  throw std::runtime_error(fmt::format("no mirror gave {}:{}", archive.name, failures));
}

}  // namespace
}  // namespace tenon::data

void tenon_download(const tenon::data::Download& download, std::string& failure) {
  using namespace tenon::data;
  try {
    const Staging staging(download);
    std::vector<std::string> mirrors = download.mirrors;
    for (const Archive& archive : download.archives) {
      if (!is_present(archive, download.folder)) fetch(download, archive, staging, mirrors);
    }
  } catch (const std::exception& error) {
    failure = error.what();
  }
}
