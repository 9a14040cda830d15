// Finding a text table's separator from its values.
#pragma once

#include "tables/records.hpp"

namespace tenon::data {

constexpr int kSampledRecords = 200;

// What the first records look like under one separator.
struct Sample {
  char separator = ',';
  std::vector<Fields> rows{};  // those of the commonest number of fields
  size_t width = 0;            // up to the last field that one of those with values fills
  int64_t values = 0;
};

Sample take_sample(std::string_view content, char separator);

// Under the separator that gives the most values, or else the most rows of one width.
Sample choose_separator(std::string_view content);

// The separator that gives one line the most values.
char own_separator(std::string_view line);

}  // namespace tenon::data
