// Tables of numbers in .npy and text files, and their rows' labels. See docs/clustering.md.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tables/request.hpp"
#include "tenon/search.h"

namespace tenon::data {

// Which columns of a text file are the coordinates.
struct ColumnChoice {
  // These are not. Each goes by its name, or by its number from 1.
  std::string label{};
  std::vector<std::string> ignored{};
  // As `wanted_columns` of tenon_table_request.
  std::optional<std::vector<std::string>> wanted{};
  std::string id{};
  Dialect dialect{};
  int32_t threads = 0;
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
  // Empty unless each column has a name of its own.
  virtual std::vector<std::string> column_names() const { return {}; }
  // Each row's line in its file, and its cell of the id's column. An array has neither.
  virtual const int64_t* lines() const { return nullptr; }
  virtual std::vector<std::string> ids() const { return {}; }
};

// By its content, whatever its name. A file that is neither that nor text is refused.
bool is_npy(const std::string& path);

std::unique_ptr<Table> open_table(const std::string& path, const ColumnChoice& choice = {});

}  // namespace tenon::data
