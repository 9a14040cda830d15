#include "tables/text_table.hpp"

#include "tables/cells.hpp"
#include "tables/sheet.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

struct TextTable final : Table {
  int64_t rows() const override { return std::ssize(row_lines); }
  int64_t columns() const override { return width; }
  void read(int64_t first, int64_t count, double* into) const override {
    std::copy_n(values.get() + first * width, count * width, into);
  }
  std::vector<int32_t> classes() const override { return labels; }
  Fields column_names() const override { return names; }
  const int64_t* lines() const override { return row_lines.data(); }
  Fields ids() const override { return row_ids; }

  int64_t width = 0;
  std::unique_ptr<double[]> values;
  std::vector<int32_t> labels;
  Fields names;
  std::vector<int64_t> row_lines;
  Fields row_ids;
};

// pandas heads the columns of an array with 0, 1, 2 and so on, which names none of them.
bool has_own_names(const Header& header) {
  int64_t next = 0;
  for (size_t column = 0; header.has_names() && column < header.width(); ++column) {
    if (!header.is_counter(column) && header.name(column) != text(next++)) return true;
  }
  return false;
}

std::vector<size_t> choose_coordinates(const Header& header, const ColumnChoice& choice) {
  std::vector<size_t> columns;
  if (choice.wanted && !choice.wanted->empty() && has_own_names(header)) {
    for (const std::string& name : *choice.wanted) {
      const std::optional<size_t> column = header.find_name(name);
      if (!column) header.refuse(name);
      columns.push_back(*column);
    }
    return columns;
  }
  for (const std::string& name : choice.ignored) {
    if (choice.wanted && !header.find(name)) continue;
    std::ranges::copy(header.columns_named(name), std::back_inserter(columns));
  }
  if (!choice.label.empty()) columns.push_back(header.column_named(choice.label));
  if (!choice.id.empty() && (!choice.wanted || header.find(choice.id))) {
    columns.push_back(header.column_named(choice.id));
  }
  return header.columns_without(columns);
}

TableRequest points_request(const ColumnChoice& choice) {
  constexpr size_t kLandmarks = 8;
  TableRequest request{.dialect = choice.dialect, .threads = choice.threads};
  request.other_names = choice.ignored;
  for (const std::string& name : {choice.label, choice.id}) {
    if (!name.empty()) request.other_names.push_back(name);
  }
  if (choice.wanted) {
    request.names.assign(choice.wanted->begin(),
                         choice.wanted->begin() + std::min(choice.wanted->size(), kLandmarks));
  }
  return request;
}

// The slots that are coordinates, of the first `count`.
std::vector<size_t> check_coordinates(const Sheet& sheet, size_t count, bool are_wanted) {
  std::vector<size_t> slots;
  for (size_t slot = 0; slot < count; ++slot) {
    if (!are_wanted && count > 1 && sheet.counts_rows(slot)) {
      sheet.discretion().warn(
          text(sheet.place(sheet.pieces()[0].line(0), slot), " counts the rows, and is left out"));
      continue;
    }
    sheet.require_numbers(slot, "; correct it, or leave the column out with --ignore or --id");
    slots.push_back(slot);
  }
  require(!slots.empty(), sheet.header().path(), ": no column is left for the points");
  return slots;
}

}  // namespace

std::vector<int32_t> number_labels(const Sheet& sheet, size_t slot) {
  ClassNumbers classes;
  std::vector<int32_t> labels;
  for (const Piece& piece : sheet.pieces()) {
    for (size_t row = 0; row < piece.rows(); ++row) {
      const std::string_view label = piece.word(row, slot).spelling;
      if (label.empty())
        fail(TENON_ERROR_INPUT, sheet.place(piece.line(row), slot), " has no label");
      labels.push_back(classes.of_cell(label));
    }
  }
  classes.warn_of_misspellings(sheet.header().path());
  return labels;
}

std::unique_ptr<Table> read_text_table(const std::string& path, const ColumnChoice& choice) {
  const auto file = open_table_file(path, points_request(choice));
  const Header& header = file->header();
  Taken taken;
  for (const size_t column : choose_coordinates(header, choice)) taken.push_back({column});
  const size_t count = taken.size();
  if (!choice.label.empty()) taken.push_back({header.column_named(choice.label), Take::kWords});
  const bool has_ids = !choice.id.empty() && header.find(choice.id);
  if (has_ids && (taken.size() == count || taken.back().column != header.find(choice.id))) {
    taken.push_back({header.column_named(choice.id), Take::kWords});
  }
  Sheet sheet = file->read(taken);
  sheet.drop_summaries(choice.label.empty() ? std::nullopt : std::optional(count));
  require(sheet.rows() > 0, path, ": there are no rows");
  const std::vector<size_t> slots = check_coordinates(
      sheet, count, choice.wanted && !choice.wanted->empty() && has_own_names(header));
  sheet.check_decimal_marks();

  auto table = std::make_unique<TextTable>();
  table->width = std::ssize(slots);
  table->row_lines = sheet.lines();
  table->values = std::make_unique_for_overwrite<double[]>(sheet.rows() * slots.size());
  sheet.each_piece([&](size_t index, int64_t first) {
    const Piece& piece = sheet.pieces()[index];
    double* to = table->values.get() + first * table->width;
    for (size_t row = 0; row < piece.rows(); ++row) {
      for (const size_t slot : slots) *to++ = piece.number(slot, piece.row(row)[slot]);
    }
  });
  if (!choice.label.empty()) table->labels = number_labels(sheet, count);
  if (has_ids) {
    const std::vector<std::string_view> ids = sheet.spellings(taken.size() - 1);
    table->row_ids.assign(ids.begin(), ids.end());
  }
  bool only_counts = true;
  for (const size_t slot : slots) {
    const std::string name = header.name(taken[slot].column);
    only_counts = only_counts && name == text(table->names.size());
    table->names.push_back(name);
  }
  if (only_counts || !header.has_names()) table->names.clear();
  return table;
}

}  // namespace tenon::data
