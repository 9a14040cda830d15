// A table's columns, which go by their names or by their numbers from 1.
#pragma once

#include <optional>
#include <unordered_map>

#include "text/record.hpp"

namespace tenon::data {

class Header {
 public:
  // `written` is empty if the table has no header.
  Header(std::string path, Fields written, size_t width);

  const std::string& path() const { return path_; }
  size_t width() const { return width_; }
  bool has_names() const { return !names_.empty(); }
  // Each is its own, as pandas makes them: a blank one is "Unnamed: 3", and a second "a" is "a.1".
  // Without a header, it is the column's number.
  std::string name(size_t column) const;

  // Letter case matters only where two names differ by it.
  std::optional<size_t> find_name(const std::string& name) const;
  // A name in the header comes before a number.
  std::optional<size_t> find(const std::string& name) const;
  size_t column_named(const std::string& name) const;
  // Likewise, but a list or an object that has become several columns gives them all.
  std::vector<size_t> columns_named(const std::string& name) const;
  // Fails if the header has that column's name twice.
  void require_single(size_t column) const;
  [[noreturn]] void refuse(const std::string& name) const;

  // Whether pandas, R or Arrow has named it as the rows' own numbers.
  bool is_counter(size_t column) const;
  // All but these, and but the counters. With `only_blank`, a counter that has a name is kept.
  std::vector<size_t> columns_without(const std::vector<size_t>& left_out,
                                      bool only_blank = false) const;

  std::string place(int64_t line, size_t column) const;

 private:
  std::string path_;
  Fields written_;
  Fields names_;
  size_t width_;
  std::unordered_multimap<std::string, size_t> by_folded_name_;
};

// The column with that number, counted from 0.
std::optional<size_t> column_number(const std::string& name, size_t width = kMaxColumns);

}  // namespace tenon::data
