// What the module libtenon_decode.so offers. Only jobs that need its libraries pay to load them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tenon::data {

struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;  // 1 or 3
  int orientation = 1;   // as in EXIF; the pixels are as stored
  std::unique_ptr<uint8_t[]> pixels{};
  // With over 8 bits for a level, it has these in place of `pixels`: 0 is black, and 1 white.
  bool is_deep = false;
  std::unique_ptr<float[]> reals{};
  // Only its opacity varied, and its one colour is the background's.
  bool has_vanished = false;

  int64_t levels() const { return height * width * channels; }
};

struct Decoding {
  bool with_pixels = true;
  // The grey, from 0 to 1, that shows through a transparent image. Without it, opacity is ignored.
  std::optional<float> background{};
};

struct ZipMember {
  std::string_view bytes;  // within the file itself, if it is not compressed
  std::unique_ptr<char[]> unpacked;
};

// Both throw a std::runtime_error that gives the cause.
struct Decoders {
  // PNG, JPEG, BMP, WebP or TIFF, by its content.
  Picture (*picture)(std::string_view file, const Decoding& decoding);
  // `place` gives where to put the member of that name, or null to pass over it.
  void (*unzip)(std::string_view file, const std::function<ZipMember*(const std::string&)>& place);
};

}  // namespace tenon::data

extern "C" __attribute__((visibility("default"))) const tenon::data::Decoders* tenon_decoders();
