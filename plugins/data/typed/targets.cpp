#include "typed/targets.hpp"

#include <fmt/format.h>

#include <cmath>
#include <unordered_set>

#include "reading.hpp"
#include "tables/cells.hpp"
#include "text/text_file.hpp"
#include "typed/encode.hpp"
#include "typed/statistics.hpp"

namespace tenon::data {
namespace {

bool has_number(const Sheet& sheet, size_t slot, const auto& is_wanted) {
  for (const Piece& piece : sheet.pieces()) {
    for (size_t row = 0; row < piece.rows(); ++row) {
      const double cell = piece.row(row)[slot];
      if (!Piece::is_word(cell) && is_wanted(cell)) return true;
    }
  }
  return false;
}

// Such as prices: many whole numbers, with wide gaps between them and few rows for each.
bool look_like_amounts(const Sheet& sheet, size_t slot) {
  constexpr size_t kFewClasses = 20;
  std::unordered_set<double> seen;
  const auto is_too_many = [&](double label) {
    seen.insert(label);
    return seen.size() > kMaxClasses;
  };
  if (has_number(sheet, slot, is_too_many)) return true;
  if (seen.size() <= kFewClasses) return false;
  const auto [least, most] = std::ranges::minmax(seen);
  return most - least > 2.0 * seen.size() && sheet.rows() < 10 * std::ssize(seen);
}

}  // namespace

bool label_is_class(const TableKeys& keys, Dataset dataset) {
  if (!dataset.wants_targets() || keys.labels.size() > 1) return false;
  if (const tenon_type* target = dataset.request().target) return target->dtype != TENON_F32;
  const Options options = keys.options;
  return options.has("task") ? options.string("task") != "regression" : options.has("classes");
}

void TableTargets::add(const Sheet& sheet, const Choice& choice, tenon_split split) {
  const Options options = keys_.options;
  const size_t first = choice.first_label;
  if (!is_real_) {
    bool looks_real = false;
    for (size_t slot = first; slot < first + choice.label_count; ++slot) {
      looks_real =
          looks_real || has_number(sheet, slot, [&](double label) {
            return choice.label_count > 1 ? label != 0 && label != 1 : label != std::floor(label);
          });
    }
    const bool may_guess = !options.has("task") && !dataset_.is_private() &&
                           choice.label_count == 1 && !has_first_reading(options);
    is_real_ = is_regression(options, dataset_,
                             looks_real || (may_guess && look_like_amounts(sheet, first)));
    const bool is_new = dataset_.request().input != nullptr;
    if (*is_real_ && !is_new && !has_first_reading(options)) {
      dataset_.settle({{"standardize_targets", 1}});
    }
    settle_offsets(sheet, choice);
    for (size_t i = 0; i < choice.label_count && choice.label_count > 1 && !*is_real_; ++i) {
      dataset_.add_class(sheet.header().name(choice.taken[first + i].column));
    }
  }
  *is_real_ || choice.label_count > 1 ? add_reals(sheet, choice, split)
                                      : add_classes(sheet, first, split);
}

void TableTargets::settle_offsets(const Sheet& sheet, const Choice& choice) {
  const Options options = keys_.options;
  if (options.has("target_offset")) {
    offsets_ = options.reals("target_offset");
    require(*is_real_, "'target_offset' does not apply to classes");
    require(offsets_.size() == choice.label_count, "'target_offset' needs a number for each label");
    return;
  }
  if (!*is_real_ || is_held_ == nullptr || !options.has("scales_targets") ||
      has_first_reading(options)) {
    return;
  }
  Inputs labels{std::vector<Feature>(choice.label_count), {}};
  for (size_t i = 0; i < choice.label_count; ++i) labels.slots.push_back(choice.first_label + i);
  find_scales(sheet, *is_held_, labels);
  if (are_plain(labels.features)) return;
  for (const Feature& label : labels.features) offsets_.push_back(label.mean);
  dataset_.settle_from_rows({{"target_offset", offsets_}});
}

void TableTargets::add_reals(const Sheet& sheet, const Choice& choice, tenon_split split) {
  Shape shape{sheet.rows()};
  if (choice.label_count > 1) shape.push_back(static_cast<int64_t>(choice.label_count));
  add_numbers(sheet, choice.first_label, choice.label_count,
              {"targets", split, TENON_KIND_NUMBERS, TENON_F32, shape, sheet.header().path()},
              *is_real_ ? ", which regression needs"
                        : "; each of several labels is 0 or 1, or true or false",
              dataset_, offsets_);
}

// UCI's test sets end each line with a full stop.
std::string_view TableTargets::respelt(std::string_view label) const {
  if (!label.ends_with('.') || known_.contains(label_key(label))) return label;
  const std::string_view shorter = label.substr(0, label.size() - 1);
  return known_.contains(label_key(shorter)) ? shorter : label;
}

void TableTargets::add_classes(const Sheet& sheet, size_t slot, tenon_split split) {
  for (const std::string& name : keys_.list("classes")) known_.insert(label_key(name));
  if (!classes_ && known_.empty() && !dataset_.is_private() && !has_first_reading(keys_.options)) {
    for (const Piece& piece : sheet.pieces()) {
      for (const Word& word : piece.words(slot)) {
        if (word.spelling.ends_with('.') || lacks_category(word.spelling)) continue;
        known_.insert(label_key(word.spelling));
      }
    }
  }
  LabelSet labels;
  std::vector<int32_t> positions;
  positions.reserve(sheet.rows());
  std::unordered_map<double, int32_t> of_numbers;
  for (const Piece& piece : sheet.pieces()) {
    std::vector<int32_t> of_words;
    for (const Word& word : piece.words(slot)) {
      const auto place = [&] { return sheet.place(word.line, slot); };
      if (word.spelling.empty()) fail(TENON_ERROR_INPUT, place(), " has no label");
      if (lacks_category(word.spelling) && !has_first_reading(keys_.options) &&
          !known_.contains(label_key(word.spelling))) {
        fail(TENON_ERROR_INPUT, place(), " has no label, but a mark for a missing one; if that is ",
             "a class, list every class in 'classes' under [data]");
      }
      of_words.push_back(labels.add(respelt(word.spelling), place));
    }
    for (size_t row = 0; row < piece.rows(); ++row) {
      const double cell = piece.row(row)[slot];
      if (Piece::is_word(cell)) {
        positions.push_back(of_words[Piece::word_of(cell)]);
        continue;
      }
      const auto [entry, is_new] = of_numbers.try_emplace(cell);
      if (is_new) {
        entry->second =
            labels.add(fmt::format("{}", cell), [&] { return sheet.place(piece.line(row), slot); });
      }
      positions.push_back(entry->second);
    }
  }
  if (!classes_) {
    classes_.emplace(keys_.options, labels, dataset_, LabelsFrom::kCells);
    // A private row must not change how a test row is read.
    for (const Label& label : labels.all()) {
      if (!dataset_.is_private()) known_.insert(label_key(label.name));
    }
  }
  classes_->add_targets(labels, positions, split, sheet.header().path());
}

}  // namespace tenon::data
