#include "arrays/vecs.hpp"

#include <filesystem>

#include "stored_file.hpp"
#include "tables/elements.hpp"
#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

std::string vecs_extension(const std::string& path) {
  return fold_name(std::filesystem::path(path).extension().string());
}

template <class Stored>
class VecsFile final : public Table {
 public:
  explicit VecsFile(std::string path) : path_(std::move(path)), file_(path_) {
    const int64_t size = std::ssize(file_.bytes());
    require(size >= kLengthBytes, path_, ": there are no rows");
    columns_ = length_at(0);
    row_bytes_ = kLengthBytes + columns_ * int64_t{sizeof(Stored)};
    require(columns_ > 0 && row_bytes_ <= size, path_, ": this is not a ", vecs_extension(path_),
            " file: it starts with the row length ", columns_, ", and has ", size, " bytes");
    rows_ = size / row_bytes_;
    if (size % row_bytes_ == 0) return;
    for (int64_t row = 1; row * row_bytes_ + kLengthBytes <= size; ++row) values_of(row);
    fail(TENON_ERROR_INPUT, path_, ": truncated: the file ends within row ", rows_,
         " (counting from 0)");
  }

  int64_t rows() const override { return rows_; }
  int64_t columns() const override { return columns_; }
  tenon_element real_element() const override {
    return std::is_same_v<Stored, int32_t> ? TENON_ELEMENT_F64 : TENON_ELEMENT_F32;
  }

  void read(int64_t first, int64_t count, double* values) const override {
    for (int64_t row = first; row < first + count; ++row, values += columns_) {
      const char* stored = values_of(row);
      for (int64_t i = 0; i < columns_; ++i) {
        values[i] = static_cast<double>(Element<Stored>::at(stored, i));
      }
    }
  }

 private:
  static constexpr int64_t kLengthBytes = sizeof(int32_t);

  int32_t length_at(int64_t place) const { return Element<int32_t>::at(&file_.bytes()[place], 0); }

  const char* values_of(int64_t row) const {
    const int32_t length = length_at(row * row_bytes_);
    require(length == columns_, path_, ": row ", row, " (counting from 0) has ", length,
            " values, but the first has ", columns_);
    return &file_.bytes()[row * row_bytes_] + kLengthBytes;
  }

  std::string path_;
  MappedFile file_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t row_bytes_ = 0;
};

}  // namespace

bool is_named_as_vecs(const std::string& path) {
  const std::string extension = vecs_extension(path);
  return extension == ".fvecs" || extension == ".ivecs" || extension == ".bvecs";
}

std::unique_ptr<Table> open_vecs(const std::string& path) {
  const std::string extension = vecs_extension(path);
  if (extension == ".fvecs") return std::make_unique<VecsFile<float>>(path);
  if (extension == ".ivecs") return std::make_unique<VecsFile<int32_t>>(path);
  return std::make_unique<VecsFile<uint8_t>>(path);
}

}  // namespace tenon::data
