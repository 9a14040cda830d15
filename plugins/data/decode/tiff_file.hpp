// A TIFF file in memory, opened by libtiff.
#pragma once

#include <tiffio.h>

#include <memory>
#include <string>
#include <string_view>

namespace tenon::data {

class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  TIFF* get() const { return tiff_.get(); }
  // A tag of one number, its default, or else `fallback`.
  template <class Number>
  Number field(uint32_t tag, Number fallback = 0) const {
    TIFFGetFieldDefaulted(get(), tag, &fallback);
    return fallback;
  }
  // Throws a std::runtime_error with libtiff's cause.
  void check(bool succeeded) const;

 private:
  std::string_view bytes_;
  uint64_t place_ = 0;
  std::string error_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

}  // namespace tenon::data
