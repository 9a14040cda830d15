// What the caller of the table reader knows about a file, and wants of it.
#pragma once

#include <optional>

#include "discretion.hpp"
#include "text/record.hpp"

namespace tenon::data {

// What the user has said of how the file is written.
struct Dialect {
  std::string encoding{};  // empty for UTF-8
  std::optional<bool> header{};
  char decimal = 0;
  char thousands = 0;
};

// Each may be empty.
Dialect make_dialect(const std::string& encoding, const std::string& decimal,
                     const std::string& thousands);

struct TableRequest {
  Dialect dialect{};
  // A line that has all of these is the header.
  Fields names{};
  // A line that has one of these is the header, even beside numbers.
  Fields other_names{};
  // Where the lines leave it open and the dialect is silent, whether there is a header.
  std::optional<bool> likely_header{};
  // If not empty, the table holds free text. It must have a header, and this ends the error if not.
  std::string text_advice{};
  // For private rows: the columns that may hold words, from the label on, or else those that must
  // hold values.
  Fields word_columns{};
  Fields value_columns{};
  // For private rows that name their own columns: the recipe's inputs.
  Fields listed_columns{};
  // Columns in which any word is a category, and no unit.
  Fields category_columns{};
  // The recipe's categories and classes. A row that one of them heads sums up no others.
  Fields listed_words{};
  // Where rows name their own columns, those that all of them may lack.
  Fields optional_columns{};
  // A row with nothing between its separators is a row like any other.
  bool keeps_empty_rows = false;
  // As Tenon 1.0 trained: without the rows that start with "# " or "Total", and with every quote.
  bool has_first_reading = false;
  Discretion discretion{};
  int32_t threads = 0;
};

}  // namespace tenon::data
