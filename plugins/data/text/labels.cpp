#include "text/labels.hpp"

#include <cmath>
#include <sstream>

#include "discretion.hpp"
#include "reading.hpp"
#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr const char* kAdvice = "; to use it as a name, list every class in 'classes' under [data]";

bool is_number(const Label& label) { return std::isfinite(read_number(label.name).value_or(NAN)); }

double value_of(const Label& label) { return read_number(label.name).value_or(-1); }

bool is_whole(const Label& label) { return value_of(label) == std::floor(value_of(label)); }

// A number in one spelling, or a name as it is.
std::string class_name(const std::string& name) {
  return is_number({name, ""}) ? label_key(name) : name;
}

// The first spelling of each.
std::vector<Label> distinct_labels(const LabelSet& all, bool keeps_case, Discretion discretion) {
  std::vector<Label> labels;
  std::unordered_map<std::string, size_t> seen;
  bool has_warned = false;
  for (const Label& label : all.all()) {
    const auto [entry, is_new] = seen.try_emplace(
        keeps_case ? class_name(label.name) : label_key(label.name), labels.size());
    if (is_new) labels.push_back(label);
    if (is_new || is_number(label) || std::exchange(has_warned, true)) continue;
    discretion.warn(text(label.place, ": the label ", excerpt(label.name), " counts as ",
                         excerpt(labels[entry->second].name),
                         "; to keep them apart, list both in 'classes' under [data]"));
  }
  return labels;
}

// A single text is a list with commas.
std::vector<std::string> listed_names(std::vector<std::string> names) {
  if (names.size() == 1) {
    std::istringstream parts(std::exchange(names, {})[0]);
    for (std::string name; std::getline(parts, name, ',');) names.push_back(name);
  }
  for (std::string& name : names) {
    name = std::string(trim(name));
    require(!name.empty(), "'classes' has an empty name");
  }
  require(!names.empty(), "'classes' is empty");
  return names;
}

// None where the labels are to be taken as class numbers.
std::vector<std::string> sorted_names(std::vector<Label> labels, LabelsFrom from,
                                      Discretion discretion) {
  const auto name = std::ranges::find_if_not(labels, is_number);
  const auto number = std::ranges::find_if(labels, is_number);
  if (name == labels.end()) {
    if (discretion.is_private()) return {};
    std::ranges::sort(labels, {}, value_of);
    if (labels.empty() || value_of(labels[0]) == 0 || !std::ranges::all_of(labels, is_whole)) {
      return {};
    }
  } else if (number != labels.end() && from == LabelsFrom::kCells) {
    // Among numbers, a name such as "n/a" is more often a slip than a class.
    fail(TENON_ERROR_INPUT, name->place, ": ", discretion.label(name->name), " is a name, but ",
         discretion.quote(number->name, "the one"), " at ", number->place, " is a number", kAdvice);
  } else {
    std::ranges::sort(labels, {}, [](const Label& label) {
      return std::pair(fold_name(label.name), label.name);
    });
  }
  std::vector<std::string> names(labels.size());
  std::ranges::transform(labels, names.begin(),
                         [](const Label& label) { return class_name(label.name); });
  return names;
}

// One or two labels that only one row has are likely to be misspelt.
void warn_of_slips(const LabelSet& labels, const std::vector<int32_t>& numbers,
                   const std::vector<int32_t>& positions, Discretion discretion) {
  std::vector<int64_t> rows(numbers.size());
  for (const int32_t position : positions) ++rows[numbers[position]];
  if (std::ranges::count(rows, 1) > 2) return;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const auto& [name, place] = labels.all()[i];
    if (rows[numbers[i]] != 1) continue;
    discretion.warn(
        text(place, ": only one row has the label ", excerpt(name), ", which becomes a class"));
  }
}

}  // namespace

int32_t LabelSet::add(std::string_view name, const std::function<std::string()>& place) {
  const auto [entry, is_new] = positions_.try_emplace(std::string(trim(name)), labels_.size());
  if (is_new) {
    labels_.push_back({std::string(trim(name)), place()});
    require(!entry->first.empty(), labels_.back().place, ": the label is missing");
    require(labels_.size() <= kMaxClasses, labels_.back().place, ": there are more than ",
            kMaxClasses, " different labels, which is the limit");
  }
  return entry->second;
}

Option classes_option() {
  return {"classes", TENON_OPTION_TEXTS, "", "The labels in the order of their classes"};
}

bool is_listed_class(Options options, std::string_view label) {
  if (!options.has("classes")) return false;
  return std::ranges::count(listed_names(options.strings("classes")), label_key(label), label_key) >
         0;
}

Classes::Classes(Options options, const LabelSet& training, Dataset dataset, LabelsFrom from)
    : dataset_(dataset), listed_(options.has("classes")) {
  // New rows must not number the classes afresh.
  if (!listed_ && dataset.request().input != nullptr) return;
  const Discretion discretion(dataset);
  const bool keeps_case = from == LabelsFrom::kFileNames && !has_first_reading(options);
  const std::vector<std::string> names =
      listed_ ? listed_names(options.strings("classes"))
              : sorted_names(distinct_labels(training, keeps_case, discretion), from, discretion);
  for (const std::string& name : names) {
    numbers_in_any_case_.emplace(label_key(name), numbers_.size());
    require(numbers_.try_emplace(class_name(name), numbers_.size()).second, "'classes' has ",
            excerpt(name), " twice");
    dataset.add_class(name);
  }
  if (!listed_ && !names.empty()) dataset.settle_from_rows({{"classes", names}});
}

int32_t Classes::number_of(const Label& label) const {
  const std::string subject = text(label.place, ": ", Discretion(dataset_).label(label.name));
  if (numbers_.empty()) {
    const double number = value_of(label);
    require(number >= 0 && number < kMaxClasses && is_whole(label), subject,
            " is not a whole number from 0 to ", kMaxClasses - 1,
            dataset_.request().input == nullptr
                ? text(kAdvice, ", or for real values set task = \"regression\"")
                : ", and the model's classes are numbers");
    return static_cast<int32_t>(number);
  }
  if (const auto exact = numbers_.find(class_name(label.name)); exact != numbers_.end()) {
    return exact->second;
  }
  const auto [found, end] = numbers_in_any_case_.equal_range(label_key(label.name));
  const bool in_recipe = listed_ && dataset_.request().input == nullptr;
  require(found != end, subject,
          in_recipe ? " is not in 'classes'" : " is not among the training labels");
  require(std::next(found) == end, subject, " differs from several classes only by letter case");
  return found->second;
}

void Classes::add_targets(const LabelSet& labels, const std::vector<int32_t>& positions,
                          tenon_split split, const std::string& origin) const {
  std::vector<int32_t> numbers;
  for (const Label& label : labels.all()) numbers.push_back(number_of(label));
  void* targets = dataset_.add(
      {"targets", split, TENON_KIND_CLASSES, TENON_I32, {std::ssize(positions)}, origin});
  std::ranges::transform(positions, static_cast<int32_t*>(targets),
                         [&](int32_t position) { return numbers[position]; });
  if (!listed_ && !numbers_.empty() && split == TENON_SPLIT_TRAIN) {
    warn_of_slips(labels, numbers, positions, Discretion(dataset_));
  }
}

Option task_option() {
  return {
      "task", TENON_OPTION_TEXT,          "", "Whether the labels are classes or real values", 0,
      0,      "classification|regression"};
}

bool is_regression(Options options, Dataset dataset, bool looks_real) {
  if (const tenon_type* target = dataset.request().target) return target->dtype == TENON_F32;
  if (options.has("task")) return options.string("task") == "regression";
  if (looks_real && !options.has("classes")) {
    dataset.settle_from_rows({{"task", "regression"}});
    return true;
  }
  dataset.settle({{"task", "classification"}});
  return false;
}

}  // namespace tenon::data
