// A table's labels: classes, real values, or several of either 0 or 1.
#pragma once

#include <set>

#include "text/labels.hpp"
#include "typed/columns.hpp"

namespace tenon::data {

// Whether the one label is known to be a class before its cells are read.
bool label_is_class(const TableKeys& keys, Dataset dataset);

class TableTargets {
 public:
  // `is_held` is for a training table, and marks its test rows.
  TableTargets(const TableKeys& keys, Dataset dataset,
               const std::vector<uint8_t>* is_held = nullptr)
      : keys_(keys), dataset_(dataset), is_held_(is_held) {}

  // The first call settles the task and the classes.
  void add(const Sheet& sheet, const Choice& choice, tenon_split split);

 private:
  void settle_offsets(const Sheet& sheet, const Choice& choice);
  void add_reals(const Sheet& sheet, const Choice& choice, tenon_split split);
  void add_classes(const Sheet& sheet, size_t slot, tenon_split split);
  std::string_view respelt(std::string_view label) const;

  const TableKeys& keys_;
  Dataset dataset_;
  const std::vector<uint8_t>* is_held_;
  std::optional<bool> is_real_;
  std::vector<double> offsets_;
  std::optional<Classes> classes_;
  std::set<std::string> known_;  // the classes, as label_key spells them
};

}  // namespace tenon::data
