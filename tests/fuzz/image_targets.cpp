// Tenon parses bitmaps itself, puts a TIFF file's blocks together, and walks a WebP file's chunks.
#include "fuzz/targets.hpp"

namespace tenon::fuzz {
namespace {

constexpr uint32_t kSide = 4;

std::string bitmap(uint32_t bits, uint32_t compression, const std::string& colours,
                   const std::string& rows) {
  const auto start = static_cast<uint32_t>(54 + colours.size());
  return "BM" + packed<uint32_t>({0, 0, start, 40, kSide, kSide, 1 | bits << 16, compression}) +
         std::string(20, '\0') + colours + rows;
}

Seeds bitmap_seeds() {
  using namespace std::string_literals;
  const std::string palette = packed<uint32_t>({0x102030, 0xFFFFFF});
  return {bitmap(24, 0, "", std::string(48, '\x40')),
          bitmap(1, 0, palette, std::string(16, '\x50')),
          bitmap(16, 3, packed<uint32_t>({0xF800, 0x7E0, 0x1F}), std::string(32, '\x61')),
          bitmap(32, 6, packed<uint32_t>({0xFF, 0xFF00, 0xFF0000, 0xFF000000}), std::string(64, 9)),
          bitmap(8, 1, palette, "\4\1\0\0\0\3\1\0\1\0\0\0\0\2\1\1\2\1\0\1"s),
          bitmap(4, 2, palette, "\4\x10\0\0\0\3\x10\x10\0\1"s)};
}

// Without compression, in one strip or tile.
std::string tiff(uint32_t bits, uint32_t bands, bool is_tiled) {
  constexpr uint32_t kTile = 16;
  const uint32_t side = is_tiled ? kTile : kSide;
  const uint32_t bytes = side * side * bands * bits / 8;
  std::map<uint32_t, uint32_t> tags{
      {256, kSide}, {257, kSide}, {258, bits}, {262, bands < 3 ? 1 : 2}, {274, 6}, {277, bands}};
  tags.insert({{is_tiled ? 324 : 273, 256}, {is_tiled ? 325 : 279, bytes}});
  if (is_tiled) tags.insert({{322, kTile}, {323, kTile}});
  if (bands % 2 == 0) tags[338] = 2;
  if (bits == 32) tags[339] = 3;
  std::string file = "II" + packed<uint16_t>({42, 8, 0, static_cast<uint16_t>(tags.size())});
  for (const auto& [tag, value] : tags) file += packed<uint32_t>({tag | 3 << 16, 1, value});
  file.resize(256);
  return file + std::string(bytes, '\x3E');
}

Seeds tiff_seeds() {
  return {tiff(8, 3, false), tiff(16, 2, false), tiff(32, 1, false), tiff(8, 4, true),
          tiff(4, 1, false)};
}

// A lossless image of 2 x 3 pixels, with an orientation.
Seeds webp_seeds() {
  return {packed<uint16_t>({0x4952, 0x4646, 0x52,   0x0,   0x4557, 0x5042, 0x5056, 0x5838, 0xa,
                            0x0,    0x18,   0x0,    0x1,   0x200,  0x0,    0x5056, 0x4c38, 0x11,
                            0x0,    0x12f,  0x80,   0x710, 0x8450, 0xf426, 0x64a0, 0x8881, 0x7fe8,
                            0x0,    0x5845, 0x4649, 0x1a,  0x0,    0x4d4d, 0x2a00, 0x0,    0x800,
                            0x100,  0x1201, 0x300,  0x0,   0x100,  0x600,  0x0,    0x0,    0x0})};
}

void read_image(const std::string& input, const fs::path& folder) {
  write(folder / "cat/1.png", input);
  load("images", folder, {{"size", "3"}});
}

}  // namespace

std::vector<Target> image_targets() {
  return {{"bmp", bitmap_seeds, read_image},
          {"tiff", tiff_seeds, read_image},
          {"webp", webp_seeds, read_image}};
}

}  // namespace tenon::fuzz
