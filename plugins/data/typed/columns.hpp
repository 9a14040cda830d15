// Which of a table's columns a job reads, by the keys of [data].
#pragma once

#include "tables/sheet.hpp"

namespace tenon::data {

// Columns go by name, or by number from 1.
struct TableKeys {
  explicit TableKeys(Options options);

  // Of a list that may be absent.
  Fields list(const char* key) const { return options.has(key) ? options.strings(key) : Fields(); }

  Options options;
  Fields labels;
  std::string id;
  Fields unit;  // one or none
  Fields ignored;
  Fields columns;  // empty for all the others
  Fields extras;
  Dialect dialect;
};

// With `is_settled`, the keys come from another file: `header` then says only whether the columns
// go by their names.
TableRequest request_for(const TableKeys& keys, Dataset dataset, bool is_settled);

// The columns to take. Their slots are the inputs, the extra columns, the labels, the unit and the
// id.
struct Choice {
  Taken taken;
  Fields input_names;
  size_t first_label = 0;
  size_t label_count = 0;
  std::optional<size_t> unit{};  // only in the training table
  std::optional<size_t> id{};
};

Choice choose_columns(const Header& header, const TableKeys& keys, Dataset dataset,
                      bool is_settled);

}  // namespace tenon::data
