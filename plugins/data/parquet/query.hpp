// libtenon_parquet.so, which holds DuckDB and is loaded only for a Parquet file.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::data {

// One column of some rows of a query's result: DOUBLE or VARCHAR.
class ResultColumn {
 public:
  ResultColumn(const void* values, const uint64_t* validity)
      : values_(values), validity_(validity) {}

  bool is_null(size_t row) const {
    return validity_ != nullptr && (validity_[row / 64] >> (row % 64) & 1) == 0;
  }
  double number(size_t row) const { return static_cast<const double*>(values_)[row]; }
  // Empty for a null.
  std::string_view text(size_t row) const {
    if (is_null(row)) return "";
    const Text& held = static_cast<const Text*>(values_)[row];
    return {held.length <= kInlineBytes ? held.start : held.whole, held.length};
  }

 private:
  // As duckdb_string_t. A short text runs on from `start` into the pointer's place.
  struct Text {
    uint32_t length;
    char start[4];
    const char* whole;
  };
  static constexpr uint32_t kInlineBytes = 12;

  const void* values_;
  const uint64_t* validity_;
};

using TakeRows = std::function<void(size_t rows, const std::vector<ResultColumn>& columns)>;

}  // namespace tenon::data

// Gives `take` the result's rows in order, some at a time. Sets `error` if DuckDB fails. An empty
// `database` is started, which takes longer than a small query does, and serves the later calls.
extern "C" [[gnu::visibility("default")]] void tenon_query(std::shared_ptr<void>& database,
                                                           const std::string& sql, int32_t threads,
                                                           const tenon::data::TakeRows& take,
                                                           std::string& error);
