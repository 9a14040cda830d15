// The sets that are known by name: their files, hosts and checksums.
#pragma once

#include "download/download.hpp"
#include "sources.hpp"

namespace tenon::data {

// The sizes of training splits, as their publishers give them.
struct PublishedRows {
  int64_t whole;
  int64_t sample = 0;  // 0 where none is bundled
};

struct NamedSet {
  Description description;
  Format format;
  // Within TENON_DATA or the cache.
  std::string folder;
  size_t file_count;
  PublishedRows rows;
  std::vector<std::string> mirrors;
  std::vector<Archive> archives;
};

std::vector<NamedSet> named_sets();

}  // namespace tenon::data
