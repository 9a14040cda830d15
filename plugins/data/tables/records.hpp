// The records of a text table, with the lines on which they start.
#pragma once

#include <cstdint>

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

  // As in take_record, from the next record on.
  void keep_spaces() { keeps_spaces_ = true; }
  bool keeps_spaces() const { return keeps_spaces_; }

  // False at the end.
  bool next();
  // Takes exactly one record, which has no fields if it is blank.
  void take();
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
  bool keeps_spaces_ = false;
  Fields fields_;
  const char* problem_ = nullptr;
  int64_t line_ = 0;
  int64_t next_line_;
};

// numpy.savetxt puts '#' before its header.
Fields without_comment_mark(const Records& records);

}  // namespace tenon::data
