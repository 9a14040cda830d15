// The first records of a text table, for finding its layout.
#pragma once

#include <cstdint>

#include "text/record.hpp"

namespace tenon::data {

// A place in a text, at the start of a line.
struct Position {
  std::string_view rest;
  int64_t line = 1;
};

// Goes through a text's records, apart from blank ones.
class Records {
 public:
  // Each line is then a record, with the separator that gives it the most numbers.
  static constexpr char kOwnSeparator = 0;

  // `width` is as for Splitter.
  Records(Position start, char separator, Quotes quotes = Quotes::kLenient, size_t width = 0)
      : end_(start),
        separator_(separator),
        by_line_(separator == kOwnSeparator),
        quotes_(quotes),
        width_(width) {}

  // False at the end.
  bool next();
  // Takes exactly one record, which has no fields if it is blank.
  void take();
  // Trimmed, and without the blank ones at the end.
  const Fields& fields() const { return fields_; }
  // With those.
  size_t field_count() const { return field_count_; }
  // What is wrong with the record's quotes, or null.
  const char* problem() const { return problem_; }
  Position start() const { return start_; }
  Position end() const { return end_; }
  int64_t line() const { return start_.line; }
  char separator() const { return separator_; }
  // Whether it starts with '#', and that begins neither a row's id nor an error such as #N/A.
  bool is_comment() const;

 private:
  Position start_;
  Position end_;
  char separator_;
  bool by_line_;
  Quotes quotes_;
  size_t width_;
  Fields fields_;
  size_t field_count_ = 0;
  const char* problem_ = nullptr;
};

// numpy.savetxt puts '#' before its header.
Fields without_comment_mark(const Records& records);

}  // namespace tenon::data
