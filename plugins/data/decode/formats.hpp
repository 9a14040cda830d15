#pragma once

#include "decode/decode.hpp"

namespace tenon::data {

enum class Alpha : uint8_t { kNone, kStraight, kPremultiplied };

// A picture as a file has it. With alpha, each pixel has one more level than its channels.
struct Layered {
  Picture picture;
  Alpha alpha = Alpha::kNone;

  int64_t depth() const { return picture.channels + (alpha == Alpha::kNone ? 0 : 1); }
  // Refuses a file that is tiny for all the memory that its pixels would take.
  void require_likely(std::string_view file) const;
  // Makes room for the pixels or the reals.
  void allocate();
};

Layered decode_png(std::string_view file, bool with_pixels);
Layered decode_jpeg(std::string_view file, bool with_pixels);
Layered decode_bmp(std::string_view file, bool with_pixels);
Layered decode_webp(std::string_view file, bool with_pixels);
Layered decode_tiff(std::string_view file, bool with_pixels);
void unzip(std::string_view file, const std::function<ZipMember*(const std::string&)>& place);

constexpr int64_t kMaxPixels = int64_t{1} << 27;

// Refuses a size of zero, or over the limits.
Picture start_picture(int64_t height, int64_t width, int64_t channels);
// `exif` may start with "Exif\0\0". 1 if it has no valid orientation.
int exif_orientation(std::string_view exif);
// Lays it over the background, and so leaves the alpha out.
Picture flatten(Layered layered, std::optional<float> background);

}  // namespace tenon::data
