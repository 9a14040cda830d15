// A run's folder, held by one process. Every file in it is whole at every moment, and none lies
// beside those of another run.
#pragma once

#include "base/file.hpp"
#include "base/run_files/layout.hpp"
#include "base/run_files/summary.hpp"
#include "registry/registry.hpp"

namespace tenon::runs {

class RunFolder {
 public:
  // What may be done with an earlier run's files.
  enum class Earlier : uint8_t { kRefuse, kOverwrite, kResume };

  // Locks it, and changes no file of a run. The registry must outlive it.
  RunFolder(const std::string& folder, Earlier earlier, const Registry& registry);

  const std::string& path() const { return prefix_; }
  std::string file(std::string_view name) const { return text(prefix_, name); }
  bool has(std::string_view name) const { return files::exists(file(name)); }
  const Offerings<tenon_reporter>& reporters() const { return registry_->reporters; }
  // The names of the exports that it holds.
  std::vector<std::string> exports() const;

  // Removes an earlier run's results.
  void clear(bool keep_ledger) const;
  // Removes what a killed process left half-written.
  void sweep() const;

  void write(std::string_view name, std::string_view content) const;
  // Makes all that was written outlast a power cut.
  void sync() const { files::sync_folder(prefix_); }

  // The lines are from shareable_epoch. The first replaces all earlier ones.
  void write_epochs(const std::vector<Json>& lines) const;
  void append_epochs(const std::vector<Json>& lines) const;
  void write_summary(const Json& summary) const;

 private:
  // Of all that a run may have here, in the order of removal.
  std::vector<std::string> names() const;

  std::string prefix_;
  const Registry* registry_;
  files::OpenFile lock_;
};

}  // namespace tenon::runs
