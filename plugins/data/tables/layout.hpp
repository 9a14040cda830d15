// Finding a table in a text: its separator, its header, and where its rows start. Its numbers give
// it away, or else the names of its columns.
#pragma once

#include <cstdint>
#include <optional>

#include "tables/records.hpp"

namespace tenon::data {

struct Layout {
  Records rows;  // at the first row of numbers
  size_t width;
  Fields header;  // empty if there is none
  // Only for private rows, each of which must agree with these.
  char separator = 0;
  bool has_row_names = false;
};

// `others` are the columns that need not hold numbers, by name or by number from 1.
Layout find_layout(const std::string& path, std::string_view content, const Fields& others);

// Where a table may have its header, and how that may be written.
struct HeaderRules {
  std::string_view separators;  // in the order in which they are tried
  int lines;                    // not counting blank ones
  Quotes quotes;
  size_t least_fields;
  bool may_be_comment;
};
constexpr HeaderRules kOverTexts{",;\t", 50, Quotes::kLenient, 1, false};
constexpr HeaderRules kOverNumbers{"\t;|, ", 200, Quotes::kStrict, 2, true};

struct HeaderSearch {
  std::optional<Records> header;  // at the header
  std::string_view above;         // the lines that were passed over
  // For a message: the first line with the most names, and the furthest that any line gets through
  // the names before it lacks one.
  std::string_view closest;
  int64_t closest_line = 0;
  size_t missing = 0;
};

// Looks for the first line that has all of `names`, which also settles the separator. No row below
// that line has a say.
HeaderSearch find_header(std::string_view content, const Fields& names, const HeaderRules& rules);

// The separator that gives one line the most numbers.
char own_separator(std::string_view line);

// A name in the header comes before a number.
std::optional<size_t> find_column(const Fields& header, size_t width, const std::string& name);

}  // namespace tenon::data
