// The names of the centroids' columns, which a .npy file cannot hold. They lie beside it.
#pragma once

#include "arguments.hpp"

namespace tenon::app {

// "out/centroids.columns.json" for "out/centroids.npy".
std::string saved_columns_path(const std::string& centroid_file);

// None if there is no such file.
Words read_saved_columns(const std::string& centroid_file, int64_t columns);

// Without names, it removes those of an earlier fit.
void save_columns(const std::string& centroid_file, const Words& names, bool replace);

}  // namespace tenon::app
