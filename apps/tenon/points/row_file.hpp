// The file that joins the rows of a command's arrays to those of its table.
#pragma once

#include <span>

#include "points/setup.hpp"

namespace tenon::app {

// The rows of an array need none.
inline bool needs_row_file(const Points& points) { return points.table().lines != nullptr; }

// Each row's number from 0, its line, its id if it has one, and its cluster if those are given.
void write_row_file(const std::string& path, const Points& points, bool replace,
                    std::span<const int32_t> clusters = {});

}  // namespace tenon::app
