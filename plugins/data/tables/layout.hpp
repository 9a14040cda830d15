// Finding a table of numbers in a text: its separator, its header, and where its rows start.
#pragma once

#include <cstdint>
#include <optional>

#include "text/record.hpp"

namespace tenon::data {

// Goes through a text's records, apart from blank ones.
class Records {
 public:
  // Each line is then a record, with the separator that gives it the most numbers.
  static constexpr char kOwnSeparator = 0;

  Records(std::string_view content, char separator, Quotes quotes = Quotes::kLenient,
          int64_t first_line = 1)
      : rest_(content),
        separator_(separator),
        by_line_(separator == kOwnSeparator),
        quotes_(quotes),
        next_line_(first_line) {}

  // False at the end.
  bool next();
  const Fields& fields() const { return fields_; }
  // What is wrong with the record's quotes, or null.
  const char* problem() const { return problem_; }
  int64_t line() const { return line_; }
  char separator() const { return separator_; }
  // Whether it starts with '#', and that begins neither a row's id nor an error such as #N/A.
  bool is_comment() const;

 private:
  std::string_view rest_;
  char separator_;
  bool by_line_;
  Quotes quotes_;
  Fields fields_;
  const char* problem_ = nullptr;
  int64_t line_ = 0;
  int64_t next_line_;
};

struct Layout {
  Records rows;  // at the first row of numbers
  size_t width;
  Fields header;  // empty if there is none
  // Only for private rows, each of which must agree with these.
  char separator = 0;
  bool has_row_names = false;
};

// numpy.savetxt puts '#' before its header.
Fields without_comment_mark(const Records& records);

// `others` are the columns that need not hold numbers, by name or by number from 1.
Layout find_layout(const std::string& path, std::string_view content, const Fields& others);

// A name in the header comes before a number.
std::optional<size_t> find_column(const Fields& header, size_t width, const std::string& name);

}  // namespace tenon::data
