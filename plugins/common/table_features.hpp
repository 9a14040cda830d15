// How a table's columns become a model's inputs, by the keys of [data]. The source "table" and the
// exporters both follow it.
#pragma once

#include <array>
#include <cmath>
#include <set>

#include "tenon/base.hpp"

namespace tenon {

// What stands for a missing cell of any kind, in lower case.
constexpr auto kMissingMarks = std::to_array<std::string_view>(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "\\n", "?"});

// It gives the inputs its scaled number or a 0 or 1 for each category, and then its flag.
struct Feature {
  enum class Kind { kNumber, kBoolean, kDate, kCategory };
  static constexpr size_t kMostOneHot = 64;

  std::string name;
  Kind kind = Kind::kNumber;
  bool is_flagged = false;  // with an input that is 1 where the cell is missing
  std::vector<std::string> categories{};
  double mean = 0;
  double deviation = 1;

  bool is_category() const { return kind == Kind::kCategory; }
  // It is then a column of its own, with 0 for "other" and the categories from 1.
  bool is_embedded() const { return categories.size() > kMostOneHot; }
  std::string embedded_column() const { return "category." + name; }
  int64_t width() const {
    return (is_embedded() ? 0 : is_category() ? std::ssize(categories) : 1) + (is_flagged ? 1 : 0);
  }
};

// `mean` and `std` have one number, or one for each feature that is no category. Gives whether the
// keys have either.
template <class Keys>
bool read_scales(const Keys& keys, std::vector<Feature>& features) {
  const size_t count = std::ranges::count(features, false, &Feature::is_category);
  bool found = false;
  for (const auto& [key, member] :
       {std::pair("mean", &Feature::mean), {"std", &Feature::deviation}}) {
    const std::vector<double> values = keys.has(key) ? keys.reals(key) : std::vector<double>();
    if (values.empty()) continue;
    require(values.size() == 1 || values.size() == count, "'", key, "' has ", values.size(),
            " numbers, but needs one, or one for each of the ", count,
            " columns that are not categories");
    found = true;
    size_t next = 0;
    for (Feature& feature : features) {
      if (!feature.is_category()) feature.*member = values[next++ % values.size()];
    }
  }
  return found;
}

// For the keys that a run has settled, in which each column is spelt as in `names`.
template <class Keys>
std::vector<Feature> settled_features(const Keys& keys, const std::vector<std::string>& names) {
  const auto listed = [&](const char* key) {
    const auto list = keys.has(key) ? keys.strings(key) : std::vector<std::string>();
    return std::set<std::string>(list.begin(), list.end());
  };
  const auto booleans = listed("booleans");
  const auto dates = listed("dates");
  const auto categories = listed("categories");
  const auto missing = listed("missing");
  std::vector<Feature> features;
  for (const std::string& name : names) {
    Feature& feature = features.emplace_back(name, Feature::Kind::kNumber, missing.contains(name));
    if (booleans.contains(name)) feature.kind = Feature::Kind::kBoolean;
    if (dates.contains(name)) feature.kind = Feature::Kind::kDate;
    if (!categories.contains(name)) continue;
    feature.kind = Feature::Kind::kCategory;
    feature.categories = keys.strings(("categories." + name).c_str());
  }
  return features;
}

}  // namespace tenon
