#include "typed/encode.hpp"

#include <cfloat>

#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr int64_t kMaxInputs = 1 << 20;
constexpr int32_t kOtherCode = -1;
constexpr int32_t kMissingCode = -2;

// A spelling that is listed comes first. Else letter case and a number's spelling do not matter.
class CategoryCodes {
 public:
  explicit CategoryCodes(const Feature& feature) {
    for (const std::string& name : feature.categories) {
      const auto code = static_cast<int32_t>(exact_.size());
      require(exact_.emplace(trim(name), code).second, "the 'categories' of ",
              excerpt(feature.name), " have ", excerpt(name), " twice");
      const auto [entry, is_new] = by_key_.emplace(label_key(name), code);
      if (!is_new) entry->second = kOtherCode;
    }
  }

  int32_t of(std::string_view cell) const {
    if (const auto found = exact_.find(cell); found != exact_.end()) return found->second;
    if (lacks_category(cell)) return kMissingCode;
    const auto found = by_key_.find(label_key(cell));
    return found != by_key_.end() ? found->second : kOtherCode;
  }

 private:
  std::unordered_map<std::string_view, int32_t> exact_;
  std::unordered_map<std::string, int32_t> by_key_;
};

// For each piece, the code of each of the slot's words.
using Codes = std::vector<std::vector<int32_t>>;

Codes codes_of(const Sheet& sheet, const Feature& feature, size_t slot, bool reports_others) {
  const CategoryCodes known(feature);
  Codes codes;
  Seen others;
  for (const Piece& piece : sheet.pieces()) {
    std::vector<int32_t>& own = codes.emplace_back();
    for (const Word& word : piece.words(slot)) {
      own.push_back(known.of(word.spelling));
      if (own.back() >= 0 || (own.back() == kMissingCode && feature.is_flagged)) continue;
      others.add({word.count, word.line, slot, std::string(others ? "" : word.spelling)});
    }
  }
  if (others && reports_others) {
    sheet.discretion().warn(text(sheet.describe(others), " is none of its categories; ",
                                 others.count, others.count == 1 ? " cell counts" : " cells count",
                                 " as \"other\""));
  }
  return codes;
}

// A number's way to its input.
struct Scaling {
  size_t slot;
  int64_t place;
  double shift;
  double factor;
  float filler;
  bool is_flagged;
};

struct Coding {
  size_t slot;
  int64_t place;
  int64_t flag;       // -1 if there is none
  int32_t* embedded;  // null for one-hot
  Codes codes;
};

void encode_row(const Piece& piece, const double* cells, const std::vector<Scaling>& scalings,
                float* to) {
  for (const Scaling& one : scalings) {
    const double value = piece.number(one.slot, cells[one.slot]);
    const double scaled = std::clamp<double>((value - one.shift) * one.factor, -FLT_MAX, FLT_MAX);
    to[one.place] = std::isnan(value) ? one.filler : static_cast<float>(scaled);
    if (one.is_flagged) to[one.place + 1] = std::isnan(value) ? 1 : 0;
  }
}

}  // namespace

bool are_plain(const std::vector<Feature>& features) {
  // Rounding then moves a value by less than a 4,000th of a deviation.
  constexpr double kMostOffset = 4096;
  return std::ranges::all_of(features, [](const Feature& feature) {
    return !feature.is_category() && feature.kind != Feature::Kind::kDate && !feature.is_flagged &&
           std::abs(feature.mean) <= kMostOffset * feature.deviation;
  });
}

void add_inputs(const Sheet& sheet, const Inputs& inputs, bool is_plain, bool reports_others,
                tenon_split split, Dataset dataset) {
  const std::string& path = sheet.header().path();
  const int64_t rows = sheet.rows();
  std::vector<Scaling> scalings;
  std::vector<Coding> codings;
  int64_t width = 0;
  for (size_t i = 0; i < inputs.slots.size(); ++i) {
    const Feature& feature = inputs.features[i];
    const size_t slot = inputs.slots[i];
    const int64_t place = std::exchange(width, width + feature.width());
    if (!feature.is_category()) {
      scalings.push_back(
          is_plain
              ? Scaling{slot, place, 0, 1, static_cast<float>(feature.mean), false}
              : Scaling{slot, place, feature.mean, 1 / feature.deviation, 0, feature.is_flagged});
      continue;
    }
    void* embedded = !feature.is_embedded() ? nullptr
                                            : dataset.add({feature.embedded_column(),
                                                           split,
                                                           TENON_KIND_TOKENS,
                                                           TENON_I32,
                                                           {rows, 1},
                                                           path,
                                                           std::ssize(feature.categories) + 1});
    codings.push_back({slot, place, feature.is_flagged ? width - 1 : -1,
                       static_cast<int32_t*>(embedded),
                       codes_of(sheet, feature, slot, reports_others)});
  }
  require(width <= kMaxInputs, path, ": its columns and categories make ", width,
          " inputs, and the limit is ", kMaxInputs);
  const bool has_zeros = !codings.empty();
  // With nothing but embedded columns, the inputs are one zero.
  width = std::max<int64_t>(width, 1);
  auto* values =
      static_cast<float*>(dataset.add({"inputs",
                                       split,
                                       is_plain ? TENON_KIND_NUMBERS : TENON_KIND_ENCODED,
                                       TENON_F32,
                                       {rows, width},
                                       path}));
  sheet.each_piece([&](size_t index, int64_t first) {
    const Piece& piece = sheet.pieces()[index];
    for (size_t row = 0; row < piece.rows(); ++row) {
      const double* cells = piece.row(row);
      float* to = values + (first + row) * width;
      if (has_zeros) std::fill_n(to, width, 0.0F);
      encode_row(piece, cells, scalings, to);
      for (const Coding& one : codings) {
        const int32_t code = one.codes[index][Piece::word_of(cells[one.slot])];
        if (one.embedded != nullptr) one.embedded[first + row] = std::max(code + 1, 0);
        if (one.embedded == nullptr && code >= 0) to[one.place + code] = 1;
        if (code == kMissingCode && one.flag >= 0) to[one.flag] = 1;
      }
    }
  });
}

void add_numbers(const Sheet& sheet, size_t first, size_t count, const DataColumn& column,
                 const std::string& advice, Dataset dataset, const std::vector<double>& offsets) {
  for (size_t slot = first; slot < first + count; ++slot) sheet.require_numbers(slot, advice);
  auto* to = static_cast<float*>(dataset.add(column));
  for (const Piece& piece : sheet.pieces()) {
    for (size_t row = 0; row < piece.rows(); ++row) {
      for (size_t slot = first; slot < first + count; ++slot) {
        const double offset = offsets.empty() ? 0 : offsets[slot - first];
        *to++ = static_cast<float>(piece.number(slot, piece.row(row)[slot]) - offset);
      }
    }
  }
}

}  // namespace tenon::data
