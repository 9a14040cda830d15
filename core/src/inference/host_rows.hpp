// Reads a program's tensor on the host straight into a model's own type and layout.
#pragma once

#include "data/dataset.hpp"

namespace tenon::inference {

class HostRows {
 public:
  // `column` is view_new_inputs of `tensor`.
  HostRows(const tenon_tensor& tensor, Column column);

  // It refuses the values that read_new_inputs does.
  void read(int64_t first, int64_t count, char* to) const;

 private:
  // False if a value is not finite. Strides are in elements.
  using CopyLine = bool (*)(const char* from, int64_t stride, int64_t count, char* to,
                            int64_t channels);

  bool copy_lines(int64_t first, int64_t count, char* to) const;

  Column column_;
  // A line is one channel of a row. Null unless the type is common and a line evenly spaced.
  CopyLine copy_line_ = nullptr;
  int64_t channels_ = 1;
  int64_t row_stride_ = 0;
  int64_t channel_stride_ = 0;
  int64_t stride_ = 1;
};

}  // namespace tenon::inference
