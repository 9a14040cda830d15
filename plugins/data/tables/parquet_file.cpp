// Parquet, through DuckDB. The items of a list of numbers are columns, such as "embedding.0".
#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "../../common/modules.hpp"
#include "parquet/query.hpp"
#include "tables/formats.hpp"
#include "tenon/allowance.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

enum class Stored { kNumber, kDate, kText };

Stored stored_as(std::string_view type) {
  if (type.ends_with(']') || type.starts_with("STRUCT") || type.starts_with("MAP")) {
    return Stored::kText;
  }
  if (type == "DATE" || type.starts_with("TIMESTAMP")) return Stored::kDate;
  const bool is_number = type.ends_with("INT") || type.ends_with("INTEGER") || type == "FLOAT" ||
                         type == "DOUBLE" || type.starts_with("DECIMAL");
  return is_number ? Stored::kNumber : Stored::kText;
}

// DuckDB gets the file by its descriptor, so it can take no name for a pattern or an address.
class OpenParquet {
 public:
  OpenParquet(const std::string& path, const TableRequest& request)
      : path_(path),
        discretion_(request.discretion),
        threads_(request.threads > 0 ? request.threads : allowed_threads()),
        file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    require(file_ >= 0, path, ": ", std::strerror(errno));
  }
  OpenParquet(const OpenParquet&) = delete;
  OpenParquet& operator=(const OpenParquet&) = delete;
  ~OpenParquet() { close(file_); }

  // `head` is followed by a FROM of the table function `from`.
  void query(const std::string& head, const TakeRows& take,
             const char* from = "read_parquet") const {
    static const auto kQuery = reinterpret_cast<decltype(&tenon_query)>(
        module_function("libtenon_parquet.so", "tenon_query", "read Parquet files"));
    std::string error;
    kQuery(database_, text(head, " FROM ", from, "('/proc/self/fd/", file_, "')"), threads_, take,
           error);
    require(error.empty(), path_, ": this Parquet file cannot be read",
            discretion_.either(": " + error.substr(0, error.find('\n'))));
  }

  double number(const std::string& expression, const char* from = "read_parquet") const {
    double value = 0;
    query(
        text("SELECT coalesce(", expression, ", 0)::DOUBLE"),
        [&](size_t, const std::vector<ResultColumn>& columns) { value = columns[0].number(0); },
        from);
    return value;
  }

 private:
  std::string path_;
  Discretion discretion_;
  int32_t threads_;
  int file_;
  mutable std::shared_ptr<void> database_;
};

class ParquetFile final : public TableFile {
 public:
  ParquetFile(const std::string& path, size_t bytes, const TableRequest& request)
      : file_(path, request),
        request_(request),
        bytes_(bytes),
        rows_(count_rows(path)),
        header_(find_columns(path)) {}

  const Header& header() const override { return header_; }

  Sheet read(const Taken& taken) const override {
    constexpr size_t kPieceCells = 1 << 18;
    require_room_for_cells(header_.path(), rows_ * taken.size(), bytes_);
    std::vector<Stored> kinds;
    Fields selected;
    for (const auto& [column, take] : taken) {
      const auto& [expression, stored] = columns_[column];
      kinds.push_back(take == Take::kValues ? stored : Stored::kText);
      selected.push_back(kinds.back() == Stored::kDate     ? text("epoch(", expression, ") / 86400")
                         : kinds.back() == Stored::kNumber ? expression + "::DOUBLE"
                                                           : expression + "::VARCHAR");
    }
    const Reading reading{header_, taken};
    std::vector<Piece> pieces;
    int64_t number = 0;
    double text_bytes = 0;
    const auto add_rows = [&](size_t rows, const std::vector<ResultColumn>& columns) {
      if (pieces.empty() || pieces.back().rows() * taken.size() >= kPieceCells) {
        const size_t most_rows = kPieceCells / taken.size() + rows;
        pieces.emplace_back(taken.size()).reserve(most_rows, most_rows * taken.size());
      }
      Piece& piece = pieces.back();
      for (size_t row = 0; row < rows; ++row) {
        double* cells = piece.add_row(++number);
        for (size_t slot = 0; slot < taken.size(); ++slot) {
          const ResultColumn& column = columns[slot];
          if (kinds[slot] == Stored::kText || column.is_null(row)) {
            cells[slot] = piece.cell_of(reading, slot, column.text(row));
            text_bytes += static_cast<double>(column.text(row).size());
          } else {
            cells[slot] = kinds[slot] == Stored::kDate
                              ? piece.cell_of_date(slot, column.number(row))
                              : piece.cell_of_number(reading, slot, column.number(row));
          }
        }
      }
      require_room_for_cells(header_.path(),
                             std::max<double>(number * taken.size(), text_bytes / 32), bytes_);
    };
    file_.query(fmt::format("SELECT {}", fmt::join(selected, ", ")), add_rows);
    return {header_, taken, request_, ',', std::move(pieces)};
  }

 private:
  // By the file's own account, which is checked before any page is unpacked.
  double count_rows(const std::string& path) const {
    const double size = file_.number("greatest(sum(num_values), sum(total_uncompressed_size) / 8)",
                                     "parquet_metadata");
    require_room_for_cells(path, size, bytes_);
    return file_.number("max(num_rows)", "parquet_file_metadata");
  }

  Header find_columns(const std::string& path) {
    std::vector<std::array<std::string, 2>> stored;
    file_.query("DESCRIBE SELECT *", [&](size_t rows, const std::vector<ResultColumn>& columns) {
      for (size_t row = 0; row < rows; ++row) {
        stored.push_back({std::string(columns[0].text(row)), std::string(columns[1].text(row))});
      }
    });
    Fields names;
    for (size_t i = 0; i < stored.size(); ++i) {
      const auto& [name, type] = stored[i];
      const std::string column = text("#", i + 1);
      // One private row's length must not decide the columns.
      const bool is_vector = type.ends_with("[]") && !request_.discretion.is_private() &&
                             stored_as(type.substr(0, type.size() - 2)) == Stored::kNumber;
      if (!is_vector) {
        names.push_back(name);
        columns_.emplace_back(column, stored_as(type));
        continue;
      }
      const double length = file_.number(text("max(len(", column, "))"));
      for (size_t item = 0; item < length && names.size() <= kMaxColumns; ++item) {
        names.push_back(text(name, ".", item));
        columns_.emplace_back(text("list_extract(", column, ", ", item + 1, ")"), Stored::kNumber);
      }
    }
    return {path, names, names.size()};
  }

  OpenParquet file_;
  TableRequest request_;
  size_t bytes_;
  double rows_;
  std::vector<std::pair<std::string, Stored>> columns_;  // each one's expression
  Header header_;
};

}  // namespace

std::unique_ptr<TableFile> open_parquet(const std::string& path, size_t bytes,
                                        const TableRequest& request) {
  return std::make_unique<ParquetFile>(path, bytes, request);
}

}  // namespace tenon::data
