// Going through the rows of a text table, with errors that name the line and the column.
#pragma once

#include <unordered_map>

#include "discretion.hpp"
#include "tables/layout.hpp"

namespace tenon::data {

class NumberRows {
 public:
  // `others` are as for find_layout, or for private rows as for find_private_layout.
  NumberRows(std::string path, std::string_view content, const Fields& others,
             Discretion discretion = {});

  // Empty if there is none.
  const Fields& header() const { return layout_.header; }
  size_t width() const { return layout_.width; }
  // By its name, or its number from 1.
  std::optional<size_t> find(const std::string& name) const;
  size_t column_named(const std::string& name) const;
  // By its name alone.
  std::optional<size_t> find_in_header(const std::string& name) const;
  // Empty unless each has a name of its own.
  Fields names_of(const std::vector<size_t>& columns) const;
  // All but these, and but a first one without a name.
  std::vector<size_t> columns_without(const std::vector<size_t>& left_out) const;

  // Moves to the next row, or at first to the first. False at the end.
  bool next();
  int64_t line() const { return layout_.rows.line(); }
  std::string_view cell(size_t column) const;
  double number_in(size_t column);
  std::string place(int64_t line, size_t column) const;

 private:
  std::string path_;
  Discretion discretion_;
  Layout layout_;
  std::unordered_multimap<std::string, size_t> columns_;
  bool started_ = false;
  // The first number with each mark, and its place.
  std::string first_point_;
  std::string first_comma_;
  bool comma_is_decimal_ = false;
};

}  // namespace tenon::data
