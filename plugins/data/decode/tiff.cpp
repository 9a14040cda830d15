// Grey and RGB levels are read as they are stored. libtiff turns other kinds of pixel into bytes.
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "decode/formats.hpp"
#include "decode/tiff_file.hpp"

namespace tenon::data {
namespace {

// Further pages may be thumbnails, or the levels of a pyramid.
void require_one_page(const TiffFile& tiff, const Picture& first) {
  if (TIFFLastDirectory(tiff.get()) != 0) return;
  if (TIFFReadDirectory(tiff.get()) != 0 &&
      tiff.field<uint32_t>(TIFFTAG_IMAGEWIDTH) >= first.width &&
      (tiff.field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0) {
    throw std::runtime_error("it has several pages; save each as a file, or the stack as an array");
  }
  tiff.check(TIFFSetDirectory(tiff.get(), 0) != 0);
}

// A tile or a strip, in pixels.
struct Block {
  int64_t height;
  int64_t width;
};

Block block_of(const TiffFile& tiff, const Picture& picture) {
  if (TIFFIsTiled(tiff.get()) == 0) {
    return {std::clamp<int64_t>(tiff.field<uint32_t>(TIFFTAG_ROWSPERSTRIP), 1, picture.height),
            picture.width};
  }
  const Picture tile = start_picture(tiff.field<uint32_t>(TIFFTAG_TILELENGTH),
                                     tiff.field<uint32_t>(TIFFTAG_TILEWIDTH), 1);
  // A tile is unpacked whole, however little of it lies in the image.
  constexpr int64_t kMostPadding = 1 << 22;
  const auto padded = [](int64_t side, int64_t step) { return (side + step - 1) / step * step; };
  if (padded(picture.height, tile.height) * padded(picture.width, tile.width) >
      4 * picture.height * picture.width + kMostPadding) {
    throw std::runtime_error("its tiles are far larger than the image");
  }
  return {tile.height, tile.width};
}

// Calls `put` with each level's position in the picture, and its stored value.
template <class Stored, class Put>
void read_blocks(const TiffFile& tiff, const Layered& layered, const Put& put) {
  const Picture& picture = layered.picture;
  const Block block = block_of(tiff, picture);
  const int64_t depth = layered.depth();
  const bool has_planes = tiff.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const int64_t stride = has_planes ? 1 : tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const auto values = std::make_unique_for_overwrite<Stored[]>(block.height * block.width * stride);
  const auto read_block = [&](int64_t top, int64_t left, uint16_t plane) {
    const int64_t rows = std::min(block.height, picture.height - top);
    const int64_t columns = std::min(block.width, picture.width - left);
    TIFF* file = tiff.get();
    const tmsize_t bytes = rows * block.width * stride * tmsize_t{sizeof(Stored)};
    tiff.check(bytes == (TIFFIsTiled(file) != 0
                             ? TIFFReadEncodedTile(file, TIFFComputeTile(file, left, top, 0, plane),
                                                   values.get(), bytes)
                             : TIFFReadEncodedStrip(file, TIFFComputeStrip(file, top, plane),
                                                    values.get(), bytes)));
    for (int64_t y = 0; y < rows; ++y) {
      for (int64_t level = 0; level < (has_planes ? 1 : depth); ++level) {
        const Stored* from = &values[y * block.width * stride + level];
        const int64_t start = ((top + y) * picture.width + left) * depth + plane + level;
        for (int64_t x = 0; x < columns; ++x) put(start + x * depth, from[x * stride]);
      }
    }
  };
  for (int64_t plane = 0; plane < (has_planes ? depth : 1); ++plane) {
    for (int64_t top = 0; top < picture.height; top += block.height) {
      for (int64_t left = 0; left < picture.width; left += block.width)
        read_block(top, left, plane);
    }
  }
}

void read_levels(const TiffFile& tiff, Layered& layered, int bits, int format) {
  layered.allocate();
  uint8_t* pixels = layered.picture.pixels.get();
  float* reals = layered.picture.reals.get();
  if (bits == 8) {
    read_blocks<uint8_t>(tiff, layered, [=](int64_t at, uint8_t level) { pixels[at] = level; });
  } else if (bits == 16) {
    // A signed level moves up by 32,768.
    const uint16_t sign = format == SAMPLEFORMAT_INT ? 0x8000 : 0;
    read_blocks<uint16_t>(tiff, layered, [=](int64_t at, uint16_t level) {
      reals[at] = static_cast<float>(level ^ sign) / 65535;
    });
  } else {
    read_blocks<float>(tiff, layered, [=](int64_t at, float level) {
      if (!(std::abs(level) < 1e30F))
        throw std::runtime_error("a level is NaN, infinite or too large");
      reals[at] = level;
    });
  }
  if (tiff.field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) != PHOTOMETRIC_MINISWHITE)
    return;
  const int64_t depth = layered.depth();
  for (int64_t at = 0; at < layered.picture.levels() * depth; at += depth) {
    if (bits == 8) {
      pixels[at] = 255 - pixels[at];
    } else {
      reals[at] = 1 - reals[at];
    }
  }
}

void read_converted(const TiffFile& tiff, Layered& layered) {
  const Picture& picture = layered.picture;
  block_of(tiff, picture);
  const int64_t count = picture.height * picture.width;
  const auto packed = std::make_unique_for_overwrite<uint32_t[]>(count);
  // In the file's own orientation, the rows stay as they are stored.
  tiff.check(TIFFReadRGBAImageOriented(tiff.get(), picture.width, picture.height, packed.get(),
                                       picture.orientation, 1) != 0);
  layered.allocate();
  uint8_t* next = picture.pixels.get();
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t channel = 0; channel < picture.channels; ++channel)
      *next++ = packed[i] >> 8 * channel;
  }
}

Alpha alpha_of(const TiffFile& tiff) {
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  if (count == 0 || kinds[0] == EXTRASAMPLE_UNSPECIFIED) return Alpha::kNone;
  return kinds[0] == EXTRASAMPLE_ASSOCALPHA ? Alpha::kPremultiplied : Alpha::kStraight;
}

}  // namespace

Layered decode_tiff(std::string_view file, bool with_pixels) {
  const TiffFile tiff(file);
  const int colours = tiff.field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const bool is_grey = colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_MINISWHITE;
  Layered layered{start_picture(tiff.field<uint32_t>(TIFFTAG_IMAGELENGTH),
                                tiff.field<uint32_t>(TIFFTAG_IMAGEWIDTH), is_grey ? 1 : 3)};
  Picture& picture = layered.picture;
  require_one_page(tiff, picture);
  picture.orientation = std::clamp<int>(tiff.field<uint16_t>(TIFFTAG_ORIENTATION), 1, 8);

  const int bits = tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const int format = tiff.field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const int bands = tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const bool has_levels = (is_grey || colours == PHOTOMETRIC_RGB) && bits >= 8;
  const bool is_known =
      format == SAMPLEFORMAT_IEEEFP ? has_levels && bits == 32
      : format == SAMPLEFORMAT_INT
          ? has_levels && bits == 16
          : format == SAMPLEFORMAT_UINT && (bits <= 8 || (has_levels && bits == 16));
  if (!is_known) {
    throw std::runtime_error(fmt::format(
        "its kind of pixel, with {} bits, is not known; save it with 8 or 16, or as float32",
        bits));
  }
  if (has_levels && bands > picture.channels) layered.alpha = alpha_of(tiff);
  if (has_levels ? bands != layered.depth() : bands > 4) {
    throw std::runtime_error(fmt::format(
        "its {} bands are not grey or colour, with or without alpha; save such images as an array",
        bands));
  }
  picture.is_deep = bits > 8;
  layered.require_likely(file);
  if (with_pixels)
    has_levels ? read_levels(tiff, layered, bits, format) : read_converted(tiff, layered);
  return layered;
}

}  // namespace tenon::data
