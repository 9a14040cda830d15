#include "tables/sheet.hpp"

#include <cmath>

#include "parallel.hpp"
#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

bool heads_mean(const std::string& folded) { return folded == "mean" || folded == "average"; }

}  // namespace

bool heads_summary(std::string_view cell) {
  if (cell.size() > 16) return false;
  std::string word = fold_name(cell);
  if (word.ends_with(':')) word.pop_back();
  return word == "total" || word == "totals" || word == "grand total" || word == "sum" ||
         heads_mean(word);
}

Sheet::Sheet(const Header& header, Taken taken, const TableRequest& request, char separator,
             std::vector<Piece> pieces)
    : header_(&header),
      taken_(std::move(taken)),
      discretion_(request.discretion),
      listed_words_(request.listed_words),
      decimal_(request.dialect.decimal),
      separator_(separator),
      threads_(request.threads),
      pieces_(std::move(pieces)) {}

int64_t Sheet::rows() const {
  int64_t count = 0;
  for (const Piece& piece : pieces_) count += static_cast<int64_t>(piece.rows());
  return count;
}

void Sheet::each_piece(const std::function<void(size_t, int64_t)>& visit) const {
  std::vector<int64_t> firsts{0};
  for (const Piece& piece : pieces_) firsts.push_back(firsts.back() + piece.rows());
  run_in_parallel(threads_, pieces_.size(), [&](size_t piece) { visit(piece, firsts[piece]); });
}

std::vector<int64_t> Sheet::lines() const {
  std::vector<int64_t> all;
  all.reserve(rows());
  for (const Piece& piece : pieces_) {
    for (size_t row = 0; row < piece.rows(); ++row) all.push_back(piece.line(row));
  }
  return all;
}

std::vector<std::string_view> Sheet::spellings(size_t slot) const {
  std::vector<std::string_view> all;
  all.reserve(rows());
  for (const Piece& piece : pieces_) {
    for (size_t row = 0; row < piece.rows(); ++row) all.push_back(piece.word(row, slot).spelling);
  }
  return all;
}

Tally Sheet::tally(size_t slot) const {
  Tally tally;
  for (const Piece& piece : pieces_) {
    tally.numbers.add(piece.numbers(slot));
    tally.dates.add(piece.dates(slot));
    for (const Word& word : piece.words(slot)) {
      Seen& seen = word.kind == Word::Kind::kBoolean   ? tally.booleans
                   : word.kind == Word::Kind::kMissing ? tally.missing
                                                       : tally.words;
      seen.add({word.count, word.line, slot, std::string(seen ? "" : word.spelling)});
    }
  }
  return tally;
}

std::string Sheet::place(int64_t line, size_t slot) const {
  return header_->place(line, taken_[slot].column);
}

std::string Sheet::describe(const Seen& seen) const {
  return text(place(seen.line, seen.slot), ": ", discretion_.quote(seen.spelling));
}

void Sheet::refuse_number(const Seen& seen, const std::string& advice) const {
  require(!seen.spelling.empty(), place(seen.line, seen.slot), " is empty", advice);
  const double number = read_number(seen.spelling).value_or(0);
  require(std::isfinite(static_cast<float>(number)), describe(seen),
          " is NaN, infinite or too large for float32", std::isnan(number) ? advice : "");
  fail(TENON_ERROR_INPUT, describe(seen), " is not a plain number", advice);
}

void Sheet::require_numbers(size_t slot, const std::string& advice) const {
  const Tally cells = tally(slot);
  for (const Seen* seen : {&cells.words, &cells.dates, &cells.missing}) {
    if (*seen) refuse_number(*seen, advice);
  }
}

bool Sheet::counts_rows(size_t slot) const {
  const std::string name = header_->name(taken_[slot].column);
  // R's read.csv calls it X.
  if (name != "index" && name != "level_0" && name != "X" && fold_name(name) != "id") return false;
  double next = pieces_[0].row(0)[slot] == 0 && name != "X" ? 0 : 1;
  for (const Piece& piece : pieces_) {
    for (size_t row = 0; row < piece.rows(); ++row, ++next) {
      if (piece.row(row)[slot] != next) return false;
    }
  }
  return rows() > 2;
}

char Sheet::check_decimal_marks() const {
  constexpr const char* kKeys = " under [data], or give --decimal or --thousands";
  const auto use_of = [&](char mark) {
    MarkUse use;
    for (const Piece& piece : pieces_) {
      use.any.add(piece.mark_use(mark).any);
      use.is_sure = use.is_sure || piece.mark_use(mark).is_sure;
    }
    return use;
  };
  const MarkUse points = use_of('.');
  const MarkUse commas = use_of(',');
  if (points.any && commas.any) {
    fail(TENON_ERROR_INPUT, describe(commas.any), " has a comma, and ", describe(points.any),
         " has a point; use one decimal mark, or name the other with 'thousands'", kKeys);
  }
  // A spreadsheet that separates by semicolons does so because its commas are decimal.
  const char usual = separator_ == ';' ? ',' : '.';
  const char mark = commas.any ? ',' : '.';
  const MarkUse& use = commas.any ? commas : points;
  if (!use.any || mark == decimal_) return 0;
  if (mark == usual && (decimal_ == 0 || separator_ == ',')) return 0;
  const char* spelt = commas.any ? "\",\"" : "\".\"";
  require(use.is_sure, describe(use.any), " may have a decimal ", commas.any ? "comma" : "point",
          " or a thousands separator; set decimal = ", spelt, " or thousands = ", spelt, kKeys);
  return mark;
}

// Whether its head is listed or, unless the rows are private, an earlier row has it in that column.
bool Sheet::is_category(const Piece& summary) const {
  const std::string head = fold_name(summary.summary_head);
  if (std::ranges::count(listed_words_, head, fold_name) > 0) return true;
  const auto has_head = [&](const Piece& piece, size_t slot) {
    return std::ranges::any_of(piece.words(slot),
                               [&](const Word& word) { return fold_name(word.spelling) == head; });
  };
  for (size_t slot = 0; slot < taken_.size() && !discretion_.is_private(); ++slot) {
    if (!has_head(summary, slot)) continue;
    for (const Piece& piece : pieces_) {
      if (&piece != &summary && has_head(piece, slot)) return true;
    }
  }
  return false;
}

// Its numbers may be rounded.
bool Sheet::sums_up(const Piece& summary) const {
  const bool is_mean = heads_mean(fold_name(summary.summary_head));
  bool has_number = false;
  for (size_t slot = 0; slot < taken_.size(); ++slot) {
    if (!summary.numbers(slot)) continue;
    double total = 0;
    int64_t count = 0;
    for (const Piece& piece : pieces_) {
      for (size_t row = 0; row < piece.rows() && piece.summary_head.empty(); ++row) {
        const double cell = piece.row(row)[slot];
        total += Piece::is_word(cell) ? 0 : cell;
        count += Piece::is_word(cell) ? 0 : 1;
      }
    }
    if (is_mean) total /= count;
    if (count < 2 || std::abs(summary.row(0)[slot] - total) > 2e-3 * std::abs(total)) return false;
    has_number = has_number || total != 0;
  }
  return has_number;
}

void Sheet::drop_summaries(std::optional<size_t> label_slot) {
  for (size_t i = pieces_.size(); i-- > 0;) {
    const Piece& piece = pieces_[i];
    if (piece.summary_head.empty()) break;
    const std::string place = text(header_->path(), ":", piece.line(0), ": ");
    const std::string row = text(place, "the row ", excerpt(piece.summary_head));
    const bool lacks_label = label_slot && Piece::is_word(piece.row(0)[*label_slot]) &&
                             piece.word(0, *label_slot).spelling.empty();
    if (!lacks_label && is_category(piece)) continue;
    if (lacks_label || (!discretion_.is_private() && sums_up(piece))) {
      discretion_.warn(row + (lacks_label ? " has no label" : " sums up the others") +
                       ", and is left out");
      pieces_.erase(pieces_.begin() + static_cast<int64_t>(i));
      continue;
    }
    // Sum is a surname too.
    require(!discretion_.is_private() || fold_name(piece.summary_head) == "sum", place,
            "the row may sum up the others, which a private run cannot allow; remove it or, if it "
            "is data, move it up");
    discretion_.warn(row + " does not sum up the others, so it counts as data");
  }
}

}  // namespace tenon::data
