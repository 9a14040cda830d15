// What the module libtenon_decode.so offers. Only jobs that need its libraries pay to load them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace tenon::data {

struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;  // 1 or 3
  int orientation = 1;   // as in EXIF; the pixels are as stored
  std::unique_ptr<uint8_t[]> pixels{};
};

struct ZipMember {
  std::string_view bytes;  // within the file itself, if it is not compressed
  std::unique_ptr<char[]> unpacked;
};

// Both throw a std::runtime_error that gives the cause.
struct Decoders {
  // PNG or JPEG, by its content.
  Picture (*picture)(std::string_view file, bool with_pixels);
  // `place` gives where to put the member of that name, or null to pass over it.
  void (*unzip)(std::string_view file, const std::function<ZipMember*(const std::string&)>& place);
};

}  // namespace tenon::data

extern "C" __attribute__((visibility("default"))) const tenon::data::Decoders* tenon_decoders();
