// Reading a caller's rows, of any real type, in float64.
#pragma once

#include "tenon/search.hpp"
#include "thread_pool.hpp"

namespace tenon::cpu {

struct Rows {
  const std::byte* values;
  int64_t count;
  int64_t columns;
  tenon_element element;
  tenon_metric metric = TENON_METRIC_EUCLIDEAN;
  const double* factors = nullptr;  // under cosine, what takes each row to unit length

  static Rows of(const tenon_matrix& matrix) {
    return {static_cast<const std::byte*>(matrix.values), matrix.rows, matrix.columns,
            matrix.element};
  }
  int64_t row_bytes() const { return columns * bytes_of_element(element); }
  const std::byte* at(int64_t row) const { return values + row * row_bytes(); }
  double factor(int64_t row) const { return factors != nullptr ? factors[row] : 1; }
  bool is_inner_product() const { return metric == TENON_METRIC_INNER_PRODUCT; }
};

// Some rows by number: those of a list, or without one all.
struct RowList {
  int64_t count;
  const int32_t* listed = nullptr;

  int64_t operator[](int64_t i) const { return listed != nullptr ? listed[i] : i; }
};

// Each is multiplied by its factor.
void read_rows(const Rows& rows, Range range, double* values);
double squared_length(const Rows& rows, int64_t row);
// Whether no value is NaN or beyond float32's range.
bool are_in_range(const Rows& rows, Range range);

// The key of score_bounds.hpp, for a query that `read_rows` gave.
double key_of(const double* query, const Rows& base, int64_t row);

// Reads a row less `centre`, times `factor`, and gives its squared length before that rounding.
double read_centred(const Rows& rows, int64_t row, const double* centre, double factor, float* to);

// Adds the row, times `weight`, to a cluster's sums and totals. A row that leaves has a negative
// one.
void add_row(const Rows& rows, int64_t row, double weight, double* sums);

}  // namespace tenon::cpu
