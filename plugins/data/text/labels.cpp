#include "text/labels.hpp"

#include <cmath>
#include <sstream>

#include "discretion.hpp"
#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr const char* kAdvice = "; to use it as a name, list every class in 'classes' under [data]";

bool is_number(const Label& label) { return std::isfinite(read_number(label.name).value_or(NAN)); }

double value_of(const Label& label) { return read_number(label.name).value_or(-1); }

bool is_whole(const Label& label) { return value_of(label) == std::floor(value_of(label)); }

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
    std::ranges::sort(labels, {}, [](const Label& label) { return fold_name(label.name); });
  }
  std::vector<std::string> names(labels.size());
  std::ranges::transform(labels, names.begin(), [](const Label& label) {
    return is_number(label) ? label_key(label.name) : label.name;
  });
  return names;
}

// One or two labels that only one row has are likely to be misspelt.
void warn_of_slips(const LabelSet& labels, const std::vector<int32_t>& positions,
                   Discretion discretion) {
  std::vector<int64_t> rows(labels.all().size());
  for (const int32_t position : positions) ++rows[position];
  if (std::ranges::count(rows, 1) > 2) return;
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto& [name, place] = labels.all()[i];
    if (rows[i] != 1) continue;
    discretion.warn(
        text(place, ": only one row has the label ", excerpt(name), ", which becomes a class"));
  }
}

}  // namespace

int32_t LabelSet::add(std::string_view name, const std::function<std::string()>& place) {
  const auto [entry, is_new] = positions_.try_emplace(label_key(name), labels_.size());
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
  const std::vector<std::string> names =
      listed_ ? listed_names(options.strings("classes"))
              : sorted_names(training.all(), from, Discretion(dataset));
  for (const std::string& name : names) {
    require(numbers_.try_emplace(label_key(name), numbers_.size()).second, "'classes' has ",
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
  const auto found = numbers_.find(label_key(label.name));
  const bool in_recipe = listed_ && dataset_.request().input == nullptr;
  require(found != numbers_.end(), subject,
          in_recipe ? " is not in 'classes'" : " is not among the training labels");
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
    warn_of_slips(labels, positions, Discretion(dataset_));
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
