// A caller's rows as the host reaches them: a tensor, an array or a callback.
#pragma once

#include <optional>
#include <span>

#include "runtime/tensors/borrowed.hpp"
#include "tenon/rows.h"

namespace tenon::search {

void check_metric(tenon_metric metric, bool takes_inner_product);

class RowSource {
 public:
  RowSource(const tenon_rows* rows, const tensors::Site& site);
  // For rows of F32 that the core keeps on the device.
  RowSource(std::string name, const tenon_matrix& rows, const tenon_device& device);

  const std::string& name() const { return name_; }
  int64_t rows() const { return given_.rows; }
  int64_t columns() const { return given_.columns; }
  // The narrowest real type that holds every value.
  tenon_element element() const { return element_; }
  const tensors::Borrowed* tensor() const { return tensor_ ? &*tensor_ : nullptr; }
  // The device that has the rows, if one does.
  const tenon_device* home() const { return home_; }
  // Where the rows lie dense, in that device's memory or the host's. Only a device's are integers.
  const std::optional<tenon_matrix>& dense() const { return dense_; }

  // Whole rows, row-major. They are not checked.
  void read(int64_t first, int64_t count, double* values) const;
  // Fails, with the row's place, unless a search can use these values of it.
  void check(int64_t row, std::span<const double> values, tenon_metric metric) const;
  // Reads all rows. For telling tables apart within one job.
  size_t digest() const;

 private:
  tenon_rows given_;
  std::string name_;
  std::optional<tensors::Borrowed> tensor_;
  tenon_element element_ = TENON_ELEMENT_F64;
  const tenon_device* home_ = nullptr;
  std::optional<tenon_matrix> dense_;
};

}  // namespace tenon::search
