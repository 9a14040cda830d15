#include "tables/label_file.hpp"

#include <cmath>

#include "tables/cells.hpp"
#include "tables/formats.hpp"
#include "tables/npy.hpp"
#include "tables/text_table.hpp"
#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

std::vector<int32_t> read_column(const std::string& path, const std::string& name,
                                 TableRequest request) {
  request.names = {name};
  request.text_advice = "Name the labels' column as FILE:COLUMN";
  const auto file = open_table_file(path, request);
  const std::optional<size_t> column = file->header().find_name(name);
  require(column.has_value(), path, " has no column ", excerpt(name), ". ", request.text_advice);
  return number_labels(file->read({{*column, Take::kWords}}), 0);
}

// A separator in only some of the lines is part of those labels.
bool has_columns(std::string_view content) {
  return std::ranges::any_of(std::string_view(",;\t"), [&](char separator) {
    int64_t balance = 0;
    for (Records records({content}, separator); records.next();) {
      balance += records.fields().size() > 1 ? 1 : -9;
    }
    return balance > 0;
  });
}

Fields read_lines(const std::string& path, std::string_view content, int64_t rows) {
  Fields labels;
  for (Records records({content}, '\t'); records.next();) {
    if (records.problem() != nullptr) {
      fail(TENON_ERROR_INPUT, path, ":", records.line(), ": ", records.problem());
    }
    labels.push_back(fold_name(records.fields()[0]));
  }
  // Lines too many are a title and a header if they are words above numbers, or one word that
  // comes only once.
  const int64_t extra = std::ssize(labels) - rows;
  if (extra <= 0) return labels;
  const auto first = labels.begin() + extra;
  const auto is_number = [](const std::string& label) { return read_number(label).has_value(); };
  if (std::none_of(labels.begin(), first, is_number) &&
      (std::all_of(first, labels.end(), is_number) ||
       (extra == 1 && std::ranges::count(labels, labels[0]) == 1))) {
    labels.erase(labels.begin(), first);
  }
  return labels;
}

}  // namespace

std::vector<int32_t> read_array_labels(const NpyFile& array) {
  const std::string& path = array.path();
  require(array.columns() == 1, path, ": labels need one column, and the array has ",
          array.columns());
  ClassNumbers numbers;
  std::vector<int32_t> classes(array.rows());
  for (int64_t row = 0; row < array.rows(); ++row) {
    double value = 1;
    if (!array.holds_text()) array.read(row, 1, &value);
    require(!std::isnan(value), path, ": the label of row ", row, " (counting from 0) is NaN");
    // Zero has two signs.
    classes[row] = numbers.of_bytes(std::string(value == 0 ? "" : array.element(row, 0)));
  }
  return classes;
}

std::vector<int32_t> read_label_file(const std::string& path, const std::string& column,
                                     int64_t rows, const Dialect& dialect) {
  const TableRequest request{dialect};
  std::vector<int32_t> classes;
  if (is_npy(path)) {
    require(column.empty(), path, ": a .npy file has no column ", excerpt(column));
    classes = read_array_labels(NpyFile(path));
  } else if (!column.empty()) {
    classes = read_column(path, column, request);
  } else if (const Content content(path, request); content.is_parquet() ||
                                                   content.bytes().starts_with("{\"") ||
                                                   has_columns(content.bytes())) {
    classes = read_column(path, "label", request);
  } else {
    ClassNumbers numbers;
    for (const std::string& label : read_lines(path, content.bytes(), rows)) {
      classes.push_back(numbers.of_cell(label));
    }
    numbers.warn_of_misspellings(path);
  }
  require(std::ssize(classes) == rows, path, ": there are ", classes.size(), " labels for ", rows,
          " rows",
          std::ssize(classes) == rows + 1 && column.empty() && !is_npy(path)
              ? "; if the first line is a header, such as pandas' 0, name it as FILE:COLUMN"
              : "");
  return classes;
}

}  // namespace tenon::data
