// The one reader of tables, for training, new rows, points, labels and texts.
//
// A TableFile knows its columns once it is open. Its caller chooses some, and gets their cells as a
// Sheet. docs/tables.md has the formats and the rules.
#pragma once

#include <functional>

#include "tables/piece.hpp"

namespace tenon::data {

// What a column's cells are.
struct Tally {
  Seen numbers;
  Seen dates;
  Seen booleans;
  Seen missing;
  Seen words;  // all the others
};

class Sheet {
 public:
  // `separator` is a comma for formats that have none.
  Sheet(const Header& header, Taken taken, const TableRequest& request, char separator,
        std::vector<Piece> pieces);

  const Header& header() const { return *header_; }
  const Discretion& discretion() const { return discretion_; }
  const std::vector<Piece>& pieces() const { return pieces_; }
  int64_t rows() const;
  // In parallel. `first` is the number of the piece's first row.
  void each_piece(const std::function<void(size_t piece, int64_t first)>& visit) const;
  std::vector<int64_t> lines() const;
  // For a slot of words. They last as long as the sheet.
  std::vector<std::string_view> spellings(size_t slot) const;

  Tally tally(size_t slot) const;
  std::string place(int64_t line, size_t slot) const;
  // The first cell's place and, unless it is private, its spelling.
  std::string describe(const Seen& seen) const;
  // Says why that cell is no number.
  [[noreturn]] void refuse_number(const Seen& seen, const std::string& advice) const;
  // Every cell must be a number or a boolean.
  void require_numbers(size_t slot, const std::string& advice) const;
  // Whether it has a name such as "index" or "id", and rises by one from 0 or 1.
  bool counts_rows(size_t slot) const;

  // Refuses numbers that may be read in two ways. Gives the decimal mark, if the numbers had to
  // show it, and else 0.
  char check_decimal_marks() const;
  // Leaves out the rows at the end that are headed "Total" or the like, if they lack the label or
  // do sum up the others. A category or a class of that name heads data.
  void drop_summaries(std::optional<size_t> label_slot);

 private:
  bool is_category(const Piece& summary) const;
  bool sums_up(const Piece& summary) const;

  const Header* header_;
  Taken taken_;
  Discretion discretion_;
  Fields listed_words_;
  char decimal_;
  char separator_;
  int32_t threads_;
  std::vector<Piece> pieces_;
};

class TableFile {
 public:
  TableFile() = default;
  TableFile(const TableFile&) = delete;
  TableFile& operator=(const TableFile&) = delete;
  virtual ~TableFile() = default;

  virtual const Header& header() const = 0;
  // The file must outlive the sheet. No column may be taken twice.
  virtual Sheet read(const Taken& taken) const = 0;
};

// CSV and its relatives, JSON Lines, either of them gzipped, or Parquet; by its content.
std::unique_ptr<TableFile> open_table_file(const std::string& path, const TableRequest& request);
// For text with commas and a header, which must outlive the file.
std::unique_ptr<TableFile> open_given_csv(std::string_view csv, const TableRequest& request);

// Whether it is a word such as "Total" or "Mean".
bool heads_summary(std::string_view cell);

}  // namespace tenon::data
