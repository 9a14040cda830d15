// Finding a table's layout so that no row has a say in how another is read.
#pragma once

#include "tables/layout.hpp"

namespace tenon::data {

// The header is the first line that has all of the request's names. Without names, no line is a
// header, unless the dialect says that the first is. What the first row decides beyond that, every
// other row must bear out. A line is passed over only if it would be refused further down.
Layout find_private_layout(const std::string& path, std::string_view content,
                           const TableRequest& request);

}  // namespace tenon::data
