#include "tables/number_rows.hpp"

#include <fmt/ranges.h>

#include <cfloat>
#include <cmath>

#include "tables/cells.hpp"
#include "tables/private_layout.hpp"
#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

// As in 1,234.
bool may_group_thousands(std::string_view number) {
  number.remove_prefix(number.find_first_of("0123456789,"));
  const size_t comma = number.find(',');
  return number[0] != '0' && comma >= 1 && comma <= 3 && number.size() == comma + 4;
}

}  // namespace

NumberRows::NumberRows(std::string path, std::string_view content, const Fields& others,
                       Discretion discretion)
    : path_(std::move(path)),
      discretion_(discretion),
      layout_(discretion.is_private() ? find_private_layout(path_, content, others)
                                      : find_layout(path_, content, others)) {
  for (size_t i = 0; i < header().size(); ++i) columns_.emplace(fold_name(header()[i]), i);
}

std::optional<size_t> NumberRows::find(const std::string& name) const {
  const std::optional<size_t> named = find_in_header(name);
  return named ? named : find_column({}, width(), name);
}

Fields NumberRows::names_of(const std::vector<size_t>& columns) const {
  if (header().empty()) return {};
  Fields names;
  for (const size_t column : columns) {
    names.emplace_back(trim(header()[column]));
    if (names.back().empty() || columns_.count(fold_name(names.back())) > 1) return {};
  }
  return names;
}

std::optional<size_t> NumberRows::find_in_header(const std::string& name) const {
  const auto [first, end] = columns_.equal_range(fold_name(name));
  if (first == end) return std::nullopt;
  require(std::next(first) == end, path_, ": the header has two columns named ", excerpt(name));
  return first->second;
}

size_t NumberRows::column_named(const std::string& name) const {
  if (const std::optional<size_t> column = find(name)) return *column;
  fail(TENON_ERROR_INPUT, path_, " has no column ", excerpt(name), ": give ",
       header().empty()
           ? ""
           : text("a name from ", excerpt(fmt::format("{}", fmt::join(header(), ", "))), " or "),
       "a number from 1 to ", width());
}

std::vector<size_t> NumberRows::columns_without(const std::vector<size_t>& left_out) const {
  std::vector<bool> out(width());
  for (const size_t column : left_out) out[column] = true;
  // pandas and R write the rows' own numbers there.
  if (!header().empty() && trim(header()[0]).empty() && !out[0]) {
    out[0] = true;
    host->log(TENON_LOG_WARNING, text(path_, ": column 1 has no name, and is left out").c_str());
  }
  std::vector<size_t> kept;
  for (size_t column = 0; column < width(); ++column) {
    if (!out[column]) kept.push_back(column);
  }
  return kept;
}

bool NumberRows::next() {
  Records& row = layout_.rows;
  while (!std::exchange(started_, true) || row.next()) {
    // Even in a comment, a stray quote could join private rows.
    const bool may_skip = row.problem() == nullptr || !discretion_.is_private();
    if (may_skip && (row.is_comment() || row.fields() == header())) continue;
    if (row.problem() != nullptr) fail(TENON_ERROR_INPUT, path_, ":", line(), ": ", row.problem());
    if (discretion_.is_private()) require_like_first_row(path_, layout_);
    require(row.fields().size() <= width(), path_, ":", line(), ": the row has ",
            row.fields().size(), " fields, but ",
            header().empty() ? "the others have " : "the header has ", width());
    return true;
  }
  // A spreadsheet that separates by semicolons does so because its commas are decimal.
  require(first_comma_.empty() || comma_is_decimal_ || row.separator() == ';', first_comma_,
          " may have a decimal comma or a thousands separator; save the numbers with decimal "
          "points and no grouping");
  return false;
}

std::string_view NumberRows::cell(size_t column) const {
  const Fields& fields = layout_.rows.fields();
  return column < fields.size() ? trim(fields[column]) : std::string_view();
}

std::string NumberRows::place(int64_t line, size_t column) const {
  return text(path_, ":", line, ": column ", column + 1,
              header().empty() ? "" : text(" (", excerpt(trim(header()[column])), ")"));
}

double NumberRows::number_in(size_t column) {
  const std::string_view spelling = cell(column);
  const std::optional<double> number = read_number(spelling);
  if (spelling.empty()) fail(TENON_ERROR_INPUT, place(line(), column), " is empty");
  const auto described = [&] {
    return text(place(line(), column), ": ", discretion_.quote(spelling));
  };
  if (!number) {
    fail(TENON_ERROR_INPUT, described(),
         " is not a plain number; correct it, or ignore the column");
  }
  if (!(std::abs(*number) <= FLT_MAX)) {
    fail(TENON_ERROR_INPUT, described(), " is NaN, infinite or too large for float32");
  }
  if (first_point_.empty() && spelling.find('.') != std::string_view::npos) {
    first_point_ = described();
  }
  if (!comma_is_decimal_ && spelling.find(',') != std::string_view::npos) {
    if (first_comma_.empty()) first_comma_ = described();
    comma_is_decimal_ = !may_group_thousands(spelling);
  }
  require(first_point_.empty() || first_comma_.empty(), first_comma_, " has a comma, and ",
          first_point_, " has a point; use one decimal mark, and no thousands separator");
  return *number;
}

}  // namespace tenon::data
