#include "tables/piece.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

bool is_visible(char byte) { return byte > ' ' && byte <= '~'; }

// For nothing but digits, and no more than a double holds exactly.
std::optional<int64_t> read_digits(std::string_view spelling) {
  constexpr size_t kExactDigits = 15;
  if (spelling.size() > kExactDigits) return std::nullopt;
  int64_t number = 0;
  for (const char digit : spelling) {
    if (digit < '0' || digit > '9') return std::nullopt;
    number = number * 10 + (digit - '0');
  }
  return number;
}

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
  // No value starts with an ASCII letter, nor with a sign such as < or ?.
  if (take == Take::kWords || spelling.empty() || (spelling[0] > '9' && spelling[0] <= 'z')) {
    const bool is_trim =
        !spelling.empty() && is_visible(spelling[0]) && is_visible(spelling.back());
    return cell_of_word(reading, slot, is_trim ? spelling : trim(spelling));
  }
  if (const std::optional<int64_t> whole = read_digits(spelling)) {
    note(parts_[slot].numbers, slot, spelling);
    return static_cast<double>(*whole);
  }
  double number = 0;
  const char* end = std::to_address(spelling.end());
  const auto parsed = fast_float::from_chars(std::to_address(spelling.begin()), end, number);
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

double Piece::cell_of_unusual_number(const Reading& reading, size_t slot, double number) {
  if (reading.taken[slot].take != Take::kValues || !fits_float(number)) {
    return cell_of_word(reading, slot, fmt::format("{}", number));
  }
  note(parts_[slot].numbers, slot, fmt::format("{}", number));
  return number;
}

double Piece::cell_of_date(size_t slot, double days) {
  note(parts_[slot].dates, slot, "a date");
  return days;
}

double Piece::cell_of_word(const Reading& reading, size_t slot, std::string_view spelling) {
  constexpr uint64_t kQuietNan = 0x7FF8000000000000;
  Part& part = parts_[slot];
  uint32_t number = part.index ? part.index->find(spelling) : WordIndex::kAbsent;
  if (number == WordIndex::kAbsent) number = add_word(reading, part, spelling);
  ++part.words[number].count;
  return std::bit_cast<double>(kQuietNan | number);
}

[[gnu::noinline]] uint32_t Piece::add_word(const Reading& reading, Part& part,
                                           std::string_view spelling) const {
  if (!is_utf8(spelling)) {
    fail(TENON_ERROR_INPUT, reading.header.path(), ":", lines_.back(), ": ", kNotUtf8);
  }
  if (!part.index) part.index = std::make_unique<WordIndex>();
  const std::optional<bool> truth = read_boolean(spelling);
  const Word::Kind kind = truth                                         ? Word::Kind::kBoolean
                          : spelling.empty() || marks_missing(spelling) ? Word::Kind::kMissing
                                                                        : Word::Kind::kOther;
  part.words.push_back(
      {part.index->add(spelling), lines_.back(), 0, kind, truth ? (*truth ? 1.0 : 0.0) : NAN});
  return static_cast<uint32_t>(part.words.size() - 1);
}

}  // namespace tenon::data
