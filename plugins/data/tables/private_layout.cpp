#include "tables/private_layout.hpp"

#include "tables/cells.hpp"
#include "tables/header.hpp"
#include "tables/named_header.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

// A title, or a line of units: it has no value, and has a word where a row must have a value.
bool is_no_row(const Records& line, const Header& header, const TableRequest& request) {
  const Fields& fields = line.fields();
  if (line.problem() != nullptr || std::ranges::any_of(fields, is_value)) return false;
  const bool lists_values = !request.value_columns.empty();
  std::vector<bool> needs_value(fields.size(), !lists_values);
  for (const std::string& name : lists_values ? request.value_columns : request.word_columns) {
    const size_t column = header.find(name).value_or(fields.size());
    if (column < fields.size()) needs_value[column] = lists_values;
  }
  for (size_t column = 0; column < fields.size(); ++column) {
    if (needs_value[column] && !fields[column].empty() && !header.is_counter(column)) return true;
  }
  return false;
}

Layout under_header(const std::string& path, Records line, const TableRequest& request) {
  Layout layout = layout_under(line);
  const Header header(path, layout.header, layout.width);
  // A line that lacks the label is refused further down, whatever kinds its columns have.
  const size_t label = request.names.empty() ? 0 : header.find(request.names[0]).value_or(0);
  while (line.next() && is_no_row(line, header, request) &&
         (label >= line.fields().size() || line.fields()[label].empty())) {
    layout.rows = line.end();
  }
  return layout;
}

Layout without_header(const std::string& path, std::string_view content,
                      const TableRequest& request) {
  if (!request.dialect.header) {
    host->log(TENON_LOG_WARNING,
              text(path, ": the recipe names no column, so a private run counts them from 1, and ",
                   "takes no line as a header")
                  .c_str());
  }
  const Header places(path, {}, kMaxColumns);
  Records line({content}, Records::kOwnSeparator, Quotes::kStrict);
  while (line.next()) {
    const bool is_note = line.is_comment() && (line.separator() == ' ' || line.field_count() == 1);
    if (is_note && std::ranges::none_of(line.fields(), is_value)) continue;
    if (!is_no_row(line, places, request)) {
      return {line.start(), line.separator(), line.field_count(), {}, false, true};
    }
    require(!line.fields()[0].empty(), path, ":", line.line(),
            ": this may be a header over row numbers; give 'label' under [data] by its name");
  }
  fail(TENON_ERROR_INPUT, path, ": there is no row with numbers; list the columns of words in ",
       "'categories' under [data]");
}

}  // namespace

Layout find_private_layout(const std::string& path, std::string_view content,
                           const TableRequest& request) {
  const Fields& names = request.names;
  if (names.empty() || request.dialect.header == false) {
    if (request.dialect.header != true) return without_header(path, content, request);
    Records first({content}, Records::kOwnSeparator, Quotes::kStrict);
    require(first.next(), path, ": the file is empty");
    Records header(first.start(), first.separator(), Quotes::kStrict);
    header.take();
    return under_header(path, header, request);
  }
  const HeaderSearch search = find_header(content, names, kOverValues);
  if (search.header) {
    refuse_rows_above(path, content, *search.header, request);
    return under_header(path, *search.header, request);
  }
  fail(TENON_ERROR_INPUT, path, " has no column ", excerpt(names[search.missing]),
       " in a header among its first ", kOverValues.lines, " lines; name the one to predict with ",
       "'label' under [data], and check 'columns' and 'ignore'");
}

}  // namespace tenon::data
