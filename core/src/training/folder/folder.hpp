// A run's folder, held by one process. Every file in it is whole at every moment, and none lies
// beside those of another run.
#pragma once

#include "base/file.hpp"
#include "base/run_files/layout.hpp"
#include "base/run_files/summary.hpp"

namespace tenon::runs {

class RunFolder {
 public:
  // What may be done with an earlier run's files.
  enum class Earlier : uint8_t { kRefuse, kOverwrite, kResume };

  // Locks it, and changes no file of a run.
  RunFolder(const std::string& folder, Earlier earlier);

  const std::string& path() const { return prefix_; }
  std::string file(const char* name) const { return prefix_ + name; }
  bool has(const char* name) const { return files::exists(file(name)); }

  // Removes an earlier run's results.
  void clear(bool keep_ledger) const;
  // Removes what a killed process left half-written.
  void sweep() const;

  void write(const char* name, std::string_view content) const;
  // Makes all that was written outlast a power cut.
  void sync() const { files::sync_folder(prefix_); }

  // The lines are from shareable_epoch. The first replaces all earlier ones.
  void write_epochs(const std::vector<Json>& lines) const;
  void append_epochs(const std::vector<Json>& lines) const;
  void write_summary(const Json& summary) const;

 private:
  std::string prefix_;
  files::OpenFile lock_;
};

}  // namespace tenon::runs
