#include <array>
#include <cstdio>
#include <stdexcept>
#include <vector>

// It needs <cstdio> first, and jerror.h needs it.
#include <jpeglib.h>
//
#include <jerror.h>

#include "decode/formats.hpp"

namespace tenon::data {
namespace {

// Each scan of a progressive file passes over the whole image, however short the scan is.
constexpr int kMaxScans = 500;
constexpr int kExifMarker = JPEG_APP0 + 1;

[[noreturn]] void refuse(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> cause{};
  jpeg->err->format_message(jpeg, cause.data());
  throw std::runtime_error(cause.data());
}

// libjpeg makes up what is lost, with only a warning. Cameras cause these few, which lose nothing.
void judge_message(j_common_ptr jpeg, int level) {
  const int code = jpeg->err->msg_code;
  const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                        code == JWRN_NOT_SEQUENTIAL || code == JWRN_ADOBE_XFORM;
  if (level < 0 && !harmless) refuse(jpeg);
}

void limit_scans(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number <= kMaxScans) return;
  throw std::runtime_error("it is over the limit of 500 progressive scans");
}

void read_pixels(jpeg_decompress_struct& jpeg, Picture& picture) {
  jpeg_start_decompress(&jpeg);
  const int64_t row_bytes = picture.width * picture.channels;
  picture.pixels = std::make_unique_for_overwrite<uint8_t[]>(picture.height * row_bytes);
  std::vector<uint8_t> inks(jpeg.out_color_space == JCS_CMYK ? picture.width * 4 : 0);
  while (jpeg.output_scanline < jpeg.output_height) {
    uint8_t* pixel = &picture.pixels[jpeg.output_scanline * row_bytes];
    uint8_t* row = inks.empty() ? pixel : inks.data();
    jpeg_read_scanlines(&jpeg, &row, 1);
    // Files store the inks inverted, as Adobe's programs do.
    for (size_t at = 0; at < inks.size(); at += 4) {
      for (size_t ink = 0; ink < 3; ++ink) *pixel++ = (inks[at + ink] * inks[at + 3] + 127) / 255;
    }
  }
}

}  // namespace

Layered decode_jpeg(std::string_view file, bool with_pixels) {
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  jpeg_decompress_struct jpeg{};
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = refuse;
  errors.emit_message = judge_message;
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(
      &jpeg, jpeg_destroy_decompress);
  jpeg_create_decompress(&jpeg);
  progress.progress_monitor = limit_scans;
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_save_markers(&jpeg, kExifMarker, 0xFFFF);
  jpeg_read_header(&jpeg, TRUE);

  const J_COLOR_SPACE space = jpeg.out_color_space;
  if (space != JCS_GRAYSCALE && space != JCS_RGB && space != JCS_CMYK) {
    throw std::runtime_error("its colour space is not known");
  }
  Picture picture =
      start_picture(jpeg.image_height, jpeg.image_width, space == JCS_GRAYSCALE ? 1 : 3);
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view bytes(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (!bytes.starts_with("Exif")) continue;
    picture.orientation = exif_orientation(bytes);
    break;
  }
  if (with_pixels) read_pixels(jpeg, picture);
  return {std::move(picture)};
}

}  // namespace tenon::data
