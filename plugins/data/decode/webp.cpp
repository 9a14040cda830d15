#include <webp/decode.h>

#include <cstring>
#include <stdexcept>

#include "decode/formats.hpp"

namespace tenon::data {
namespace {

// After the file's header, each chunk is a name, a size, and that many bytes padded to a pair.
int webp_orientation(std::string_view file) {
  for (size_t place = 12; place + 8 <= file.size();) {
    uint32_t size = 0;
    std::memcpy(&size, &file[place + 4], sizeof(size));
    if (file.substr(place, 4) == "EXIF") return exif_orientation(file.substr(place + 8, size));
    place += size_t{8} + size + size % 2;
  }
  return 1;
}

}  // namespace

Layered decode_webp(std::string_view file, bool with_pixels) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(file.data());
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(bytes, file.size(), &features) != VP8_STATUS_OK) {
    throw std::runtime_error("its WebP header is damaged");
  }
  if (features.has_animation != 0) throw std::runtime_error("it is an animation");
  const bool has_alpha = features.has_alpha != 0;
  Layered layered{start_picture(features.height, features.width, 3),
                  has_alpha ? Alpha::kStraight : Alpha::kNone};
  layered.picture.orientation = webp_orientation(file);
  layered.require_likely(file);
  if (!with_pixels) return layered;

  layered.allocate();
  const auto row_bytes = static_cast<int>(features.width * layered.depth());
  const auto decode = has_alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (decode(bytes, file.size(), layered.picture.pixels.get(), layered.picture.height * row_bytes,
             row_bytes) == nullptr) {
    throw std::runtime_error("it is truncated or damaged");
  }
  return layered;
}

}  // namespace tenon::data
