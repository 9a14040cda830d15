#include "unit_ids.hpp"

#include <sodium.h>

#include "tables/cells.hpp"

namespace tenon::data {
namespace {

// As a spreadsheet saves a number of twelve digits or more: 1.23457E+11.
bool is_rounded(std::string_view id) {
  return id.find_first_of(".,") == 1 && id.find("E+") != std::string_view::npos;
}

}  // namespace

Option unit_column_option() {
  return {"unit", TENON_OPTION_TEXT, "",
          "A column that says whose each row is, for holding out and for privacy; never an input"};
}

UnitId unit_id(std::string_view name) {
  static const bool kIsReady = sodium_init() >= 0;
  if (!kIsReady) fail(TENON_ERROR_FAILED, "libsodium cannot start");
  const std::string key = label_key(name);
  UnitId id{};
  crypto_generichash(reinterpret_cast<uint8_t*>(id.data()), sizeof(id),
                     reinterpret_cast<const uint8_t*>(key.data()), key.size(), nullptr, 0);
  for (int32_t& word : id) word &= INT32_MAX;
  return id;
}

std::vector<UnitId> unit_ids(const Sheet& sheet, size_t slot) {
  std::vector<UnitId> ids(sheet.rows());
  sheet.each_piece([&](size_t number, int64_t first) {
    const Piece& piece = sheet.pieces()[number];
    std::vector<UnitId> by_word;
    for (const Word& word : piece.words(slot)) {
      if (lacks_category(word.spelling)) {
        fail(TENON_ERROR_INPUT, sheet.place(word.line, slot),
             ": the unit is missing; every row needs one");
      }
      if (is_rounded(word.spelling)) {
        fail(TENON_ERROR_INPUT, sheet.place(word.line, slot),
             ": the id has an exponent, so a spreadsheet has rounded it and several units may "
             "share it. Export that column as text");
      }
      by_word.push_back(unit_id(word.spelling));
    }
    for (size_t row = 0; row < piece.rows(); ++row) {
      ids[first + row] = by_word[Piece::word_of(piece.row(row)[slot])];
    }
  });
  return ids;
}

void add_unit_ids(const std::vector<UnitId>& ids, const std::string& origin, Dataset dataset) {
  const Shape shape{std::ssize(ids), std::tuple_size_v<UnitId>};
  void* memory =
      dataset.add({"unit_ids", TENON_SPLIT_TRAIN, TENON_KIND_NUMBERS, TENON_I32, shape, origin});
  std::ranges::copy(ids, static_cast<UnitId*>(memory));
}

}  // namespace tenon::data
