// One named part of every sample, such as its image or its label.
//
// A column owns no rows. It is a source and a list of indices: of a file's rows 0 to 9, the test
// split may be {2, 7} and the training split the rest, while both read the one mapping.
#pragma once

#include <functional>
#include <span>

#include "tenon/backend.hpp"

namespace tenon {

namespace tensors {
class Borrowed;
}

// Random access to rows, from any thread.
class ColumnSource : public Interface {
 public:
  virtual void read(int64_t first, int64_t count, char* to) const = 0;
  // Null unless all rows lie in the host's memory as they are.
  virtual const char* memory() const { return nullptr; }
  // Earlier rows will not be read again.
  virtual void discard_before(int64_t /*row*/) {}
};

struct Column {
  std::string name;
  tenon_column_kind kind = TENON_KIND_NUMBERS;
  tenon_dtype dtype = 0;  // 0 if there is no such column
  Shape shape{};          // rows first
  std::string origin{};
  int64_t vocabulary = 0;                  // 0 unless the source said
  std::shared_ptr<ColumnSource> source{};  // until the rows are on the device
  // Its rows in the source, which ascend. Null for all.
  std::shared_ptr<const std::vector<int32_t>> indices{};
  // Where the source is a program's tensor on the device, in its own type and layout.
  std::shared_ptr<const tensors::Borrowed> on_device{};

  bool has_rows() const { return source != nullptr; }
  bool is_on_host() const { return source && !on_device; }
  bool has_tokens() const { return kind == TENON_KIND_TOKENS; }
  int64_t rows() const { return shape[0]; }
  Shape sample_shape() const { return {shape.begin() + 1, shape.end()}; }
  Shape batch_shape(int64_t count) const;
  int64_t row_bytes() const { return element_count(sample_shape()) * element_bytes(dtype); }
  int64_t bytes() const { return rows() * row_bytes(); }
  int64_t source_row(int64_t row) const { return indices ? (*indices)[row] : row; }

  // Makes new memory its source, and gives that to be filled.
  char* allocate();
  void read(int64_t first, int64_t count, char* to) const;
  // Visits all rows in order, a few MiB at a time.
  using Visit = std::function<void(int64_t first, int64_t count, const char* rows)>;
  void each_piece(const Visit& visit) const;
  template <class T>
  std::vector<T> values() const {
    std::vector<T> all(element_count(shape));
    read(0, rows(), reinterpret_cast<char*>(all.data()));
    return all;
  }
};

// A sample's shape with an image's channels first.
inline Shape channels_first(const Shape& sample) {
  return sample.size() == 3 ? Shape{sample[2], sample[0], sample[1]} : sample;
}

}  // namespace tenon
