// Finding a named set's files, and downloading them if they are nowhere.
#include <filesystem>
#include <sstream>

#include "../common/environment.hpp"
#include "../common/modules.hpp"
#include "catalogue.hpp"
#include "files.hpp"

namespace tenon::data {
namespace {

namespace fs = std::filesystem;

fs::path cache_root() { return user_cache("data sets") / "tenon/data"; }

// A mirror may keep the files at its top, or in the set's folder as TENON_DATA does.
std::vector<std::string> mirrors_for(const NamedSet& set) {
  std::string list = environment("TENON_MIRROR");
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list);
  std::vector<std::string> mirrors;
  for (std::string url; words >> url;) {
    mirrors.push_back(url);
    mirrors.push_back(url + (url.ends_with('/') ? "" : "/") + set.folder);
  }
  return mirrors.empty() ? set.mirrors : mirrors;
}

// `tried` is a folder that was searched in vain before, if any.
std::string download_into(const NamedSet& set, const fs::path& root,
                          const std::string& tried = "") {
  std::string folder = root / set.folder;
  if (set.format.count_files(folder) >= set.file_count) return folder;
  const char* name = set.description.name;
  const std::string advice = text("Give its folder with --data, or run `tenon data fetch ", name,
                                  "` where there is a network.");
  if (is_offline()) {
    fail(TENON_ERROR_NETWORK, name, " is not in ",
         tried.empty() ? "" : tried + " (under TENON_DATA) or in ", folder,
         ", and TENON_OFFLINE forbids a download. ", advice);
  }
  void* function =
      module_function("libtenon_download.so", "tenon_download", text("download ", name));
  const auto report = [](const std::string& line) { host->log(TENON_LOG_INFO, line.c_str()); };
  std::string failure;
  reinterpret_cast<decltype(&tenon_download)>(function)(
      {folder, mirrors_for(set), set.archives, report}, failure);
  if (!failure.empty()) {
    fail(TENON_ERROR_NETWORK, "cannot download ", name, ": ", failure, "\n", advice);
  }
  return folder;
}

// A class's file may come and go with its only row.
bool may_count_files(const NamedSet& set, Dataset dataset) {
  return !dataset.is_private() || set.format.load != kTextLines.load;
}

std::string find_or_download(const NamedSet& set, bool counts_files = true) {
  const fs::path root = environment("TENON_DATA");
  std::string folder = root / set.folder;
  const size_t found = root.empty() ? 0 : set.format.count_files(folder);
  if (found == 0) return download_into(set, cache_root(), root.empty() ? "" : folder);
  if (counts_files && found < set.file_count) {
    const std::string warning = text(folder, " holds only ", found, " of the ", set.file_count,
                                     " files of ", set.description.name);
    host->log(TENON_LOG_WARNING, warning.c_str());
  }
  return folder;
}

fs::path sample_folder(const NamedSet& set) {
  return from_plugin_folder(text("../../../share/tenon/samples/", set.folder));
}

std::string locate(const NamedSet& set, const char* path, bool counts_files) {
  if (path == nullptr) return find_or_download(set, counts_files);
  if (std::string_view(path) == "sample") {
    const fs::path sample = sample_folder(set);
    require(fs::exists(sample), "no sample of ", set.description.name, " is bundled");
    return sample;
  }
  const fs::path inner = fs::path(path) / set.folder;
  const bool is_parent = counts_files ? set.format.count_files(inner) > set.format.count_files(path)
                                      : is_folder(inner);
  return is_parent ? inner.string() : path;
}

void load(const NamedSet& set, const char* path, Options options, Dataset dataset) {
  if (load_given_texts(set.format, options, dataset)) return;
  const std::string folder = locate(set, path, may_count_files(set, dataset));
  std::error_code ignored;
  if (path == nullptr) {
    dataset.publish_rows(set.rows.whole);
  } else if (set.rows.sample > 0 && fs::equivalent(folder, sample_folder(set), ignored)) {
    dataset.publish_rows(set.rows.sample);
  }
  set.format.load(folder, options, dataset);
}

}  // namespace

void offer_named_sets(const Registrar& registrar) {
  for (const NamedSet& set : named_sets()) {
    DataSource source;
    source.load = [set](const char* path, Options options, Dataset dataset) {
      load(set, path, options, dataset);
    };
    source.fetch = [set](const char* root) {
      return root != nullptr ? download_into(set, root) : find_or_download(set);
    };
    registrar.data_source(set.description, source);
  }
}

}  // namespace tenon::data
