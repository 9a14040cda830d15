// Labels as they are written in files, and the class numbers that they stand for.
#pragma once

#include <functional>
#include <unordered_map>

#include "tenon/plugin.hpp"

namespace tenon::data {

constexpr int32_t kMaxClasses = 1 << 16;

struct Label {
  std::string name;
  // Where it first appears.
  std::string place;
};

// The different spellings of a split's labels.
class LabelSet {
 public:
  // Gives the label's position in all().
  int32_t add(std::string_view name, const std::function<std::string()>& place);
  const std::vector<Label>& all() const { return labels_; }

 private:
  std::vector<Label> labels_;
  std::unordered_map<std::string, int32_t> positions_;
};

Option classes_option();

// Whether the option "classes" has this label.
bool is_listed_class(Options options, std::string_view label);

enum class LabelsFrom { kCells, kFileNames };

// Those of the option "classes". Else the training labels: class numbers if they are whole numbers
// of which the least is 0, and otherwise names, in sorted order. The host is told of the names.
// Private labels that are numbers are class numbers whatever the least is. The spelling of a number
// makes no difference. Nor does letter case, unless two listed classes or file names differ by it.
class Classes {
 public:
  Classes(Options options, const LabelSet& training, Dataset dataset, LabelsFrom from);

  // `positions` has each row's label within `labels`.
  void add_targets(const LabelSet& labels, const std::vector<int32_t>& positions, tenon_split split,
                   const std::string& origin) const;

 private:
  int32_t number_of(const Label& label) const;

  Dataset dataset_;
  bool listed_;
  std::unordered_map<std::string, int32_t> numbers_;  // empty where the labels are class numbers
  std::unordered_multimap<std::string, int32_t> numbers_in_any_case_;
};

// Whether targets are classes or real values.
Option task_option();
// By the model's targets, else by the options, else by `looks_real`, which is then settled.
bool is_regression(Options options, Dataset dataset, bool looks_real);

}  // namespace tenon::data
