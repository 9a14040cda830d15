#include "typed/kinds.hpp"

#include <fmt/ranges.h>

#include <array>
#include <unordered_set>

#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

using Kind = Feature::Kind;

std::string in_quotes(const std::string& name) { return fmt::format("{:?}", name); }

std::string category_advice(const Feature& feature) {
  return text("; correct it, or under [data] name the column in 'ignore' or 'id', or set ",
              "categories = { ", in_quotes(feature.name), " = [] }");
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Such as "$1,200", "12 %" and "3/4/2021", but not the range "10-19".
bool looks_like_value(std::string_view word) {
  for (const std::string_view sign : {"$", "€", "£", "¥", "%", "\u00A0", "\u202F"}) {
    if (word.starts_with(sign)) word.remove_prefix(sign.size());
    if (word.ends_with(sign)) word.remove_suffix(sign.size());
  }
  const int64_t digits = std::ranges::count_if(word, is_digit);
  if (digits == 0) return false;
  if (word.find_first_not_of("0123456789.,/:'-() \xC2\xA0\xE2\x80\xAF") == std::string_view::npos) {
    return std::count(word.begin() + 1, word.end(), '-') != 1;
  }
  constexpr std::array kMonths{"jan", "feb", "mar", "apr", "may", "jun",
                               "jul", "aug", "sep", "oct", "nov", "dec"};
  return digits > 2 && word.size() < 32 &&
         std::ranges::any_of(
             kMonths,
             [folded = fold_name(word)](const char* month) {
               const size_t at = folded.find(month);
               return at != std::string::npos &&
                      (at == 0 || std::isalpha(static_cast<uint8_t>(folded[at - 1])) == 0);
             });
}

struct WordSurvey {
  int64_t distinct = 0;
  int64_t like_values = 0;  // of the distinct ones
  int64_t start_with_digit = 0;
  Seen example;
};

WordSurvey survey_words(const Sheet& sheet, size_t slot) {
  WordSurvey survey;
  std::unordered_set<std::string_view> seen;
  for (const Piece& piece : sheet.pieces()) {
    for (const Word& word : piece.words(slot)) {
      if (word.kind != Word::Kind::kOther || !seen.insert(word.spelling).second) continue;
      ++survey.distinct;
      survey.start_with_digit += is_digit(word.spelling[0]) ? 1 : 0;
      if (!looks_like_value(word.spelling) || survey.like_values++ > 0) continue;
      survey.example = {1, word.line, slot, std::string(word.spelling)};
    }
  }
  return survey;
}

// Gives why a column with words is no input, or null.
const char* judge_words(const Sheet& sheet, size_t slot, const Tally& tally, Feature& feature) {
  constexpr int64_t kFewRows = 10;
  constexpr int64_t kFewCategories = 20;
  const std::string advice = category_advice(feature);
  if (tally.dates.count >= tally.words.count) {
    fail(TENON_ERROR_INPUT, sheet.describe(tally.words), " is not a date such as 2024-01-31",
         advice);
  }
  if (tally.numbers.count >= tally.words.count) sheet.refuse_number(tally.words, advice);
  const WordSurvey survey = survey_words(sheet, slot);
  require(survey.like_values * 2 <= survey.distinct, sheet.describe(survey.example),
          " is neither a plain number nor a date such as 2024-01-31. If it has a thousands ",
          "separator, name that with 'thousands' under [data]", advice);
  feature.kind = Kind::kCategory;
  if (tally.words.count >= kFewRows && survey.distinct * 20 >= tally.words.count * 19) {
    return "differs in nearly every row";
  }
  // Such as "72 kg".
  if (survey.distinct > kFewCategories && survey.start_with_digit == survey.distinct) {
    sheet.refuse_number(tally.words, advice);
  }
  return nullptr;
}

// Likewise for any column.
const char* judge(const Sheet& sheet, size_t slot, Feature& feature) {
  const Tally tally = sheet.tally(slot);
  if (tally.words) return judge_words(sheet, slot, tally, feature);
  if (tally.dates.count > tally.numbers.count) feature.kind = Kind::kDate;
  if (tally.booleans && !tally.numbers && !tally.dates) feature.kind = Kind::kBoolean;
  if (tally.missing.count == sheet.rows()) return "has no value";
  return sheet.counts_rows(slot) ? "counts the rows" : nullptr;
}

// The first cell that a column of numbers, booleans or dates cannot hold.
Seen first_misfit(const Tally& tally, Kind kind) {
  Seen first = tally.words;
  const auto consider = [&](const Seen& seen) {
    if (seen && (!first || seen.line < first.line)) first = seen;
  };
  consider(kind == Kind::kDate ? tally.numbers : tally.dates);
  if (kind == Kind::kDate) consider(tally.booleans);
  return first;
}

// Of every column that a private run cannot read as it stands.
std::string keys_to_fill(const Sheet& sheet, const Inputs& inputs) {
  constexpr size_t kMostShown = 50;
  Fields categories;
  Fields dates;
  Fields missing;
  for (size_t i = 0; i < inputs.slots.size(); ++i) {
    const Feature& feature = inputs.features[i];
    if (feature.is_category() || categories.size() + dates.size() + missing.size() > kMostShown) {
      continue;
    }
    const Tally tally = sheet.tally(inputs.slots[i]);
    const std::string name = in_quotes(feature.name);
    if (tally.words) categories.push_back(name + " = [...]");
    if (!tally.words && tally.dates) dates.push_back(name);
    if (!tally.words && (tally.missing || feature.is_flagged)) missing.push_back(name);
  }
  std::string keys =
      ". A private run takes no column's kind from its rows. Correct the cell, or fill these in "
      "under [data] without looking at them:";
  if (!categories.empty())
    keys += fmt::format("\n  categories = {{ {} }}", fmt::join(categories, ", "));
  if (!dates.empty()) keys += fmt::format("\n  dates = [{}]", fmt::join(dates, ", "));
  if (!missing.empty()) keys += fmt::format("\n  missing = [{}]", fmt::join(missing, ", "));
  if (!categories.empty()) keys += "\nName a column that is no input, such as an id, in 'ignore'";
  return keys;
}

}  // namespace

Inputs declared_inputs(const Header& header, const TableKeys& keys, const Choice& choice) {
  Inputs inputs;
  std::vector<Feature*> by_column(header.width());
  inputs.features.reserve(choice.input_names.size());
  for (const std::string& name : choice.input_names) {
    by_column[choice.taken[inputs.slots.size()].column] = &inputs.features.emplace_back(name);
    inputs.slots.push_back(inputs.slots.size());
  }
  for (const auto& [key, kind] : {std::pair("booleans", Kind::kBoolean),
                                  {"dates", Kind::kDate},
                                  {"categories", Kind::kCategory}}) {
    for (const std::string& name : keys.list(key)) {
      Feature* feature = by_column[header.column_named(name)];
      if (feature == nullptr) continue;
      require(std::exchange(feature->kind, kind) == Kind::kNumber, "the column ", excerpt(name),
              " is named twice in 'categories', 'dates' and 'booleans'");
      if (kind == Kind::kCategory) feature->categories = keys.list(("categories." + name).c_str());
    }
  }
  for (const std::string& name : keys.list("missing")) {
    if (Feature* feature = by_column[header.column_named(name)]) feature->is_flagged = true;
  }
  return inputs;
}

void find_kinds(const Sheet& sheet, const TableKeys& keys, Inputs& inputs) {
  Inputs kept;
  for (size_t i = 0; i < inputs.slots.size(); ++i) {
    Feature& feature = inputs.features[i];
    const char* flaw =
        feature.kind == Kind::kNumber ? judge(sheet, inputs.slots[i], feature) : nullptr;
    if (flaw != nullptr && keys.columns.empty()) {
      sheet.discretion().warn(text(sheet.header().path(), ": the column ", excerpt(feature.name),
                                   " ", flaw,
                                   ", so it is no input; name it as 'id' or in 'ignore' ",
                                   "under [data], or keep it by listing the 'columns'"));
      continue;
    }
    kept.features.push_back(std::move(feature));
    kept.slots.push_back(inputs.slots[i]);
  }
  require(!kept.slots.empty(), sheet.header().path(), ": no column is left for the inputs; for ",
          "free text, name its column with 'text' under [data]");
  inputs = std::move(kept);
}

void check_cells(const Sheet& sheet, const Inputs& inputs, bool may_fill, bool is_settled) {
  for (size_t i = 0; i < inputs.slots.size(); ++i) {
    const Feature& feature = inputs.features[i];
    if (feature.is_category()) continue;
    const Tally tally = sheet.tally(inputs.slots[i]);
    const auto advice = [&] {
      return sheet.discretion().is_private() ? keys_to_fill(sheet, inputs)
             : is_settled                    ? ", which the model needs there"
                                             : category_advice(feature);
    };
    if (const Seen misfit = first_misfit(tally, feature.kind)) {
      if (feature.kind != Kind::kDate) sheet.refuse_number(misfit, advice());
      fail(TENON_ERROR_INPUT, sheet.describe(misfit), " is not a date such as 2024-01-31",
           advice());
    }
    if (!tally.missing || feature.is_flagged) continue;
    if (!may_fill) sheet.refuse_number(tally.missing, advice());
    if (!is_settled) continue;
    sheet.discretion().warn(text(sheet.place(tally.missing.line, inputs.slots[i]),
                                 " is missing in ", tally.missing.count,
                                 tally.missing.count == 1 ? " row" : " rows",
                                 ", as it never was in training; the mean stands in"));
  }
}

}  // namespace tenon::data
