#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "discretion.hpp"
#include "stored_file.hpp"
#include "tenon/plugin.hpp"

struct gzFile_s;  // NOLINT(readability-identifier-naming)

namespace tenon::data {

// What a split's file, folder or array may be called. Of several, the first is used, so that a
// test set stays unseen where there is one for validation.
constexpr std::array kTrainNames = {"train", "training"};
constexpr std::array kTestNames = {"val", "valid", "validation", "test", "testing"};

struct ListedFile {
  std::string path;
  std::string lower_name;
};

// The regular files that are not hidden, sorted by path. None if the folder cannot be read.
std::vector<ListedFile> list_files(const std::string& folder);

// Fails with the cause unless `path` is a folder that can be read.
void require_folder(const std::string& path);

bool is_folder(const std::string& path);

// 1 for a file named as a table, or how many splits a folder has tables for.
size_t count_tables(const std::string& path);
// The file itself, or the folder's training table and then its test table. New rows get the last.
std::vector<std::string> find_tables(const std::string& path, Dataset dataset);

// For a warning that no row can cause or change.
inline void warn(const std::string& message) { host->log(TENON_LOG_WARNING, message.c_str()); }

// A test split without labels cannot be scored, so training holds out rows in its place. If it is
// what a model is to be scored on, this fails. The warning goes through `discretion`.
void pass_over_unlabelled(const std::string& test, Dataset dataset, Discretion discretion = {});

// Runs the jobs 0 to count - 1 on the threads that the host allows. The first in that order that
// fails ends the work, and its failure is passed on.
void run_in_parallel(Dataset dataset, size_t count, const std::function<void(size_t)>& job);
inline void run_in_parallel(Dataset dataset, const std::vector<std::function<void()>>& jobs) {
  run_in_parallel(dataset, jobs.size(), [&](size_t job) { jobs[job](); });
}

// Reads a file's content from start to end. Places in messages count uncompressed bytes.
class InputFile {
 public:
  InputFile(std::string path, Discretion discretion);

  const std::string& path() const { return path_; }
  void read(void* into, uint64_t bytes);
  // Refuses, without reading, a file that cannot hold the `bytes` more that `what` needs.
  void require_room(uint64_t bytes, const std::string& what) const;
  bool is_gzipped() const;
  // Like read, but faster for a gzipped file, and fails if the content goes on.
  void inflate_rest(void* into, uint64_t bytes);
  // For any other: the `bytes` that require_room has found, mapped. It fails likewise.
  std::pair<std::shared_ptr<const MappedFile>, const char*> map_rest(uint64_t bytes) const;

 private:
  bool inflate_at_once(void* into, uint64_t bytes) const;
  uint64_t read_some(void* into, uint64_t bytes);
  void require_end(bool ends, uint64_t end) const;

  std::string path_;
  Discretion discretion_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  uint64_t stored_bytes_ = 0;
  uint64_t offset_ = 0;
};

}  // namespace tenon::data
