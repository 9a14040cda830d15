#include <webp/decode.h>
#include <webp/demux.h>

#include <stdexcept>

#include "decode/formats.hpp"

namespace tenon::data {
namespace {

int webp_orientation(const WebPData& file) {
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&file),
                                                                    WebPDemuxDelete);
  WebPChunkIterator exif{};
  if (chunks == nullptr || WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) == 0) return 1;
  const std::string_view bytes(reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size);
  WebPDemuxReleaseChunkIterator(&exif);
  return exif_orientation(bytes);
}

}  // namespace

Layered decode_webp(std::string_view file, bool with_pixels) {
  const WebPData data{reinterpret_cast<const uint8_t*>(file.data()), file.size()};
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK) {
    throw std::runtime_error("its WebP header is damaged");
  }
  if (features.has_animation != 0) throw std::runtime_error("it is an animation");
  const bool has_alpha = features.has_alpha != 0;
  Layered layered{start_picture(features.height, features.width, 3),
                  has_alpha ? Alpha::kStraight : Alpha::kNone};
  layered.picture.orientation = webp_orientation(data);
  layered.require_likely(file);
  if (!with_pixels) return layered;

  layered.allocate();
  const auto row_bytes = static_cast<int>(features.width * layered.depth());
  const auto decode = has_alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (decode(data.bytes, data.size, layered.picture.pixels.get(),
             layered.picture.height * row_bytes, row_bytes) == nullptr) {
    throw std::runtime_error("it is truncated or damaged");
  }
  return layered;
}

}  // namespace tenon::data
