// Windows bitmaps: a file header of 14 bytes, an information header that starts with its own size,
// perhaps masks or a palette, and then the rows, usually from the bottom up. All is little-endian.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <utility>
#include <vector>

#include "decode/formats.hpp"

namespace tenon::data {
namespace {

enum BmpCompression : uint32_t { kPlain, kRuns8, kRuns4, kMasks, kMasksWithAlpha = 6 };

constexpr size_t kInfoStart = 14;
constexpr size_t kOs2InfoBytes = 12;
constexpr size_t kWindowsInfoBytes = 40;

void expect_bmp(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error(fault);
}

template <class Number>
Number field_at(std::string_view file, size_t place) {
  expect_bmp(place + sizeof(Number) <= file.size(), "it is truncated");
  Number number{};
  std::memcpy(&number, &file[place], sizeof(Number));
  return number;
}

struct Bitmap {
  explicit Bitmap(std::string_view file);

  bool has_runs() const { return compression == kRuns8 || compression == kRuns4; }
  int64_t row_bytes() const { return (width * bits + 31) / 32 * 4; }

  int64_t width = 0;
  int64_t height = 0;
  bool is_top_down = false;
  int bits = 0;
  uint32_t compression = kPlain;
  std::array<uint32_t, 4> masks{};              // red, green, blue and alpha, above 8 bits
  std::vector<std::array<uint8_t, 3>> palette;  // up to 8 bits
  std::string_view rows;

 private:
  void read_masks(std::string_view file, size_t info_bytes);
  void read_palette(std::string_view file, size_t info_bytes, size_t end);
};

Bitmap::Bitmap(std::string_view file) {
  const size_t start = field_at<uint32_t>(file, 10);
  const size_t info_bytes = field_at<uint32_t>(file, kInfoStart);
  if (info_bytes == kOs2InfoBytes) {
    width = field_at<uint16_t>(file, 18);
    height = field_at<uint16_t>(file, 20);
    bits = field_at<uint16_t>(file, 24);
  } else {
    expect_bmp(info_bytes >= kWindowsInfoBytes, "its BMP header is of no known kind");
    width = field_at<int32_t>(file, 18);
    is_top_down = field_at<int32_t>(file, 22) < 0;
    height = std::abs(int64_t{field_at<int32_t>(file, 22)});
    bits = field_at<uint16_t>(file, 28);
    compression = field_at<uint32_t>(file, 30);
  }
  const bool has_masks = compression == kMasks || compression == kMasksWithAlpha;
  expect_bmp(compression == kPlain
                 ? bits == 24 || (bits <= 32 && std::has_single_bit(static_cast<unsigned>(bits)))
             : has_masks ? bits == 16 || bits == 32
                         : has_runs() && bits == (compression == kRuns8 ? 8 : 4),
             "its kind of pixel or of compression is not known");
  expect_bmp(start >= kInfoStart + info_bytes && start <= file.size(), "it is truncated");
  rows = file.substr(start);
  if (bits <= 8) {
    read_palette(file, info_bytes, start);
  } else if (has_masks) {
    read_masks(file, info_bytes);
  } else {
    masks = bits == 16 ? std::array{0x7C00U, 0x3E0U, 0x1FU, 0U}
                       : std::array{0xFF0000U, 0xFF00U, 0xFFU, 0U};
  }
}

void Bitmap::read_masks(std::string_view file, size_t info_bytes) {
  const bool has_alpha = compression == kMasksWithAlpha || info_bytes >= kWindowsInfoBytes + 16;
  for (size_t i = 0; i < (has_alpha ? 4 : 3); ++i) {
    masks.at(i) = field_at<uint32_t>(file, kInfoStart + kWindowsInfoBytes + 4 * i);
  }
}

void Bitmap::read_palette(std::string_view file, size_t info_bytes, size_t end) {
  const size_t entry_bytes = info_bytes == kOs2InfoBytes ? 3 : 4;
  for (size_t at = kInfoStart + info_bytes;
       at + entry_bytes <= end && palette.size() < size_t{1} << bits; at += entry_bytes) {
    const auto [blue, green, red] = field_at<std::array<uint8_t, 3>>(file, at);
    palette.push_back({red, green, blue});
  }
  expect_bmp(!palette.empty(), "it has no palette");
}

// Of values with up to 8 bits, which fill each byte from its high end.
uint8_t packed_value(std::string_view bytes, int64_t position, int bits) {
  const int64_t bit = position * bits;
  return static_cast<uint8_t>(bytes[bit / 8]) >> (8 - bits - bit % 8) & ((1 << bits) - 1);
}

// A byte for each pixel, in the stored order of rows. What the runs skip has the first colour.
std::vector<uint8_t> expand_runs(const Bitmap& bitmap) {
  enum Escape { kEndOfRow, kEndOfImage, kMove };
  std::vector<uint8_t> indices(bitmap.height * bitmap.width);
  std::string_view rest = bitmap.rows;
  const auto take = [&](size_t bytes) {
    expect_bmp(bytes <= rest.size(), "it is truncated");
    return std::exchange(rest, rest.substr(bytes)).substr(0, bytes);
  };
  const auto take_count = [&] { return static_cast<uint8_t>(take(1)[0]); };
  for (int64_t x = 0, y = 0; y < bitmap.height;) {
    // Some programs encode a row's padding too.
    const auto put = [&](uint8_t index) {
      if (x++ < bitmap.width) indices[y * bitmap.width + x - 1] = index;
    };
    if (const int repeats = take_count(); repeats > 0) {
      const std::string_view values = take(1);
      for (int i = 0; i < repeats; ++i)
        put(packed_value(values, i % (8 / bitmap.bits), bitmap.bits));
    } else if (const int count = take_count(); count == kEndOfImage) {
      break;
    } else if (count == kEndOfRow) {
      x = 0;
      ++y;
    } else if (count == kMove) {
      x += take_count();
      y += take_count();
    } else {
      const std::string_view values = take(static_cast<size_t>(count * bitmap.bits + 15) / 16 * 2);
      for (int i = 0; i < count; ++i) put(packed_value(values, i, bitmap.bits));
    }
    expect_bmp(x <= bitmap.width + 32, "a run goes past the end of its row");
  }
  return indices;
}

void read_indexed_row(const Bitmap& bitmap, std::string_view row, int bits, int64_t channels,
                      uint8_t* to) {
  for (int64_t x = 0; x < bitmap.width; ++x) {
    const size_t index = packed_value(row, x, bits);
    expect_bmp(index < bitmap.palette.size(), "a pixel's colour is not in its palette");
    to = std::copy_n(bitmap.palette[index].begin(), channels, to);
  }
}

void read_masked_row(const Bitmap& bitmap, std::string_view row, int64_t depth, uint8_t* to) {
  const int64_t bytes = bitmap.bits / 8;
  for (int64_t level = 0; level < depth; ++level) {
    const uint32_t mask = bitmap.masks.at(level);
    const int shift = std::countr_zero(mask) % 32;
    const uint64_t top = std::max(1U, mask >> shift);
    if (top == 255 && shift % 8 == 0 && shift < bitmap.bits) {
      for (int64_t x = 0; x < bitmap.width; ++x) to[x * depth + level] = row[x * bytes + shift / 8];
      continue;
    }
    for (int64_t x = 0; x < bitmap.width; ++x) {
      uint32_t pixel = 0;
      std::memcpy(&pixel, &row[x * bytes], bytes);
      to[x * depth + level] = (((pixel & mask) >> shift) * uint64_t{255} + top / 2) / top;
    }
  }
}

// Programs that know nothing of alpha leave it zero, and viewers then ignore it.
void ignore_unused_alpha(const Picture& picture) {
  const int64_t end = picture.height * picture.width * 4;
  for (int64_t i = 3; i < end; i += 4) {
    if (picture.pixels[i] != 0) return;
  }
  for (int64_t i = 3; i < end; i += 4) picture.pixels[i] = 255;
}

}  // namespace

Layered decode_bmp(std::string_view file, bool with_pixels) {
  const Bitmap bitmap(file);
  const bool is_grey = bitmap.bits <= 8 && std::ranges::all_of(bitmap.palette, [](const auto& rgb) {
                         return rgb[0] == rgb[1] && rgb[1] == rgb[2];
                       });
  Layered layered{start_picture(bitmap.height, bitmap.width, is_grey ? 1 : 3),
                  bitmap.masks[3] != 0 ? Alpha::kStraight : Alpha::kNone};
  // The last row may lack its padding.
  const int64_t needed =
      (bitmap.height - 1) * bitmap.row_bytes() + (bitmap.width * bitmap.bits + 7) / 8;
  expect_bmp(bitmap.has_runs() || needed <= std::ssize(bitmap.rows), "it is truncated");
  layered.require_likely(file);
  if (!with_pixels) return layered;

  const std::vector<uint8_t> indices =
      bitmap.has_runs() ? expand_runs(bitmap) : std::vector<uint8_t>();
  const std::string_view rows =
      indices.empty()
          ? bitmap.rows
          : std::string_view(reinterpret_cast<const char*>(indices.data()), indices.size());
  layered.allocate();
  const int64_t depth = layered.depth();
  for (int64_t y = 0; y < bitmap.height; ++y) {
    const std::string_view row =
        rows.substr(y * (indices.empty() ? bitmap.row_bytes() : bitmap.width));
    const int64_t upright = bitmap.is_top_down ? y : bitmap.height - 1 - y;
    uint8_t* to = &layered.picture.pixels[upright * bitmap.width * depth];
    if (bitmap.bits > 8) {
      read_masked_row(bitmap, row, depth, to);
    } else {
      read_indexed_row(bitmap, row, indices.empty() ? bitmap.bits : 8, depth, to);
    }
  }
  if (layered.alpha != Alpha::kNone) ignore_unused_alpha(layered.picture);
  return layered;
}

}  // namespace tenon::data
