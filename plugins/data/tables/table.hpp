// Tables of numbers in .npy and text files, and their rows' labels. See docs/clustering.md.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tenon/search.h"

namespace tenon::data {

// Columns of a text file that hold no coordinates, each by its name or its number from 1.
struct OtherColumns {
  std::string label{};
  std::vector<std::string> ignored{};
};

class Table {
 public:
  Table() = default;
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  virtual ~Table() = default;

  virtual int64_t rows() const = 0;
  virtual int64_t columns() const = 0;
  // Row-major.
  virtual void read(int64_t first, int64_t count, double* values) const = 0;
  // As in tenon_table.
  virtual tenon_element real_element() const { return 0; }
  virtual const void* dense_values() const { return nullptr; }
  // Of the label column, numbered in the order in which they appear; else empty.
  virtual std::vector<int32_t> classes() const { return {}; }
};

// By its content, whatever its name. A file that is neither that nor text is refused.
bool is_npy(const std::string& path);

std::unique_ptr<Table> open_table(const std::string& path, const OtherColumns& others = {});

}  // namespace tenon::data
