// Finding a table's layout so that no row has a say in how another is read.
#pragma once

#include "tables/layout.hpp"

namespace tenon::data {

// `columns` are those of the recipe, by name or by number from 1. The header is the first line that
// has all of the names. If there are only numbers, no line is a header. What the first row decides
// beyond that, every other row must bear out: see require_like_first_row.
Layout find_private_layout(const std::string& path, std::string_view content,
                           const Fields& columns);

// Refuses the current row if, as the first, it would have given another layout.
void require_like_first_row(const std::string& path, const Layout& layout);

}  // namespace tenon::data
