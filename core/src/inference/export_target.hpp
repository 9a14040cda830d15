// The file or folder that an export makes, whole or not at all.
#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace tenon::inference {

class ExportTarget {
 public:
  ExportTarget(const std::string& path, bool is_folder, bool replaces);
  ExportTarget(const ExportTarget&) = delete;
  ExportTarget& operator=(const ExportTarget&) = delete;
  ~ExportTarget();

  // As `write` in export.h.
  void write(const char* name, std::string_view bytes);
  bool is_empty() const { return names_.empty(); }
  // Gives a folder its name.
  void finish();

 private:
  void require_only_own_files() const;

  std::filesystem::path path_;
  std::filesystem::path staged_;  // where a folder grows; empty for a file
  bool replaces_;
  std::set<std::filesystem::path> names_;
};

}  // namespace tenon::inference
