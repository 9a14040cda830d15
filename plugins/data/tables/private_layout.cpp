#include "tables/private_layout.hpp"

#include "tables/cells.hpp"
#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

bool has_value(const Records& line) { return std::ranges::any_of(line.fields(), is_value); }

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
  const HeaderSearch search = find_header(content, names, kOverNumbers);
  if (search.header) return under_header(path, *search.header);
  fail(TENON_ERROR_INPUT, path, " has no column ", excerpt(names[search.missing]),
       " in a header among its first ", kOverNumbers.lines, " lines; name the one to predict with ",
       "'label' under [data], and check 'columns' and 'ignore'");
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
