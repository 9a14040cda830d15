#include "tables/private_layout.hpp"

#include <set>

#include "tables/cells.hpp"
#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr int kMaxLinesToHeader = 200;

bool has_value(const Records& line) { return std::ranges::any_of(line.fields(), is_value); }

// The first of `names` that the line lacks, or their count.
size_t first_missing(const Records& line, const Fields& names) {
  std::set<std::string> present;
  for (const std::string& field : without_comment_mark(line)) present.insert(fold_name(field));
  const auto is_present = [&](const std::string& name) {
    return present.contains(fold_name(name));
  };
  return std::ranges::find_if_not(names, is_present) - names.begin();
}

bool is_row_under(const Records& header, std::string_view spelling) {
  Records line(spelling, header.separator());
  return line.next() && !line.is_comment() && has_value(line);
}

// A title's words may include the names too. So a header between spaces gives way to one with
// another separator, if that comes before the first row.
Records find_header(const std::string& path, std::string_view content, const Fields& names) {
  std::optional<Records> spaced;
  size_t missing = 0;
  int64_t number = 1;
  for (int tried = 0; tried < kMaxLinesToHeader && !content.empty(); ++number) {
    const std::string_view start = content;
    const std::string_view spelling = trim(take_line(content));
    if (spelling.empty()) continue;
    ++tried;
    if (spaced && is_row_under(*spaced, spelling)) break;
    for (const char separator : {'\t', ';', '|', ',', ' '}) {
      Records line(start, separator, Quotes::kStrict, number);
      if (!line.next() || line.line() != number || line.problem() != nullptr) continue;
      if (line.fields().size() < 2) continue;
      const size_t lacks = first_missing(line, names);
      missing = std::max(missing, lacks);
      if (lacks < names.size()) continue;
      if (separator != ' ') return line;
      if (!spaced) spaced = line;
    }
  }
  if (spaced) return *spaced;
  fail(TENON_ERROR_INPUT, path, " has no column ", excerpt(names[missing]), " in a header among ",
       "its first ", kMaxLinesToHeader, " lines; name the one to predict with 'label' under ",
       "[data], and check 'columns' and 'ignore'");
}

// Passes over comments, and over titles and units, which are lines without a value.
void go_to_first_row(const std::string& path, Layout& layout) {
  Records& rows = layout.rows;
  while (rows.next()) {
    if (rows.problem() != nullptr) return;
    if (rows.is_comment() || rows.fields() == layout.header) continue;
    if (has_value(rows)) return;
    require(!layout.header.empty() || !trim(rows.fields()[0]).empty(), path, ":", rows.line(),
            ": this may be a header over row numbers; give 'label' under [data] by its name");
  }
  fail(TENON_ERROR_INPUT, path, ": there is no row of numbers");
}

Layout under_header(const std::string& path, const Records& header) {
  Layout layout{header, 0, without_comment_mark(header)};
  go_to_first_row(path, layout);
  // R writes a header with no field for its row names.
  layout.has_row_names =
      header.separator() != ',' && layout.rows.fields().size() == layout.header.size() + 1;
  if (layout.has_row_names) layout.header.insert(layout.header.begin(), "");
  layout.width = layout.header.size();
  layout.separator = header.separator();
  return layout;
}

// A row that is wider than the first is refused, and a narrower one lacks an input.
Layout without_header(const std::string& path, std::string_view content, size_t least_width) {
  host->log(TENON_LOG_WARNING,
            text(path, ": the recipe names no column, so a private run counts them from 1, and ",
                 "takes every line with a number as a row")
                .c_str());
  Layout layout{{content, Records::kOwnSeparator, Quotes::kStrict}, 0, {}};
  go_to_first_row(path, layout);
  layout.width = std::max(layout.rows.fields().size(), least_width);
  layout.separator = layout.rows.separator();
  return layout;
}

}  // namespace

Layout find_private_layout(const std::string& path, std::string_view content,
                           const Fields& columns) {
  Fields names;
  size_t least_width = 0;
  for (const std::string& column : columns) {
    const std::optional<size_t> place = find_column({}, kMaxColumns, column);
    if (!place) names.push_back(column);
    least_width = std::max(least_width, place.value_or(0) + 1);
  }
  if (names.empty()) return without_header(path, content, least_width);
  return under_header(path, find_header(path, content, names));
}

void require_like_first_row(const std::string& path, const Layout& layout) {
  const Records& row = layout.rows;
  require(row.separator() == layout.separator, path, ":", row.line(),
          ": the row seems to have another separator than the first; add a header, and give "
          "'label' under [data] by its name");
  require(!layout.has_row_names || row.fields().size() == layout.width, path, ":", row.line(),
          ": the first row has one field more than the header, as with row names, but this one "
          "does not; name every column in the header");
}

}  // namespace tenon::data
