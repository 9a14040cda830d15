// A table's labels in a file of their own: .npy, one on each line, or a column of a CSV file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tables/request.hpp"

namespace tenon::data {

// The class of each of `rows` rows, numbered in the order in which they appear. `column` may be
// empty, for a file with one column or with one named "label".
std::vector<int32_t> read_label_file(const std::string& path, const std::string& column,
                                     int64_t rows, const Dialect& dialect = {});

class NpyFile;
std::vector<int32_t> read_array_labels(const NpyFile& array);

}  // namespace tenon::data
