// The kinds of a table's columns: from the recipe, or else from the cells.
#pragma once

#include "../../common/table_features.hpp"
#include "typed/columns.hpp"

namespace tenon::data {

// The features, and where a sheet has their cells.
struct Inputs {
  std::vector<Feature> features;
  std::vector<size_t> slots;
};

// As the recipe of a new run has them, which may spell a column's name in any way.
Inputs declared_inputs(const Header& header, const TableKeys& keys, const Choice& choice);

// Gives a kind to each column that has none. Unless the recipe lists the columns, it leaves out
// those that only tell the rows apart. It refuses a column that may be of two kinds.
void find_kinds(const Sheet& sheet, const TableKeys& keys, Inputs& inputs);

// Refuses a cell that its column cannot hold. `may_fill` allows a missing number that has no flag.
void check_cells(const Sheet& sheet, const Inputs& inputs, bool may_fill, bool is_settled);

}  // namespace tenon::data
