#include "training/folder/folder.hpp"

#include <filesystem>

#include "base/lock.hpp"

namespace tenon::runs {
namespace {

template <class Table>
void add_files_of(const Offerings<Table>& offerings, std::vector<std::string>& names) {
  for (const auto& [key, offering] : offerings) {
    for (const std::string& name : offering.files) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
}

// Only a name that ends in '/' may take other files with it.
void remove_entry(const std::string& path) {
  if (!path.ends_with('/')) return files::remove(path);
  std::error_code error;
  std::filesystem::remove_all(entry_name(path), error);
  if (error) fail(TENON_ERROR_FAILED, "cannot remove ", path, ": ", error.message());
}

std::string as_lines(const std::vector<Json>& lines) {
  std::string joined;
  for (const Json& line : lines) joined += line.dump() + '\n';
  return joined;
}

}  // namespace

RunFolder::RunFolder(const std::string& folder, Earlier earlier, const Registry& registry)
    : prefix_(folder.ends_with('/') ? folder : folder + '/'), registry_(&registry) {
  files::prepare_output(file(kModelFile));
  lock_ = files::try_lock(file(kLockFile));
  require(lock_ != nullptr, "another process is writing to ", prefix_,
          "; wait for it to end, or choose another folder");
  if (earlier == Earlier::kOverwrite) return;
  const bool is_run = has(kSummaryFile) || has(kCheckpointFile);
  if (earlier == Earlier::kResume && is_run) {
    // A model is written after the checkpoint, so someone has removed that.
    require(has(kCheckpointFile) || !has(kModelFile), file(kModelFile),
            " exists already, but has no checkpoint to resume from; choose another folder, or "
            "replace it with --overwrite");
    return;
  }
  const auto require_absent = [&](std::string_view name) {
    require(!has(name), file(name), " exists already; choose another folder, ",
            is_run ? "continue that run with --resume, " : "", "or replace it with --overwrite");
  };
  require_absent(kModelFile);  // the one that a user would miss most
  std::ranges::for_each(names(), require_absent);
}

std::vector<std::string> RunFolder::names() const {
  std::vector<std::string> names;
  add_files_of(registry_->exporters, names);
  add_files_of(registry_->reporters, names);
  names.insert(names.end(), kCoreFiles.begin(), kCoreFiles.end());
  return names;
}

std::vector<std::string> RunFolder::exports() const {
  std::vector<std::string> names;
  add_files_of(registry_->exporters, names);
  std::erase_if(names, [&](const std::string& name) { return !has(name); });
  return names;
}

void RunFolder::clear(bool keep_ledger) const {
  for (const std::string& name : names()) {
    if (name == kRecipeFile || name == kSummaryFile || (keep_ledger && name == kLedgerFile))
      continue;
    remove_entry(file(name));
  }
}

void RunFolder::sweep() const {
  const std::vector<std::string> known = names();
  for (const std::string& found : files::list_folder(prefix_)) {
    const auto is_its = [&](const std::string& name) {
      return files::is_temporary_of(found, entry_name(name));
    };
    if (std::ranges::any_of(known, is_its)) remove_entry(file(found) + '/');
  }
}

void RunFolder::write(std::string_view name, std::string_view content) const {
  files::write_atomically(file(name), {content}, true);
}

void RunFolder::write_epochs(const std::vector<Json>& lines) const {
  write(kMetricsFile, as_lines(lines));
}

void RunFolder::append_epochs(const std::vector<Json>& lines) const {
  files::append(file(kMetricsFile), as_lines(lines));
}

void RunFolder::write_summary(const Json& summary) const {
  // Paths need not be UTF-8.
  write(kSummaryFile, summary.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace tenon::runs
