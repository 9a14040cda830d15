// Finding a table in a text: its separator, its header, and where its rows start. The names of its
// columns give it away, or else its values.
#pragma once

#include "tables/records.hpp"
#include "tables/request.hpp"

namespace tenon::data {

struct Layout {
  Position rows;
  char separator;
  size_t width;
  Fields header{};  // empty if there is none
  // R writes a header with no field for its row names. Every row must then have one.
  bool has_row_names = false;
  // Every row must show the separator that the first did.
  bool checks_separator = false;
};

Layout find_layout(const std::string& path, std::string_view content, const TableRequest& request);

}  // namespace tenon::data
