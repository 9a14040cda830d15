#include <fmt/format.h>
#include <libexif/exif-data.h>

#include "decode/formats.hpp"

namespace tenon::data {
namespace {

constexpr int64_t kMaxSide = 65535;

Layered decode_by_content(std::string_view file, bool with_pixels) {
  const auto has = [&](size_t place, std::string_view mark) {
    return place <= file.size() && file.substr(place).starts_with(mark);
  };
  if (has(0, "\x89PNG")) return decode_png(file, with_pixels);
  if (has(0, "\xFF\xD8")) return decode_jpeg(file, with_pixels);
  if (has(0, "BM")) return decode_bmp(file, with_pixels);
  if (has(0, "RIFF") && has(8, "WEBP")) return decode_webp(file, with_pixels);
  if (has(0, "II") || has(0, "MM")) return decode_tiff(file, with_pixels);
  const char* known = has(0, "GIF8") ? "GIF, " : has(4, "ftyp") ? "HEIC or AVIF, " : "";
  throw std::runtime_error(fmt::format("its content is {}not PNG, JPEG, BMP, WebP or TIFF", known));
}

Picture decode_picture(std::string_view file, const Decoding& decoding) {
  return flatten(decode_by_content(file, decoding.with_pixels), decoding.background);
}

}  // namespace

void Layered::require_likely(std::string_view file) const {
  constexpr int64_t kAlwaysAllowed = int64_t{192} << 20;
  constexpr int64_t kMostRatio = 16384;
  const int64_t bytes = picture.height * picture.width * 4 * (picture.is_deep ? depth() : 1);
  if (bytes <= std::max(kAlwaysAllowed, kMostRatio * std::ssize(file))) return;
  throw std::runtime_error(
      fmt::format("its {} x {} pixels are over the limit for a file of {} bytes", picture.width,
                  picture.height, file.size()));
}

void Layered::allocate() {
  const int64_t levels = picture.height * picture.width * depth();
  if (picture.is_deep) {
    picture.reals = std::make_unique_for_overwrite<float[]>(levels);
  } else {
    picture.pixels = std::make_unique_for_overwrite<uint8_t[]>(levels);
  }
}

Picture start_picture(int64_t height, int64_t width, int64_t channels) {
  if (height < 1 || width < 1) throw std::runtime_error("it has no pixels");
  if (height > kMaxSide || width > kMaxSide || height * width > kMaxPixels) {
    throw std::runtime_error(fmt::format(
        "its {} x {} pixels are over the limit of 2^27, or 65,535 on a side", width, height));
  }
  return {height, width, channels};
}

int exif_orientation(std::string_view exif) {
  const std::string mark("Exif\0\0", 6);
  if (!exif.starts_with(mark)) return exif_orientation(mark + std::string(exif));
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()), exif.size()),
      exif_data_unref);
  if (data == nullptr) return 1;
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

}  // namespace tenon::data

const tenon::data::Decoders* tenon_decoders() {
  static constexpr tenon::data::Decoders kDecoders{tenon::data::decode_picture, tenon::data::unzip};
  return &kDecoders;
}
