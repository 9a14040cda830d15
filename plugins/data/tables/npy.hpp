// NumPy's .npy files, in versions 1 to 3.
#pragma once

#include "stored_file.hpp"
#include "tables/stored_array.hpp"
#include "tables/table.hpp"

namespace tenon::data {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

class NpyFile final : public Table {
 public:
  // A table, of one or two axes.
  explicit NpyFile(std::string path);
  // An array of any rank, whose later axes count as its columns. `owner` holds the bytes, and is
  // `file` if they are mapped.
  NpyFile(std::string path, std::string_view bytes, std::shared_ptr<const void> owner,
          Discretion discretion, std::shared_ptr<const MappedFile> file = {});
  // Likewise of a little-endian, row-major array that has no header of its own.
  NpyFile(std::string path, std::string_view type, Shape shape, std::string_view elements,
          const std::shared_ptr<const MappedFile>& file, Discretion discretion);

  // Refuses more than two axes.
  void require_table() const;

  const std::string& path() const { return path_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  // For messages.
  std::string shown_shape() const { return discretion_.shape(shape_); }
  // Such as "u1" or "f4".
  std::string_view type() const { return type_; }
  // It may outlast this object. Not for texts.
  StoredArray stored() const;

  int64_t rows() const override { return rows_; }
  int64_t columns() const override { return columns_; }
  // Not for texts.
  void read(int64_t first, int64_t count, double* values) const override;
  tenon_element real_element() const override;
  const void* dense_values() const override;

  bool holds_text() const { return convert_ == nullptr; }
  // An element as it is stored.
  std::string_view element(int64_t row, int64_t column) const;
  // The first text of a row, in UTF-8.
  std::string text_in(int64_t row) const;

 private:
  // Reads `count` adjacent elements into every `stride`-th value.
  using Convert = void (*)(const char* from, int64_t count, double* values, int64_t stride);

  void parse();
  std::string_view take_header();
  void read_type(std::string_view description);
  void read_shape(std::string_view shape);
  void set_shape(Shape lengths);
  // Gives the number of bytes that follow the array.
  int64_t require_room() const;

  std::string path_;
  Discretion discretion_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const MappedFile> file_;
  std::string_view data_;
  std::string_view type_;
  std::vector<int64_t> shape_;
  Convert convert_ = nullptr;
  int64_t element_bytes_ = 0;
  int64_t rows_ = 0;
  int64_t columns_ = 1;
  bool by_column_ = false;
  bool big_endian_ = false;
};

}  // namespace tenon::data
