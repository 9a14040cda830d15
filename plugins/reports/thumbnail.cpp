// Thumbnails are BMP files: every browser shows them, and they need no image library.
#include "thumbnail.hpp"

#include <sodium.h>

#include <algorithm>

namespace tenon::reports {
namespace {

constexpr int64_t kLongestSide = 48;
constexpr int64_t kHeaderBytes = 54;

// Of a square of `side` pixels, cut off at the image's edges.
uint8_t mean(const Image& image, int64_t top, int64_t left, int64_t side, int64_t channel) {
  int64_t sum = 0;
  const int64_t bottom = std::min(top + side, image.height);
  const int64_t right = std::min(left + side, image.width);
  for (int64_t y = top; y < bottom; ++y) {
    for (int64_t x = left; x < right; ++x) {
      sum += image.pixels[(y * image.width + x) * image.channels + channel % image.channels];
    }
  }
  return static_cast<uint8_t>(sum / ((bottom - top) * (right - left)));
}

std::vector<uint8_t> bitmap(const Image& image) {
  const int64_t factor = (std::max(image.height, image.width) + kLongestSide - 1) / kLongestSide;
  const int64_t height = (image.height + factor - 1) / factor;
  const int64_t width = (image.width + factor - 1) / factor;
  const int64_t stride = (3 * width + 3) / 4 * 4;
  const int64_t size = kHeaderBytes + height * stride;
  constexpr int64_t kInfoBytes = 40;
  constexpr int64_t kOnePlaneOf24Bits = 1 | (24 << 16);

  std::vector<uint8_t> file{'B', 'M'};
  for (const int64_t word :
       {size, int64_t{0}, kHeaderBytes, kInfoBytes, width, height, kOnePlaneOf24Bits}) {
    for (const int shift : {0, 8, 16, 24}) file.push_back(static_cast<uint8_t>(word >> shift));
  }
  file.resize(size);
  // Rows run upwards, and a pixel is blue, green, red.
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t i = 0; i < 3 * width; ++i) {
      file[size - (y + 1) * stride + i] =
          mean(image, y * factor, i / 3 * factor, factor, 2 - i % 3);
    }
  }
  return file;
}

}  // namespace

std::string thumbnail_uri(const Image& image) {
  const std::vector<uint8_t> file = bitmap(image);
  std::vector<char> encoded(sodium_base64_encoded_len(file.size(), sodium_base64_VARIANT_ORIGINAL));
  return std::string("data:image/bmp;base64,") + sodium_bin2base64(encoded.data(), encoded.size(),
                                                                   file.data(), file.size(),
                                                                   sodium_base64_VARIANT_ORIGINAL);
}

}  // namespace tenon::reports
