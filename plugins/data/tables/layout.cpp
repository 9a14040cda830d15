#include "tables/layout.hpp"

#include <cmath>
#include <map>
#include <set>

#include "tables/cells.hpp"
#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr int kSampledRecords = 200;

bool is_whole(const std::string& cell) { return cell.find_first_of(".,") == std::string::npos; }

// What the first records look like under one separator.
struct Sample {
  char separator;
  int64_t numbers = 0;
  size_t width = 0;  // the commonest among records with numbers
  bool all_whole = true;
};

Sample take_sample(std::string_view content, char separator) {
  Sample sample{separator};
  std::map<size_t, int> widths;
  Records records(content, separator);
  for (int taken = 0; taken < kSampledRecords && records.next();) {
    if (records.is_comment()) continue;
    ++taken;
    if (records.problem() != nullptr) continue;
    const int64_t earlier = sample.numbers;
    for (const std::string& cell : records.fields()) {
      if (!read_number(cell)) continue;
      ++sample.numbers;
      sample.all_whole = sample.all_whole && is_whole(cell);
    }
    const size_t width = records.fields().size();
    if (sample.numbers > earlier && ++widths[width] > widths[sample.width]) sample.width = width;
  }
  return sample;
}

// The separator that gives the most numbers. "1,5;2,5" has two either way, so commas come last.
Sample choose_separator(std::string_view content) {
  Sample best = take_sample(content, '\t');
  for (const char separator : {';', '|', ' ', ','}) {
    const Sample sample = take_sample(content, separator);
    // With one column, more numbers can only come from a title.
    if (sample.numbers > best.numbers && (sample.width > 1 || best.width != 1)) best = sample;
  }
  return best;
}

bool names_a_column(const Fields& fields, const Fields& others) {
  return std::ranges::any_of(others, [&](const std::string& name) {
    return !read_number(name) && find_column(fields, 0, name);
  });
}

// pandas heads the columns of an array with 0, 1, 2 and so on.
bool is_header(const std::string& place, Fields fields, const Fields& others,
               const Sample& sample) {
  if (names_a_column(fields, others) || std::ranges::none_of(fields, is_value)) return true;
  const bool has_index = trim(fields[0]).empty();
  if (has_index) fields.erase(fields.begin());
  size_t counted = 0;
  while (counted < fields.size() && trim(fields[counted]) == text(counted)) ++counted;
  if (std::any_of(fields.begin() + static_cast<int64_t>(counted), fields.end(), is_value)) {
    return false;
  }
  if (has_index || counted < 2) return has_index;
  host->log(TENON_LOG_WARNING, text(place, ": the row that counts 0, 1, ... is taken as ",
                                    sample.all_whole ? "a point; remove it if it is a header"
                                                     : "a header; write 0.0 in it if it is a point")
                                   .c_str());
  return !sample.all_whole;
}

// R writes a header with no field for its row names, which are words or count from 1. Between
// commas, the field too many may as well come from a decimal comma.
bool starts_with_row_names(Records rows) {
  if (rows.separator() == ',') return false;
  if (!is_value(rows.fields()[0])) return true;
  return trim(rows.fields()[0]) == "1" && rows.next() && trim(rows.fields()[0]) == "2";
}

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
  Records line(spelling, header.separator());
  return line.next() && !line.is_comment() && std::ranges::any_of(line.fields(), is_value);
}

}  // namespace

char own_separator(std::string_view line) {
  std::string present;
  for (const char separator : {'\t', ';', '|', ' ', ','}) {
    if (line.find(separator) != std::string_view::npos) present += separator;
  }
  if (present.size() < 2) return present.empty() ? ',' : present[0];
  return std::ranges::max(present, {}, [&](char separator) {
    const Sample sample = take_sample(line, separator);
    return std::pair(sample.numbers, separator != ' ' || sample.numbers > 0);
  });
}

HeaderSearch find_header(std::string_view content, const Fields& names, const HeaderRules& rules) {
  HeaderSearch search;
  int64_t most_found = -1;
  std::string_view rest = content;
  for (int64_t number = 1, tried = 0; tried < rules.lines && !rest.empty(); ++number) {
    const std::string_view start = rest;
    const std::string_view spelling = trim(take_line(rest));
    if (spelling.empty()) continue;
    ++tried;
    if (search.header && is_row_under(*search.header, spelling)) break;
    for (const char separator : rules.separators) {
      Records line(start, separator, rules.quotes, number);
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

std::optional<size_t> find_column(const Fields& header, size_t width, const std::string& name) {
  const auto named = std::ranges::find(header, fold_name(name), fold_name);
  if (named != header.end()) return named - header.begin();
  const double number = read_number(name).value_or(0);
  if (number >= 1 && number <= static_cast<double>(width) && number == std::floor(number)) {
    return static_cast<size_t>(number) - 1;
  }
  return std::nullopt;
}

Layout find_layout(const std::string& path, std::string_view content, const Fields& others) {
  const Sample sample = choose_separator(content);
  require(sample.numbers > 0, path, ": there are no numbers between commas, semicolons, tabs or ",
          "spaces in its first ", kSampledRecords, " lines");
  Layout layout{{content, sample.separator}, sample.width, {}};
  Records& records = layout.rows;
  Fields title;  // the last line above the rows, unless that is the header or a comment
  while (records.next()) {
    Fields fields = without_comment_mark(records);
    const bool fits = fields.size() == sample.width && records.problem() == nullptr;
    const bool heads = (records.is_comment() && fits) ||
                       (!records.is_comment() &&
                        is_header(text(path, ":", records.line()), fields, others, sample));
    if (heads && fits) {
      // A line of units may follow the names.
      if (!names_a_column(layout.header, others)) layout.header = std::move(fields);
      title.clear();
      continue;
    }
    if (records.is_comment()) continue;
    if (!heads && (fits || !layout.header.empty() || is_value(fields[0]))) {
      if (layout.header.empty() && title.size() > 1 && title.size() + 1 == sample.width &&
          starts_with_row_names(records)) {
        title.insert(title.begin(), "");
        return {records, sample.width, title};
      }
      if (!layout.header.empty() || title.empty() || sample.separator == ' ') return layout;
      if (title.size() > 1) return {records, title.size(), title};
      require(sample.separator != ',' || sample.width != 2 || !sample.all_whole, path, ":",
              records.line(), ": under ", excerpt(title[0]),
              ", this may be two columns or one with decimal commas; name both columns in a "
              "header, or use decimal points");
      return layout;
    }
    title = std::move(fields);
  }
  fail(TENON_ERROR_INPUT, path, ": there is no row of numbers");
}

}  // namespace tenon::data
