#include "tables/npy.hpp"

#include <charconv>
#include <cstring>

#include "tables/elements.hpp"
#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

template <class From>
void convert(const char* from, int64_t count, double* values, int64_t stride) {
  for (int64_t i = 0; i < count; ++i) values[i * stride] = static_cast<double>(From::at(from, i));
}

auto find_converter(std::string_view type, bool big_endian) {
  return with_element(type, big_endian, []<class From>(From) { return &convert<From>; });
}

// The header is a Python dictionary. Gives all that follows the key and its colon, if it is there.
std::string_view after_key(std::string_view header, const char* key) {
  const size_t place =
      std::min(header.find(text("'", key, "'")), header.find(text("\"", key, "\"")));
  const size_t colon = header.find(':', place);
  return colon == std::string_view::npos ? "" : trim(header.substr(colon + 1));
}

}  // namespace

NpyFile::NpyFile(std::string path) : path_(std::move(path)) {
  const auto file = std::make_shared<const MappedFile>(path_);
  owner_ = file;
  data_ = file->bytes();
  parse();
  require_table();
}

void NpyFile::require_table() const {
  require(shape_.size() <= 2, path_, ": the array has the shape ", shape_,
          ", and a table has one or two axes; save it as x.reshape(len(x), -1)");
}

NpyFile::NpyFile(std::string path, std::string_view bytes, std::shared_ptr<const void> owner,
                 Discretion discretion, std::shared_ptr<const MappedFile> file)
    : path_(std::move(path)),
      discretion_(discretion),
      owner_(std::move(owner)),
      file_(std::move(file)),
      data_(bytes) {
  parse();
}

NpyFile::NpyFile(std::string path, std::string_view type, Shape shape, std::string_view elements,
                 const std::shared_ptr<const MappedFile>& file, Discretion discretion)
    : path_(std::move(path)),
      discretion_(discretion),
      owner_(file),
      file_(file),
      data_(elements),
      type_(type),
      convert_(find_converter(type, false)),
      element_bytes_(type.back() - '0') {
  set_shape(std::move(shape));
  require(require_room() == 0, path_, ": the header is damaged: the shape ", shown_shape(),
          " does not fill the array's bytes");
}

StoredArray NpyFile::stored() const {
  return {{owner_, std::to_address(data_.begin())},
          std::string(type_),
          shape_,
          big_endian_,
          by_column_,
          file_};
}

void NpyFile::parse() {
  const std::string_view header = take_header();
  const std::string_view order = after_key(header, "fortran_order");
  by_column_ = order.starts_with("True");
  require(by_column_ || order.starts_with("False"), path_,
          ": the header is damaged: it lacks 'fortran_order'");
  read_type(after_key(header, "descr"));
  read_shape(after_key(header, "shape"));
  const int64_t extra = require_room();
  require(extra == 0, path_, ": ", discretion_.either(text(extra, " ")),
          "more bytes follow the array; save all rows with one call of numpy.save");
}

int64_t NpyFile::require_room() const {
  const int64_t stored = std::ssize(data_);
  require(stored / element_bytes_ / columns_ >= rows_, path_, ": truncated: ",
          discretion_.either(text(rows_, " x ", columns_, " elements of ", element_bytes_,
                                  " bytes do not fit in the ", stored, " bytes after the header"),
                             text("the shape ", shown_shape(), " does not fit in the file")));
  return stored - rows_ * columns_ * element_bytes_;
}

std::string_view NpyFile::take_header() {
  const auto take = [&](size_t bytes) {
    require(bytes <= data_.size(), path_, ": truncated: the file ends within its header");
    return std::exchange(data_, data_.substr(bytes)).substr(0, bytes);
  };
  require(take(kNpyMagic.size()) == kNpyMagic, path_, ": this is not a .npy file");
  const int version = static_cast<unsigned char>(take(2)[0]);
  require(version >= 1 && version <= 3, path_, ": its .npy format has version ", version,
          ", and only 1 to 3 are known");
  const std::string_view stored = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, stored.data(), stored.size());
  return take(length);
}

void NpyFile::read_type(std::string_view description) {
  require(!description.starts_with('['), path_,
          ": the array has named fields; save its numbers as a plain array");
  const size_t end = description.find_first_of("'\"", 1);
  require(end != std::string_view::npos && end >= 3, path_,
          ": the header is damaged: it lacks 'descr'");
  const std::string_view type = description.substr(2, end - 2);
  require(type[0] != 'O', path_,
          ": the array holds pickled Python objects; convert it with astype(float) or astype(str)");
  type_ = type;
  big_endian_ = description[1] == '>';
  convert_ = find_converter(type, big_endian_);
  int32_t length = 0;
  std::from_chars(type.data() + 1, type.data() + type.size(), length);
  require(length > 0 && (convert_ != nullptr || type[0] == 'U' || type[0] == 'S'), path_,
          ": the array's type is ", excerpt(description.substr(1, end - 1)),
          "; convert it to float16, float32, float64, an integer type or bool");
  element_bytes_ = int64_t{length} * (type[0] == 'U' ? 4 : 1);
}

void NpyFile::read_shape(std::string_view shape) {
  const size_t end = shape.find(')');
  require(shape.starts_with('(') && end != std::string_view::npos, path_,
          ": the header is damaged: it lacks 'shape'");
  Shape lengths;
  for (std::string_view rest = trim(shape.substr(1, end - 1)); !rest.empty();) {
    int64_t& length = lengths.emplace_back(-1);
    std::from_chars(rest.data(), rest.data() + rest.size(), length);
    require(length >= 0, path_, ": the header is damaged: its shape is ",
            discretion_.quote(shape.substr(0, end + 1), "not a list of lengths"));
    rest = trim(rest.substr(std::min(rest.find(','), rest.size() - 1) + 1));
  }
  set_shape(std::move(lengths));
}

void NpyFile::set_shape(Shape lengths) {
  require(!lengths.empty() && lengths.size() <= TENON_MAX_RANK, path_, ": the array has the shape ",
          discretion_.shape(lengths), ", and needs 1 to ", TENON_MAX_RANK, " axes");
  require(std::ranges::min(lengths) > 0, path_, ": the array is empty: its shape is ",
          discretion_.shape(lengths));
  rows_ = lengths[0];
  for (size_t axis = 1; axis < lengths.size(); ++axis) {
    require(lengths[axis] <= INT64_MAX / columns_, path_, ": truncated: no file holds the shape ",
            discretion_.shape(lengths));
    columns_ *= lengths[axis];
  }
  shape_ = std::move(lengths);
}

std::string_view NpyFile::element(int64_t row, int64_t column) const {
  const int64_t place = by_column_ ? column * rows_ + row : row * columns_ + column;
  return data_.substr(place * element_bytes_, element_bytes_);
}

std::string NpyFile::text_in(int64_t row) const {
  const std::string_view stored = element(row, 0);
  if (type_[0] == 'S') return std::string(stored.substr(0, stored.find('\0')));
  std::vector<double> characters(stored.size() / 4);
  find_converter("u4", big_endian_)(&stored.front(), std::ssize(characters), characters.data(), 1);
  return to_utf8({characters.begin(), std::ranges::find(characters, 0)});
}

tenon_element NpyFile::real_element() const {
  if (type_ == "f2") return TENON_ELEMENT_F16;
  return type_ == "f4" || element_bytes_ <= 2 ? TENON_ELEMENT_F32 : TENON_ELEMENT_F64;
}

const void* NpyFile::dense_values() const {
  return type_.starts_with('f') && !by_column_ && !big_endian_ ? data_.data() : nullptr;
}

void NpyFile::read(int64_t first, int64_t count, double* values) const {
  if (!by_column_) return convert_(&element(first, 0).front(), count * columns_, values, 1);
  for (int64_t column = 0; column < columns_; ++column) {
    convert_(&element(first, column).front(), count, values + column, columns_);
  }
}

}  // namespace tenon::data
