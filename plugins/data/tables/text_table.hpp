// CSV and its relatives, as a table of numbers in memory.
#pragma once

#include "tables/table.hpp"

namespace tenon::data {

std::unique_ptr<Table> read_text_table(const std::string& path, const ColumnChoice& choice);

}  // namespace tenon::data
