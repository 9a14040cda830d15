#include "decode/tiff_file.hpp"

#include <array>
#include <cstdio>
#include <stdexcept>

#include "decode/formats.hpp"

namespace tenon::data {
namespace {

int keep_tiff_error(TIFF*, void* kept, const char*, const char* format, va_list arguments) {
  std::array<char, 256> cause{};
  // NOLINTNEXTLINE(clang-diagnostic-format-nonliteral)
  if (std::vsnprintf(cause.data(), cause.size(), format, arguments) > 0) {
    *static_cast<std::string*>(kept) = cause.data();
  }
  return 1;
}

}  // namespace

TiffFile::TiffFile(std::string_view bytes) : bytes_(bytes) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (options == nullptr) throw std::bad_alloc();
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxPixels * 8);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_tiff_error, &error_);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  const auto read = [](thandle_t handle, void* into, tmsize_t count) -> tmsize_t {
    auto& file = *static_cast<TiffFile*>(handle);
    if (file.place_ >= file.bytes_.size()) return 0;
    const size_t copied = file.bytes_.copy(static_cast<char*>(into), count, file.place_);
    file.place_ += copied;
    return static_cast<tmsize_t>(copied);
  };
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto seek = [](thandle_t handle, toff_t offset, int origin) -> toff_t {
    auto& file = *static_cast<TiffFile*>(handle);
    const uint64_t start = origin == SEEK_END ? file.bytes_.size() : 0;
    return file.place_ = (origin == SEEK_CUR ? file.place_ : start) + offset;
  };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t handle) -> toff_t {
    return static_cast<TiffFile*>(handle)->bytes_.size();
  };
  tiff_.reset(TIFFClientOpenExt("TIFF", "rm", this, read, write, seek, close, size, nullptr,
                                nullptr, options.get()));
  check(tiff_ != nullptr);
}

void TiffFile::check(bool succeeded) const {
  if (!succeeded) throw std::runtime_error(error_.empty() ? "it is truncated or damaged" : error_);
}

}  // namespace tenon::data
