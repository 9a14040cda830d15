#include "tables/text_table.hpp"

#include <fmt/ranges.h>

#include "tables/cells.hpp"
#include "tables/number_rows.hpp"
#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

struct TextTable final : Table {
  int64_t rows() const override { return std::ssize(values) / width; }
  int64_t columns() const override { return width; }
  void read(int64_t first, int64_t count, double* into) const override {
    std::copy_n(values.begin() + first * width, count * width, into);
  }
  std::vector<int32_t> classes() const override { return labels; }
  Fields column_names() const override { return names; }

  int64_t width = 0;
  std::vector<double> values;
  std::vector<int32_t> labels;
  Fields names;
};

// pandas heads the columns of an array with 0, 1, 2 and so on, which names none of them.
bool has_names(const Fields& header) {
  int64_t next = 0;
  return std::ranges::any_of(header, [&](const std::string& name) {
    return !trim(name).empty() && trim(name) != text(next++);
  });
}

std::vector<size_t> match_by_name(const std::string& path, const NumberRows& rows,
                                  const Fields& wanted) {
  std::vector<size_t> columns;
  for (const std::string& name : wanted) {
    const std::optional<size_t> column = rows.find_in_header(name);
    if (!column) {
      fail(TENON_ERROR_INPUT, path, " has no column ", excerpt(name),
           ", and columns are matched by name; its header has ",
           excerpt(fmt::format("{}", fmt::join(rows.header(), ", "))));
    }
    columns.push_back(*column);
  }
  return columns;
}

std::vector<size_t> choose_coordinates(const std::string& path, const NumberRows& rows,
                                       const ColumnChoice& choice) {
  if (choice.wanted && !choice.wanted->empty() && has_names(rows.header())) {
    return match_by_name(path, rows, *choice.wanted);
  }
  std::vector<size_t> left_out;
  for (const std::string& name : choice.ignored) {
    if (!choice.wanted || rows.find(name)) left_out.push_back(rows.column_named(name));
  }
  if (!choice.label.empty()) left_out.push_back(rows.column_named(choice.label));
  return rows.columns_without(left_out);
}

// A header of numbers, such as years, is told from a row only by an ignored column's name.
bool spells_names(const NumberRows& rows, const Fields& names) {
  Fields cells;
  for (size_t column = 0; column < rows.width(); ++column) cells.emplace_back(rows.cell(column));
  return std::ranges::is_permutation(cells, names);
}

}  // namespace

std::unique_ptr<Table> read_text_table(const std::string& path, const ColumnChoice& choice) {
  const std::string content = read_text(path);
  Fields others = choice.ignored;
  if (!choice.label.empty()) others.push_back(choice.label);
  NumberRows rows(path, content, others);
  const std::vector<size_t> coordinates = choose_coordinates(path, rows, choice);
  require(!coordinates.empty(), path, ": no column is left for the points");
  const size_t label_column = choice.label.empty() ? 0 : rows.column_named(choice.label);
  require(!rows.header().empty() || !choice.wanted || !spells_names(rows, *choice.wanted), path,
          ":", rows.line(), ": this may be a header or a row; add a named column, and ignore it");

  auto table = std::make_unique<TextTable>();
  table->width = std::ssize(coordinates);
  table->names = rows.names_of(coordinates);
  if (!has_names(table->names)) table->names.clear();
  ClassNumbers classes;
  while (rows.next()) {
    for (const size_t column : coordinates) table->values.push_back(rows.number_in(column));
    if (choice.label.empty()) continue;
    const std::string_view label = rows.cell(label_column);
    if (label.empty()) {
      fail(TENON_ERROR_INPUT, rows.place(rows.line(), label_column), " has no label");
    }
    table->labels.push_back(classes.of_cell(label));
  }
  require(table->rows() > 0, path, ": every row of numbers is a copy of the header, or a comment");
  classes.warn_of_misspellings(path);
  return table;
}

}  // namespace tenon::data
