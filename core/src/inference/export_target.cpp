#include "inference/export_target.hpp"

#include "base/file.hpp"
#include "tenon/base.hpp"

namespace tenon::inference {

namespace fs = std::filesystem;

ExportTarget::ExportTarget(const std::string& path, bool is_folder, bool replaces)
    : path_(path), replaces_(replaces) {
  require(!path.empty(), "the export's path is empty");
  if (!is_folder) {
    require(replaces || !files::exists(path), path, " is there already");
    return;
  }
  path_ = fs::weakly_canonical(fs::absolute(path));
  if (!path_.has_filename()) path_ = path_.parent_path();
  if (files::exists(path_)) {
    require(fs::is_directory(path_), "cannot make the folder ", path, ": it is a file");
    require(replaces || fs::is_empty(path_), path,
            " is there already; choose another folder, or replace it with --overwrite");
  }
  staged_ = files::temporary_beside(path_);
}

ExportTarget::~ExportTarget() {
  std::error_code ignored;
  if (!staged_.empty()) fs::remove_all(staged_, ignored);
}

void ExportTarget::write(const char* name, std::string_view bytes) {
  if (staged_.empty()) {
    require(name == nullptr && is_empty(), "an exporter of one file writes once, with no name");
    files::write_atomically(path_, {bytes}, replaces_);
    names_.insert(path_);
    return;
  }
  const fs::path inner = fs::path(name != nullptr ? name : "").lexically_normal();
  require(inner.is_relative() && inner.has_filename() && inner != "." && *inner.begin() != "..",
          "'", inner.string(), "' names no file within the export's folder");
  files::prepare_output(staged_ / inner);
  files::write_atomically(staged_ / inner, {bytes}, true);
  names_.insert(inner);
}

// So that a wrong path cannot cost a user other files.
void ExportTarget::require_only_own_files() const {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path_)) {
    if (fs::is_directory(entry.symlink_status())) continue;
    require(replaces_ && names_.contains(entry.path().lexically_relative(path_)), "cannot replace ",
            path_.string(), ": it holds ", entry.path().string(),
            ", which is no part of this export; choose another folder");
  }
}

void ExportTarget::finish() {
  if (staged_.empty()) return;
  const bool was_there = files::exists(path_);
  const fs::path old = files::temporary_beside(path_);
  if (was_there) {
    require_only_own_files();
    fs::rename(path_, old);
  }
  fs::rename(staged_, path_);
  if (was_there) fs::remove_all(old);
}

}  // namespace tenon::inference
