#include "tables/piece.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <cfloat>
#include <cmath>
#include <cstring>

#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

bool fits_float(double number) { return std::abs(number) <= FLT_MAX; }

// As in 1,234, where `mark` is at `at`.
bool may_group_thousands(std::string_view number, size_t at) {
  const size_t first = std::min(number.find_first_of("0123456789"), at);
  return number[first] != '0' && at > first && at <= first + 3 && number.size() == at + 4 &&
         number.find_first_of("eE") == std::string_view::npos;
}

// Empty unless the marks, if there are any, stand before each three digits of the whole part.
std::string without_thousands(std::string_view number, char mark) {
  const size_t end = std::min(number.find_first_of(mark == '.'   ? ","
                                                   : mark == ',' ? "."
                                                                 : ".,"),
                              number.size());
  const size_t first = number.find(mark);
  if (first == std::string_view::npos) return std::string(number);
  if (first > end || (end - first) % 4 != 0) return "";
  if (!may_group_thousands(number.substr(0, first + 4), first)) return "";
  std::string plain(number.substr(0, first));
  for (size_t at = first; at < number.size(); ++at) {
    if ((number[at] == mark) != (at < end && (at - first) % 4 == 0)) return "";
    if (number[at] != mark) plain += number[at];
  }
  return plain;
}

}  // namespace

void Seen::add(const Seen& later) {
  const int64_t total = count + later.count;
  if (count == 0) *this = later;
  count = total;
}

// Most words are short, and two overlapping loads then cover them.
size_t Piece::Hash::operator()(std::string_view word) const {
  if (word.size() > 16) return std::hash<std::string_view>()(word);
  const auto load = [&]<class Bytes>(Bytes bytes, size_t at) {
    std::memcpy(&bytes, word.data() + at, sizeof(bytes));
    return uint64_t{bytes};
  };
  const auto mix = [&](auto bytes) {
    const uint64_t start = (load(bytes, 0) + word.size()) * 0x9E3779B97F4A7C15;
    return (start ^ (start >> 29)) + load(bytes, word.size() - sizeof(bytes)) * 0xC2B2AE3D27D4EB4F;
  };
  if (word.size() >= 4) return word.size() >= 8 ? mix(uint64_t{}) : mix(uint32_t{});
  return word.size() >= 2 ? mix(uint16_t{}) : word.empty() ? 0 : mix(uint8_t{});
}

void Piece::reserve(size_t rows, size_t most_cells) {
  lines_.reserve(rows);
  cells_.reserve(std::min(rows * parts_.size(), most_cells));
}

double* Piece::add_row(int64_t line) {
  lines_.push_back(line);
  cells_.resize(cells_.size() + parts_.size());
  return cells_.data() + cells_.size() - parts_.size();
}

void Piece::note(Seen& seen, size_t slot, std::string_view spelling) const {
  if (seen.count++ == 0) seen = {1, lines_.back(), slot, std::string(spelling)};
}

void Piece::note_marks(size_t slot, std::string_view spelling) {
  for (size_t at = 0; at < spelling.size(); ++at) {
    if (spelling[at] != '.' && spelling[at] != ',') continue;
    MarkUse& use = spelling[at] == '.' ? points_ : commas_;
    note(use.any, slot, spelling);
    use.is_sure = use.is_sure || !may_group_thousands(spelling, at);
    return;
  }
}

[[gnu::flatten]] double Piece::cell_of(const Reading& reading, size_t slot,
                                       std::string_view spelling) {
  const Take take = reading.taken[slot].take;
  if (take == Take::kExact) return cell_of_word(reading, slot, spelling);
  while (spelling.starts_with(' ')) spelling.remove_prefix(1);
  // No value starts with an ASCII letter.
  if (take == Take::kWords || spelling.empty() || (spelling[0] >= 'A' && spelling[0] <= 'z')) {
    return cell_of_word(reading, slot, trim(spelling));
  }
  double number = 0;
  const char* end = spelling.data() + spelling.size();
  const auto parsed = fast_float::from_chars(spelling.data(), end, number);
  if (parsed.ptr != end || parsed.ec != std::errc() || !fits_float(number) ||
      reading.thousands != 0) {
    return cell_of_unusual(reading, slot, trim(spelling));
  }
  if (!points_.is_sure) note_marks(slot, spelling);
  note(parts_[slot].numbers, slot, spelling);
  return number;
}

[[gnu::noinline]] double Piece::cell_of_unusual(const Reading& reading, size_t slot,
                                                std::string_view spelling) {
  if (const std::optional<double> days = read_date(spelling)) {
    note(parts_[slot].dates, slot, spelling);
    return *days;
  }
  const std::optional<double> number =
      reading.thousands == 0 ? read_number(spelling)
                             : read_number(without_thousands(spelling, reading.thousands));
  if (!number || !fits_float(*number)) return cell_of_word(reading, slot, spelling);
  if (reading.thousands != '.' && reading.thousands != ',') note_marks(slot, spelling);
  note(parts_[slot].numbers, slot, spelling);
  return *number;
}

double Piece::cell_of_number(const Reading& reading, size_t slot, double number) {
  if (reading.taken[slot].take != Take::kValues || !fits_float(number)) {
    return cell_of_word(reading, slot, fmt::format("{}", number));
  }
  Seen& seen = parts_[slot].numbers;
  note(seen, slot, seen ? "" : fmt::format("{}", number));
  return number;
}

double Piece::cell_of_date(size_t slot, double days) {
  note(parts_[slot].dates, slot, "a date");
  return days;
}

[[gnu::noinline]] double Piece::cell_of_word(const Reading& reading, size_t slot,
                                             std::string_view spelling) {
  constexpr uint64_t kQuietNan = 0x7FF8000000000000;
  Part& part = parts_[slot];
  if (!part.positions) part.positions = std::make_unique<Positions>();
  auto entry = part.positions->find(spelling);
  if (entry == part.positions->end()) {
    if (!is_utf8(spelling)) {
      fail(TENON_ERROR_INPUT, reading.header.path(), ":", lines_.back(), ": ", kNotUtf8);
    }
    entry = part.positions->emplace(spelling, part.words.size()).first;
    const std::optional<bool> truth = read_boolean(spelling);
    const Word::Kind kind = truth                                         ? Word::Kind::kBoolean
                            : spelling.empty() || marks_missing(spelling) ? Word::Kind::kMissing
                                                                          : Word::Kind::kOther;
    part.words.push_back(
        {entry->first, lines_.back(), 0, kind, truth ? (*truth ? 1.0 : 0.0) : NAN});
  }
  ++part.words[entry->second].count;
  return std::bit_cast<double>(kQuietNan | entry->second);
}

}  // namespace tenon::data
