#include "typed/statistics.hpp"

#include <map>

#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr size_t kMaxCategories = 1 << 16;
constexpr size_t kMaxCategoryBytes = 16 << 20;

// How many training rows have each word of some slots. One pass over the held rows finds it.
class TrainingWords {
 public:
  TrainingWords(const Sheet& sheet, const std::vector<uint8_t>& is_held,
                const std::vector<size_t>& slots)
      : sheet_(sheet), slots_(slots), held_(sheet.pieces().size()) {
    if (slots.empty()) return;
    sheet.each_piece([&](size_t index, int64_t first) {
      const Piece& piece = sheet.pieces()[index];
      for (const size_t slot : slots) held_[index].emplace_back(piece.words(slot).size());
      for (size_t row = 0; row < piece.rows(); ++row) {
        if (is_held[first + row] == 0) continue;
        for (size_t i = 0; i < slots.size(); ++i) {
          const double cell = piece.row(row)[slots[i]];
          if (Piece::is_word(cell)) ++held_[index][i][Piece::word_of(cell)];
        }
      }
    });
  }

  // Visits each piece's words of the slot at `position`, with their counts, unless those are 0.
  void each(size_t position, const std::function<void(const Word&, int64_t)>& visit) const {
    for (size_t index = 0; index < held_.size(); ++index) {
      const std::vector<Word>& words = sheet_.pieces()[index].words(slots_[position]);
      for (size_t i = 0; i < words.size(); ++i) {
        const int64_t count = words[i].count - held_[index][position][i];
        if (count > 0) visit(words[i], count);
      }
    }
  }

 private:
  const Sheet& sheet_;
  std::vector<size_t> slots_;
  std::vector<std::vector<std::vector<int64_t>>> held_;  // by piece, position and word
};

Fields categories_in(const Sheet& sheet, const TrainingWords& words, size_t position, size_t slot) {
  struct Category {
    std::string_view spelling;
    int64_t count = 0;
  };
  std::map<std::string, Category> found;
  bool has_warned = false;
  words.each(position, [&](const Word& word, int64_t count) {
    if (lacks_category(word.spelling)) return;
    Category& known = found.try_emplace(label_key(word.spelling), word.spelling).first->second;
    known.count += count;
    if (known.spelling == word.spelling || std::exchange(has_warned, true)) return;
    sheet.discretion().warn(text(sheet.place(word.line, slot), ": ", excerpt(word.spelling),
                                 " counts as ", excerpt(known.spelling),
                                 "; to keep them apart, list both in 'categories' under [data]"));
  });
  require(!found.empty(), sheet.place(sheet.pieces()[0].line(0), slot),
          " has no category in any training row; name the column in 'ignore' under [data]");
  std::vector<Category> all;
  all.reserve(found.size());
  for (const auto& [key, category] : found) all.push_back(category);
  if (all.size() > Feature::kMostOneHot) {
    // Those that only one row has teach the model what "other" is like.
    std::ranges::stable_sort(all, std::greater(), &Category::count);
    const size_t repeated = std::ranges::find(all, 1, &Category::count) - all.begin();
    all.resize(std::clamp<size_t>(repeated, 1, kMaxCategories));
  }
  Fields names;
  for (const Category& category : all) names.emplace_back(category.spelling);
  return names;
}

// The wanted features, and their slots.
auto select_features(Inputs& inputs,
                     const std::function<bool(const Feature&, size_t slot)>& is_wanted) {
  std::pair<std::vector<Feature*>, std::vector<size_t>> wanted;
  for (size_t i = 0; i < inputs.slots.size(); ++i) {
    if (!is_wanted(inputs.features[i], inputs.slots[i])) continue;
    wanted.first.push_back(&inputs.features[i]);
    wanted.second.push_back(inputs.slots[i]);
  }
  return wanted;
}

// Measured from a first value, so that a large offset costs no digits.
struct Sums {
  double count = 0;
  double offsets = 0;
  double squares = 0;
};

double first_value(const Sheet& sheet, const std::vector<uint8_t>& is_held, size_t slot) {
  const uint8_t* held = is_held.data();
  for (const Piece& piece : sheet.pieces()) {
    for (size_t row = 0; row < piece.rows(); ++row) {
      const double value = piece.number(slot, piece.row(row)[slot]);
      if (*held++ == 0 && !std::isnan(value)) return value;
    }
  }
  return 0;
}

}  // namespace

bool find_categories(const Sheet& sheet, const std::vector<uint8_t>& is_held, Inputs& inputs) {
  const auto [features, slots] = select_features(inputs, [](const Feature& feature, size_t) {
    return feature.is_category() && feature.categories.empty();
  });
  const TrainingWords words(sheet, is_held, slots);
  size_t bytes = 0;
  for (size_t i = 0; i < slots.size(); ++i) {
    Feature& feature = *features[i];
    feature.categories = categories_in(sheet, words, i, slots[i]);
    for (const std::string& name : feature.categories) bytes += name.size() + 4;
    require(bytes <= kMaxCategoryBytes, sheet.header().path(), ": at the column ",
            excerpt(feature.name), ", the categories' names are over the limit of 16 MiB");
  }
  return bytes > 0;
}

bool find_missing(const Sheet& sheet, const std::vector<uint8_t>& is_held, Inputs& inputs) {
  const auto [features, slots] = select_features(inputs, [&](const Feature& feature, size_t slot) {
    return !feature.is_flagged && sheet.tally(slot).missing;
  });
  const TrainingWords words(sheet, is_held, slots);
  bool found = false;
  for (size_t i = 0; i < slots.size(); ++i) {
    Feature& feature = *features[i];
    words.each(i, [&](const Word& word, int64_t) {
      if (word.kind != Word::Kind::kMissing) return;
      const bool is_category =
          feature.is_category() && (!lacks_category(word.spelling) ||
                                    std::ranges::count(feature.categories, word.spelling) > 0);
      feature.is_flagged = feature.is_flagged || !is_category;
    });
    found = found || feature.is_flagged;
  }
  return found;
}

void find_scales(const Sheet& sheet, const std::vector<uint8_t>& is_held, Inputs& inputs) {
  std::vector<size_t> slots;
  std::vector<double> origins;
  for (size_t i = 0; i < inputs.slots.size(); ++i) {
    if (inputs.features[i].is_category()) continue;
    slots.push_back(inputs.slots[i]);
    origins.push_back(first_value(sheet, is_held, slots.back()));
  }
  std::vector<std::vector<Sums>> by_piece(sheet.pieces().size());
  sheet.each_piece([&](size_t index, int64_t first) {
    const Piece& piece = sheet.pieces()[index];
    std::vector<Sums> sums(slots.size());
    for (size_t row = 0; row < piece.rows(); ++row) {
      if (is_held[first + row] != 0) continue;
      const double* cells = piece.row(row);
      for (size_t i = 0; i < slots.size(); ++i) {
        const double offset = piece.number(slots[i], cells[slots[i]]) - origins[i];
        if (std::isnan(offset)) continue;
        sums[i] = {sums[i].count + 1, sums[i].offsets + offset, sums[i].squares + offset * offset};
      }
    }
    by_piece[index] = std::move(sums);
  });
  size_t i = 0;
  for (Feature& feature : inputs.features) {
    if (feature.is_category()) continue;
    Sums all;
    for (const std::vector<Sums>& sums : by_piece) {
      all = {all.count + sums[i].count, all.offsets + sums[i].offsets,
             all.squares + sums[i].squares};
    }
    const double count = std::max(all.count, 1.0);
    const double offset = all.offsets / count;
    const double deviation = std::sqrt(all.squares / count - offset * offset);
    feature.mean = origins[i++] + offset;
    feature.deviation = deviation >= 1e-30 ? deviation : 1;
  }
}

}  // namespace tenon::data
