// Finding a header by the names that it must have. No row below it has a say.
#pragma once

#include "tables/layout.hpp"

namespace tenon::data {

// Where a table may have its header, and how that may be written.
struct HeaderRules {
  std::string_view separators;  // in the order in which they are tried
  int lines;                    // not counting blank ones
  Quotes quotes;
  size_t least_fields;
  bool may_be_comment;
};
constexpr HeaderRules kOverTexts{",;\t", 50, Quotes::kLenient, 1, false};
constexpr HeaderRules kOverValues{"\t;|, ", 200, Quotes::kStrict, 2, true};

struct HeaderSearch {
  std::optional<Records> header;  // at the header
  std::string_view above;         // the lines that were passed over
  // For a message: the first line with the most names, and the furthest that any line gets through
  // the names before it lacks one.
  std::string_view closest;
  int64_t closest_line = 0;
  size_t missing = 0;
};

// Looks for the first line that has all of `names`, which also settles the separator.
HeaderSearch find_header(std::string_view content, const Fields& names, const HeaderRules& rules);

// Sorting a file moves its header down, and the rows above it must not pass for titles.
void refuse_rows_above(const std::string& path, std::string_view content, const Records& header,
                       const TableRequest& request);

// The rows start right below it.
Layout layout_under(const Records& header);

// Above a private file's header, no line may name the last of the request's names beside others,
// and if there is only one name, there may be no line at all.
Layout find_layout_of_texts(const std::string& path, std::string_view content,
                            const TableRequest& request);

}  // namespace tenon::data
