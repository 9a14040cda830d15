// Some consecutive rows of a table, which one thread has read.
#pragma once

#include <bit>
#include <cfloat>
#include <cmath>
#include <memory>

#include "tables/header.hpp"
#include "tables/request.hpp"
#include "tables/word_index.hpp"

namespace tenon::data {

// What is kept of a column's cells.
enum class Take : uint8_t {
  kValues,  // numbers and dates as such, and the rest as words
  kWords,   // trimmed
  kExact    // words with their white space
};

struct TakenColumn {
  size_t column;
  Take take = Take::kValues;
};
using Taken = std::vector<TakenColumn>;

// What all pieces of one reading share. A slot is a position in `taken`.
struct Reading {
  const Header& header;
  const Taken& taken;
  char thousands = 0;
};

// Some cells of one kind, and the first of them.
struct Seen {
  int64_t count = 0;
  int64_t line = 0;
  size_t slot = 0;
  std::string spelling{};

  explicit operator bool() const { return count > 0; }
  void add(const Seen& later);
};

struct Word {
  enum class Kind : uint8_t { kOther, kMissing, kBoolean };

  std::string_view spelling;
  int64_t line;  // the first
  int64_t count;
  Kind kind;     // in a column of numbers
  double value;  // NaN unless it is a boolean
};

// The numbers with one decimal mark. A sure one cannot be a whole number with its thousands apart.
struct MarkUse {
  Seen any;
  bool is_sure = false;
};

// A cell is a number, a date's days, or a NaN that holds the position of one of its slot's words.
class Piece {
 public:
  explicit Piece(size_t slots) : parts_(slots) {}

  // For readers. `line` is the row's number in a file that has no lines.
  void reserve(size_t rows, size_t most_cells);
  double* add_row(int64_t line);
  double cell_of(const Reading& reading, size_t slot, std::string_view spelling);
  double cell_of_number(const Reading& reading, size_t slot, double number) {
    // Only a slot of values has seen a number.
    Seen& seen = parts_[slot].numbers;
    if (!seen || !fits_float(number)) return cell_of_unusual_number(reading, slot, number);
    ++seen.count;
    return number;
  }
  double cell_of_date(size_t slot, double days);

  size_t rows() const { return lines_.size(); }
  int64_t line(size_t row) const { return lines_[row]; }
  const double* row(size_t row) const { return cells_.data() + row * parts_.size(); }
  static bool is_word(double cell) { return cell != cell; }
  static uint32_t word_of(double cell) { return std::bit_cast<uint64_t>(cell); }
  const std::vector<Word>& words(size_t slot) const { return parts_[slot].words; }
  // NaN for any word but a boolean.
  double number(size_t slot, double cell) const {
    return is_word(cell) ? words(slot)[word_of(cell)].value : cell;
  }
  const Word& word(size_t row, size_t slot) const {
    return words(slot)[word_of(this->row(row)[slot])];
  }

  const Seen& numbers(size_t slot) const { return parts_[slot].numbers; }
  const Seen& dates(size_t slot) const { return parts_[slot].dates; }
  const MarkUse& mark_use(char mark) const { return mark == '.' ? points_ : commas_; }

  // A word such as "Total" that heads its only row, at the end of a file. Else empty.
  std::string summary_head;

 private:
  struct Part {
    Seen numbers;
    Seen dates;
    std::vector<Word> words;
    std::unique_ptr<WordIndex> index;  // it holds the words' spellings
  };

  static bool fits_float(double number) { return std::abs(number) <= FLT_MAX; }
  void note(Seen& seen, size_t slot, std::string_view spelling) const;
  void note_marks(size_t slot, std::string_view spelling);
  double cell_of_unusual(const Reading& reading, size_t slot, std::string_view spelling);
  double cell_of_unusual_number(const Reading& reading, size_t slot, double number);
  double cell_of_word(const Reading& reading, size_t slot, std::string_view spelling);
  uint32_t add_word(const Reading& reading, Part& part, std::string_view spelling) const;

  std::vector<int64_t> lines_;
  std::vector<double> cells_;
  std::vector<Part> parts_;
  MarkUse points_;
  MarkUse commas_;
};

}  // namespace tenon::data
