#include "training/folder/folder.hpp"

#include <array>

#include "base/lock.hpp"

namespace tenon::runs {
namespace {

// In the order of their removal: the ledger outlasts all that it covers, and run.json marks the
// folder as a run's to the end.
constexpr std::array kFiles{kExportFiles[0], kExportFiles[1], kTraceFile,  kPageFile,
                            kEventsFile,     kStatementFile,  kModelFile,  kBestFile,
                            kMetricsFile,    kCheckpointFile, kLedgerFile, kRecipeFile,
                            kSummaryFile};

std::string as_lines(const std::vector<Json>& lines) {
  std::string joined;
  for (const Json& line : lines) joined += line.dump() + '\n';
  return joined;
}

}  // namespace

RunFolder::RunFolder(const std::string& folder, Earlier earlier)
    : prefix_(folder.ends_with('/') ? folder : folder + '/') {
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
  const auto require_absent = [&](const char* name) {
    require(!has(name), file(name), " exists already; choose another folder, ",
            is_run ? "continue that run with --resume, " : "", "or replace it with --overwrite");
  };
  require_absent(kModelFile);  // the one that a user would miss most
  std::ranges::for_each(kFiles, require_absent);
}

void RunFolder::clear(bool keep_ledger) const {
  for (const std::string_view name : kFiles) {
    if (name == kRecipeFile || name == kSummaryFile || (keep_ledger && name == kLedgerFile))
      continue;
    files::remove(text(prefix_, name));
  }
}

void RunFolder::sweep() const {
  for (const std::string& found : files::list_folder(prefix_)) {
    const auto is_its = [&](const char* name) { return files::is_temporary_of(found, name); };
    if (std::ranges::any_of(kFiles, is_its)) files::remove(prefix_ + found);
  }
}

void RunFolder::write(const char* name, std::string_view content) const {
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
