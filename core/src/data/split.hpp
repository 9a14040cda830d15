// The rows for training or for testing, as columns.
#pragma once

#include "data/units.hpp"

namespace tenon {

constexpr const char* kInputs = "inputs";
constexpr const char* kTargets = "targets";

struct Split {
  std::string name;
  Column inputs{kInputs};                // for the first layer
  Column targets{kTargets};              // for the loss and the metrics
  std::vector<Column> extras{};          // for components that ask by name
  std::vector<std::string> row_names{};  // empty unless the source named them
  // A private hold-out may leave it no row. Its columns then have one that counts for nothing.
  bool is_empty = false;
  // Only where the job has a unit, and not in a separate test set. No graph gets the ids.
  Column unit_ids{kUnitIds};
  std::shared_ptr<const Units> units{};

  // Those that it has, in the order above.
  std::vector<const Column*> columns() const;
  std::vector<Column*> columns();
  // Null if there is none.
  const Column* find(std::string_view column) const;

  bool is_train() const { return name == "train"; }
  int64_t rows() const { return inputs.rows(); }
  int64_t real_rows() const { return is_empty ? 0 : rows(); }
  // Its units or, without those, its rows.
  int64_t real_samples() const { return units && !is_empty ? units->count() : real_rows(); }
  int64_t bytes() const;
  // Whether it is one side of a hold-out.
  bool is_subset() const { return inputs.indices != nullptr; }
  std::string state_of(const Column& column) const;
  // A file's path, or the row's number in its origin, from 0.
  std::string row_name(int64_t row) const {
    return row_names.empty() ? text(inputs.source_row(row)) : row_names[row];
  }

  // Some rows of a split that is no subset, in ascending order. No row is moved.
  Split subset(std::string new_name, std::vector<int32_t> rows) const;
};

}  // namespace tenon
