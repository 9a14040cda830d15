#include "tables/named_header.hpp"

#include <fmt/ranges.h>

#include <set>

#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr size_t kMaxBytesAbove = 1 << 20;

// Whether the line has each name. Empty if it can be no header.
std::vector<bool> match_names(const Records& line, const Fields& names, const HeaderRules& rules) {
  if (line.problem() != nullptr || line.fields().size() < rules.least_fields) return {};
  std::set<std::string> present;
  for (const std::string& field :
       rules.may_be_comment ? without_comment_mark(line) : line.fields()) {
    present.insert(fold_name(field));
  }
  std::vector<bool> found;
  for (const std::string& name : names) found.push_back(present.contains(fold_name(name)));
  return found;
}

bool is_row_under(const Records& header, std::string_view spelling) {
  Records line({spelling}, header.separator());
  return line.next() && !line.is_comment() && std::ranges::any_of(line.fields(), is_value);
}

bool names_among_others(std::string_view line, const std::string& name) {
  return std::ranges::any_of(std::string_view(",;\t|"), [&](char separator) {
    Records record({line}, separator);
    record.take();
    return record.fields().size() > 1 &&
           std::ranges::count(record.fields(), fold_name(name), fold_name) > 0;
  });
}

}  // namespace

HeaderSearch find_header(std::string_view content, const Fields& names, const HeaderRules& rules) {
  HeaderSearch search;
  int64_t most_found = -1;
  std::string_view rest = content;
  for (int64_t number = 1, tried = 0; tried < rules.lines && !rest.empty(); ++number) {
    const std::string_view start = rest;
    const std::string_view spelling = trim(take_line(rest));
    if (spelling.empty()) continue;
    if (tried++ > 0 && content.size() - start.size() > kMaxBytesAbove) break;
    if (search.header && is_row_under(*search.header, spelling)) break;
    for (const char separator : rules.separators) {
      Records line({start, number}, separator, rules.quotes);
      line.take();
      const std::vector<bool> found = match_names(line, names, rules);
      const int64_t count = std::ranges::count(found, true);
      if (count > most_found) {
        most_found = count;
        search.closest = spelling;
        search.closest_line = number;
      }
      search.missing =
          std::max<size_t>(search.missing, std::ranges::find(found, false) - found.begin());
      if (count < std::ssize(names)) continue;
      // A title's words may include the names too. So a header between spaces gives way to one with
      // another separator, if that comes before the first row.
      if (separator != ' ' || !search.header) search.header = line;
      if (separator != ' ') return search;
    }
    if (!search.header) search.above = content.substr(0, content.size() - rest.size());
  }
  return search;
}

void refuse_rows_above(const std::string& path, std::string_view content, const Records& header,
                       const TableRequest& request) {
  if (request.has_first_reading) return;
  const size_t width = header.field_count();
  content.remove_suffix(header.start().rest.size());
  for (Records line({content}, header.separator()); line.next();) {
    const Fields& fields = line.fields();
    if (line.field_count() != width || line.is_comment() || fields[0].ends_with(':')) continue;
    const size_t values = std::ranges::count_if(
        fields, [](const std::string& cell) { return is_value(cell) && !marks_missing(cell); });
    const size_t filled = fields.size() - std::ranges::count(fields, "");
    // Between spaces, any title with as many words fills the columns.
    require(values == 0 || (header.separator() == ' ' ? values : filled) * 2 <= width, path, ":",
            line.line(), ": this looks like a row, but is above the header; move the header up, ",
            "or remove the line if it is a title");
  }
}

Layout layout_under(const Records& header) {
  Layout layout{header.end(), header.separator(), 0, without_comment_mark(header)};
  Records row = header;
  bool has_row = row.next();
  while (has_row && row.is_comment()) has_row = row.next();
  // Between commas, the field too many may as well come from a decimal comma.
  layout.has_row_names = has_row && layout.separator != ',' &&
                         row.field_count() == header.field_count() -
                                                  (header.fields().size() - layout.header.size()) +
                                                  1 &&
                         row.fields().size() > layout.header.size();
  if (layout.has_row_names) layout.header.insert(layout.header.begin(), "");
  layout.width = layout.header.size();
  return layout;
}

Layout find_layout_of_texts(const std::string& path, std::string_view content,
                            const TableRequest& request) {
  const Fields& names = request.names;
  const HeaderSearch search = find_header(content, names, kOverTexts);
  int64_t line = 1;
  for (std::string_view rest = search.above; !rest.empty(); ++line) {
    const std::string_view spelling = trim(take_line(rest));
    // Else a row further down could pass for the header.
    const bool may_be_header =
        names.size() == 1 ? !spelling.empty() : names_among_others(spelling, names.back());
    require(!request.discretion.is_private() || !may_be_header, path, ":", line,
            ": the header has no column ", excerpt(names[0]), ". ", request.text_advice,
            ". For a table of numbers, set source = \"table\" and give the file as 'path'");
  }
  require(!search.closest.empty(), path, ": the file is empty");
  if (!search.header) {
    fail(TENON_ERROR_INPUT, path, ":", search.closest_line, ": ",
         request.discretion.quote(search.closest, "this line"),
         fmt::format(" is not a header that names the columns '{}'", fmt::join(names, "' and '")),
         " between commas, semicolons or tabs, nor is any of the first ", kOverTexts.lines,
         " lines. ", request.text_advice);
  }
  const Records& header = *search.header;
  refuse_rows_above(path, content, header, request);
  return {header.end(), header.separator(), header.fields().size(), header.fields()};
}

}  // namespace tenon::data
