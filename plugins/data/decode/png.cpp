#include <png.h>

#include <cstring>
#include <stdexcept>
#include <vector>

#include "decode/formats.hpp"

namespace tenon::data {
namespace {

// libpng asks only that its error handler does not return.
[[noreturn]] void refuse(png_structp, const char* cause) { throw std::runtime_error(cause); }

void take_bytes(png_structp png, png_bytep into, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) refuse(png, "it is truncated");
  std::memcpy(into, rest.data(), count);
  rest.remove_prefix(count);
}

// `stored` has `levels` of 16 bits, with the high byte first.
void widen(const uint8_t* stored, int64_t levels, float* reals) {
  for (int64_t i = 0; i < levels; ++i) {
    reals[i] = static_cast<float>(stored[2 * i] << 8 | stored[2 * i + 1]) / 65535;
  }
}

}  // namespace

Layered decode_png(std::string_view file, bool with_pixels) {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse,
                                           [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
  const auto destroy = [&info](png_structp owned) {
    png_destroy_read_struct(&owned, &info, nullptr);
  };
  const std::unique_ptr<png_struct, decltype(destroy)> owner(png, destroy);
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, &file, take_bytes);
  // Texts and colour profiles may be compressed, and are of no use here.
  const auto* unused = reinterpret_cast<png_const_bytep>("zTXt\0iTXt\0tEXt\0iCCP");
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, unused, 4);
  png_read_info(png, info);

  const int kind = png_get_color_type(png, info);
  const bool has_alpha =
      (kind & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  Layered layered{start_picture(png_get_image_height(png, info), png_get_image_width(png, info),
                                (kind & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1),
                  has_alpha ? Alpha::kStraight : Alpha::kNone};
  Picture& picture = layered.picture;
  picture.is_deep = png_get_bit_depth(png, info) > 8;
  png_uint_32 exif_bytes = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(png, info, &exif_bytes, &exif) != 0) {
    picture.orientation = exif_orientation({reinterpret_cast<const char*>(exif), exif_bytes});
  }
  if (!with_pixels) return layered;

  png_set_expand(png);
  png_set_interlace_handling(png);
  png_read_update_info(png, info);
  const int64_t row_levels = picture.width * layered.depth();
  const size_t row_bytes = row_levels * (picture.is_deep ? 2 : 1);
  if (png_get_rowbytes(png, info) != row_bytes) refuse(png, "its kind of pixel is not known");
  auto stored = std::make_unique_for_overwrite<uint8_t[]>(picture.height * row_bytes);
  std::vector<png_bytep> rows(picture.height);
  for (size_t row = 0; row < rows.size(); ++row) rows[row] = &stored[row * row_bytes];
  png_read_image(png, rows.data());
  if (picture.is_deep) {
    layered.allocate();
    widen(stored.get(), picture.height * row_levels, picture.reals.get());
  } else {
    picture.pixels = std::move(stored);
  }
  return layered;
}

}  // namespace tenon::data
