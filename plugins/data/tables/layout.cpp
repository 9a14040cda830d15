#include "tables/layout.hpp"

#include <cmath>

#include "tables/cells.hpp"
#include "tables/header.hpp"
#include "tables/named_header.hpp"
#include "tables/private_layout.hpp"
#include "tables/separator.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr const char* kHeaderAdvice =
    "; say which with header = true or false under [data], or with --header yes or no";

bool is_whole(const std::string& cell) { return cell.find_first_of(".,") == std::string::npos; }

bool is_word(const std::string& cell) { return !cell.empty() && !is_value(cell); }

std::optional<double> number_at(const Fields& row, size_t column) {
  return column < row.size() ? read_number(row[column]) : std::nullopt;
}

// Judges the lines at the top of a table by the rows below them.
class Judge {
 public:
  Judge(const std::string& path, const TableRequest& request, Sample sample)
      : path_(path), request_(request), sample_(std::move(sample)) {}

  Layout guess(std::string_view content) const {
    require(sample_.width > 0, path_, ": there is no row of a table in its first ", kSampledRecords,
            " lines");
    Layout layout{{content}, sample_.separator, sample_.width};
    std::optional<Records> title;  // the last line above the rows, unless that is a comment
    for (Records line({content}, sample_.separator, Quotes::kLenient, 1); line.next();) {
      const Fields fields = without_comment_mark(line);
      const bool has_values = std::ranges::any_of(fields, is_value);
      if (line.is_comment() && !starts_with_mark_as_name(line)) {
        if (fields.size() == sample_.width && !has_values) layout.header = fields;
      } else {
        if (has_values || !is_over_header(line)) {
          if (fields.size() == sample_.width && line.problem() == nullptr &&
              is_header(line, !layout.header.empty())) {
            return with_header(line);
          }
          if (has_values ? is_row(line) : line.field_count() >= sample_.width && is_bare(line)) {
            return title && layout.header.empty() ? under_title(*title, line, layout)
                                                  : checked(layout);
          }
        }
        title = line;
      }
      layout.rows = line.end();
    }
    fail(TENON_ERROR_INPUT, path_, ": there are no rows");
  }

  // A line of units may follow the names.
  Layout with_header(const Records& header) const {
    Layout layout = layout_under(header);
    Records line = header;
    if (!line.next() || line.is_comment() || line.fields() == header.fields()) return layout;
    const Fields& fields = line.fields();
    const Header names(path_, layout.header, layout.width);
    for (const std::string& name : request_.category_columns) {
      const size_t column = names.find(name).value_or(fields.size());
      if (column < fields.size() && !fields[column].empty()) return layout;
    }
    for (size_t column = 0; column < fields.size(); ++column) {
      const bool is_unit =
          is_word(fields[column]) || (fields[column] == "-" && !request_.keeps_empty_rows);
      if (!fields[column].empty() && !(is_unit && holds_values(column))) {
        return layout;
      }
    }
    warn(line, "the line below the header has no value, and is left out as one of units");
    layout.rows = line.end();
    return layout;
  }

 private:
  void warn(const Records& line, const char* message) const {
    request_.discretion.warn(text(path_, ":", line.line(), ": ", message));
  }

  // As in the word vectors of "#".
  bool starts_with_mark_as_name(const Records& line) const {
    return line.fields().size() == sample_.width && line.fields().size() > 1 &&
           std::all_of(line.fields().begin() + 1, line.fields().end(), is_value);
  }

  bool holds_values(size_t column) const {
    int64_t values = 0;
    int64_t words = 0;
    for (const Fields& row : sample_.rows) {
      if (column >= row.size()) continue;
      words += is_word(row[column]) ? 1 : 0;
      values += is_value(row[column]) && !marks_missing(row[column]) ? 1 : 0;
    }
    // The header and the units may be among the rows.
    return values > 0 && words <= std::max<int64_t>(2, values / 4);
  }

  bool has_word_over_values(const Fields& fields) const {
    for (size_t column = 0; column < fields.size(); ++column) {
      if (is_word(fields[column]) && holds_values(column)) return true;
    }
    return false;
  }

  // A title may fill the columns too, but a gap or a known name sets the header apart from units.
  bool is_over_header(const Records& line) const {
    Records next = line;
    return !names_a_column(line.fields()) && has_word_over_values(line.fields()) && next.next() &&
           std::ranges::none_of(next.fields(), is_value) && has_word_over_values(next.fields()) &&
           next.fields().size() >= sample_.width && !next.fields()[0].empty() &&
           (next.line() > line.end().line || names_a_column(next.fields()));
  }

  // Whether a line without values can be a row.
  bool is_bare(const Records& line) const {
    return request_.dialect.header == false || !has_word_over_values(line.fields());
  }

  // Whether a line with values is one. word2vec starts with its counts of rows and of numbers.
  bool is_row(const Records& line) const {
    const Fields& fields = line.fields();
    if (sample_.separator == ' ' && fields.size() == 2 && sample_.width > 2 && line.line() == 1 &&
        is_value(fields[0]) && fields[1] == text(sample_.width - 1)) {
      return false;
    }
    return line.field_count() >= sample_.width || is_value(fields[0]);
  }

  bool names_a_column(const Fields& fields) const {
    return std::ranges::any_of(request_.other_names, [&](const std::string& name) {
      return !read_number(name) && std::ranges::count(fields, fold_name(name), fold_name) > 0;
    });
  }

  bool comes_again(const Fields& fields) const {
    return std::ranges::any_of(sample_.rows, [&](const Fields& row) {
      for (size_t column = 0; column < std::min(row.size(), fields.size()); ++column) {
        if (!row[column].empty() && row[column] == fields[column]) return row != fields;
      }
      return false;
    });
  }

  bool all_whole() const {
    return std::ranges::all_of(sample_.rows, [](const Fields& row) {
      return std::ranges::all_of(row, [](const auto& c) { return is_whole(c) || !read_number(c); });
    });
  }

  // Such as years or wavelengths: numbers that rise or fall, and are unlike all below them.
  bool looks_like_axis(const Fields& fields) const {
    const auto is_year = [](double x) { return x >= 1800 && x <= 2200 && x == std::floor(x); };
    std::vector<double> numbers;
    size_t unlike = 0;
    for (size_t column = 0; column < fields.size(); ++column) {
      const std::optional<double> number = number_at(fields, column);
      if (!number) continue;
      numbers.push_back(*number);
      std::vector<double> below;
      for (const Fields& row : sample_.rows) {
        const std::optional<double> other = number_at(row, column);
        if (other && row != fields) below.push_back(*other);
      }
      if (below.empty()) continue;
      const auto [least, most] = std::ranges::minmax(below);
      const bool is_far =
          below.size() > 2 && std::max(least - *number, *number - most) > 3 * (most - least);
      const size_t years = std::ranges::count_if(below, is_year);
      unlike += is_far || (is_year(*number) && years * 2 < below.size()) ? 1 : 0;
    }
    const bool is_monotonic =
        std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end() ||
        std::ranges::adjacent_find(numbers, std::less_equal()) == numbers.end();
    return numbers.size() > 1 && unlike * 4 > numbers.size() * 3 && is_monotonic &&
           (numbers.size() > 3 || std::ranges::all_of(fields, is_whole));
  }

  // pandas heads the columns of an array with 0, 1, 2 and so on. Empty if the line does not count.
  std::optional<bool> is_counting_header(const Records& line) const {
    const Fields& fields = line.fields();
    const bool has_index = fields[0].empty();
    auto field = fields.begin() + (has_index ? 1 : 0);
    int64_t counted = 0;
    for (; field != fields.end() && *field == text(counted); ++field) ++counted;
    if (counted < (has_index ? 1 : 2) || std::any_of(field, fields.end(), is_value)) return {};
    if (has_index) return true;
    warn(line,
         all_whole()
             ? "the row that counts 0, 1, ... is taken as a point; remove it if it is a header"
             : "the row that counts 0, 1, ... is taken as a header; write 0.0 in it if it is "
               "a point");
    return !all_whole();
  }

  // For a line that fills every column.
  bool is_header(const Records& line, bool has_one) const {
    const Fields& fields = line.fields();
    if (request_.dialect.header) return *request_.dialect.header && !has_one;
    if (names_a_column(fields)) return true;
    if (std::ranges::none_of(fields, is_value)) {
      if (has_word_over_values(fields)) return true;
      if (has_one || comes_again(fields)) return false;
    } else if (const std::optional<bool> counts = is_counting_header(line)) {
      return *counts;
    } else if (has_one || !looks_like_axis(fields)) {
      return false;
    }
    if (request_.likely_header) return *request_.likely_header;
    require(Records(line).next(), path_, ": there are no rows");
    fail(TENON_ERROR_INPUT, path_, ":", line.line(), ": this may be a header or a row",
         kHeaderAdvice);
  }

  // The title may be a header that does not fit its rows.
  Layout under_title(const Records& title, const Records& row, const Layout& layout) const {
    const Fields& fields = title.fields();
    if (request_.dialect.header == false || std::ranges::any_of(fields, is_value)) return layout;
    if (fields.size() > 1 && fields.size() + 1 == sample_.width && sample_.separator != ',') {
      // R's row names are words, or are in quotes, or count from 1.
      Records second = row;
      const bool counts = row.fields()[0] == "1" && second.next() && second.fields()[0] == "2";
      if (counts || is_word(row.fields()[0]) || row.start().rest.starts_with('"')) {
        return layout_under(title);
      }
    }
    if (fields.size() > 1 && sample_.separator != ' ') {
      return {title.end(), sample_.separator, fields.size(), fields};
    }
    require(sample_.separator != ',' || sample_.width != 2 || !all_whole(), path_, ":", row.line(),
            ": under ", excerpt(fields[0]),
            ", this may be two columns or one with decimal commas; name both columns in a header, "
            "or set decimal = \",\" under [data] or give --decimal ,");
    return layout;
  }

  // A decimal seldom ends in a zero, and a whole number never starts with one.
  Layout checked(const Layout& layout) const {
    const auto may_be_decimal = [](const Fields& row) {
      return row.size() == 2 && read_number(text(row[0], ".", row[1])) && !row[1].ends_with('0');
    };
    if (layout.header.empty() && sample_.separator == ',' && request_.dialect.decimal == 0 &&
        std::ranges::all_of(sample_.rows, may_be_decimal)) {
      request_.discretion.warn(
          text(path_, " is read as two columns; if it is one with decimal ",
               "commas, set decimal = \",\" under [data] or give --decimal ,"));
    }
    return layout;
  }

  const std::string& path_;
  const TableRequest& request_;
  Sample sample_;
};

// Else no separator would seem to fit.
void refuse_too_wide(const std::string& path, std::string_view content) {
  const std::string_view line = take_line(content);
  if (line.size() < kMaxColumns) return;
  const char separator = std::ranges::max(std::string_view("\t;|, "), {},
                                          [&](char one) { return std::ranges::count(line, one); });
  Records first({line}, separator);
  first.take();
  require(first.problem() == nullptr || first.field_count() < kMaxColumns, path,
          ":1: the row is over the limit of 65,536 fields");
}

}  // namespace

Layout find_layout(const std::string& path, std::string_view content, const TableRequest& request) {
  if (!request.text_advice.empty()) return find_layout_of_texts(path, content, request);
  refuse_too_wide(path, content);
  if (request.discretion.is_private()) return find_private_layout(path, content, request);
  if (!request.names.empty() && request.dialect.header != false) {
    const HeaderSearch search = find_header(content, request.names, kOverValues);
    // Any row may hold the numbers that name the columns.
    const bool may_be_row = std::ranges::all_of(request.names, is_value) &&
                            search.above.find_first_of("0123456789") != std::string_view::npos;
    if (const auto& header = search.header; header && !may_be_row) {
      refuse_rows_above(path, content, *header, request);
      return Judge(path, request, take_sample(header->end().rest, header->separator()))
          .with_header(*header);
    }
    Records first({content}, ';');
    if (request.names.size() == 1 && first.next() && first.fields().size() == 1 &&
        fold_name(first.fields()[0]) == fold_name(request.names[0])) {
      return {first.end(), request.dialect.decimal == ',' ? ';' : ',', 1, first.fields()};
    }
  }
  Sample sample = choose_separator(content);
  if (request.dialect.decimal == ',' && sample.separator == ',' && sample.width == 2) {
    Sample single = take_sample(content, ';');
    if (single.values * 2 == sample.values) sample = std::move(single);
  }
  return Judge(path, request, std::move(sample)).guess(content);
}

}  // namespace tenon::data
