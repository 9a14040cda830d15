// A file of the table reader, as points in memory.
#pragma once

#include "tables/table.hpp"

namespace tenon::data {

std::unique_ptr<Table> read_text_table(const std::string& path, const ColumnChoice& choice);

class Sheet;
// For a slot of words. Classes are numbered in the order in which they appear.
std::vector<int32_t> number_labels(const Sheet& sheet, size_t slot);

}  // namespace tenon::data
