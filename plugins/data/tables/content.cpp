#include "tables/content.hpp"

#include <iconv.h>
#include <libdeflate.h>

#include <array>
#include <cstring>

#include "text/text_file.hpp"

namespace tenon::data {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMaxTableBytes = size_t{16} << 30;
// A packed file may grow to this much, or by this factor.
constexpr size_t kFreeBytes = size_t{256} << 20;
constexpr size_t kMaxGrowth = 200;
constexpr size_t kHeadBytes = 1 << 16;
constexpr std::string_view kGzipMagic = "\x1f\x8b";

void refuse_other_formats(const std::string& path, std::string_view bytes) {
  constexpr std::array<std::pair<std::string_view, const char*>, 9> kFormats{
      {{"PK\3\4", "a zip archive, as .xlsx and .ods are; save the sheet as CSV"},
       {"\xD0\xCF\x11\xE0", "an Excel workbook; save the sheet as CSV"},
       {"ARROW1", "an Arrow or Feather file; save the table as Parquet"},
       {"SQLite format 3", "an SQLite database; export the table as CSV"},
       {"\x89HDF", "an HDF5 file; save the table as Parquet"},
       {"\xFD\x37zXZ", "packed by xz; unpack it first"},
       {"BZh91AY", "packed by bzip2; unpack it first"},
       {"\x28\xB5\x2F\xFD", "packed by zstd; unpack it first"},
       {"PAR1\x15"sv, "a Parquet file that is cut short or gzipped"}}};
  for (const auto& [magic, what] : kFormats) {
    require(!bytes.starts_with(magic), path, ": this is ", what);
  }
}

bool ends_lines_with_return(std::string_view head) {
  const size_t at = head.find('\r');
  return at != std::string_view::npos && at + 1 < head.size() && head[at + 1] != '\n' &&
         head.substr(0, at).find('\n') == std::string_view::npos;
}

}  // namespace

Content::Content(const std::string& path, const TableRequest& request)
    : mapped_(std::make_unique<MappedFile>(path)), bytes_(mapped_->bytes()) {
  require(bytes_.size() <= kMaxTableBytes, path, " is over the limit of 16 GiB for a table");
  require(request.text_advice.empty() || bytes_.size() <= kMaxTableBytes / 4, path,
          " is over the limit of 4 GiB for texts");
  if (is_parquet()) return;
  if (bytes_.starts_with(kGzipMagic)) unpack(path);
  refuse_other_formats(path, bytes_);
  if (!request.dialect.encoding.empty()) recode(path, request.dialect.encoding);
  if (bytes_.starts_with(kByteOrderMark)) bytes_.remove_prefix(kByteOrderMark.size());
  if (ends_lines_with_return(bytes_.substr(0, kHeadBytes))) {
    auto copy = std::make_unique_for_overwrite<char[]>(bytes_.size());
    std::ranges::replace_copy(bytes_, copy.get(), '\r', '\n');
    own_ = std::move(copy);
    bytes_ = {own_.get(), bytes_.size()};
  }
  // Further down, only the cells that are read are checked.
  std::string_view rest = bytes_;
  for (int64_t line = 1; !rest.empty() && bytes_.size() - rest.size() < kHeadBytes; ++line) {
    require(is_utf8(take_line(rest)), path, ":", line, ": ", kNotUtf8);
  }
}

void Content::unpack(const std::string& path) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (inflater == nullptr) throw std::bad_alloc();
  const size_t limit = std::clamp(bytes_.size() * kMaxGrowth, kFreeBytes, kMaxTableBytes);
  // The last four bytes have the size, unless the file has several members or is huge.
  uint32_t stated = 0;
  if (bytes_.size() > sizeof(stated)) std::memcpy(&stated, bytes_.end() - 4, sizeof(stated));
  constexpr size_t kMostByDeflate = 1032;
  size_t room =
      std::min(std::clamp<size_t>(stated, bytes_.size(), bytes_.size() * kMostByDeflate), limit);
  size_t filled = 0;
  own_ = std::make_unique_for_overwrite<char[]>(room);
  for (std::string_view rest = bytes_; !rest.empty();) {
    size_t used = 0;
    size_t made = 0;
    const libdeflate_result result = libdeflate_gzip_decompress_ex(
        inflater.get(), rest.data(), rest.size(), own_.get() + filled, room - filled, &used, &made);
    if (result == LIBDEFLATE_SUCCESS) {
      rest.remove_prefix(used);
      filled += made;
      continue;
    }
    require(result == LIBDEFLATE_INSUFFICIENT_SPACE, path,
            ": the gzip file is damaged or cut short");
    require(room < limit, path, ": it unpacks to over 256 MiB and ", kMaxGrowth,
            " times its size, or to over 16 GiB, which is the limit; unpack it first");
    room = std::min(room * 4, limit);
    auto larger = std::make_unique_for_overwrite<char[]>(room);
    std::copy_n(own_.get(), filled, larger.get());
    own_ = std::move(larger);
  }
  bytes_ = {own_.get(), filled};
  mapped_.reset();
}

void Content::recode(const std::string& path, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  require(reinterpret_cast<intptr_t>(opened) != -1 && encoding.find('/') == std::string::npos,
          "there is no encoding ", excerpt(encoding),
          "; give one such as \"windows-1252\", \"latin1\", \"shift_jis\" or \"utf-16\"");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  size_t room = bytes_.size() * 4;
  auto recoded = std::make_unique_for_overwrite<char[]>(room);
  char* from = const_cast<char*>(bytes_.data());
  size_t left = bytes_.size();
  char* to = recoded.get();
  if (iconv(opened, &from, &left, &to, &room) == static_cast<size_t>(-1)) {
    fail(TENON_ERROR_INPUT, path, ":", std::count(recoded.get(), to, '\n') + 1,
         ": this is not text in the encoding ", excerpt(encoding));
  }
  own_ = std::move(recoded);
  bytes_ = {own_.get(), to};
  mapped_.reset();
}

void require_room_for_cells(const std::string& path, double cells, size_t bytes) {
  const size_t limit = std::clamp(bytes * kMaxGrowth * 4, kFreeBytes, kMaxTableBytes * 4);
  require(cells * sizeof(double) <= static_cast<double>(limit), path,
          ": it has over 2^25 cells and 100 for each of its bytes, or over 2^33, which is the "
          "limit; save the table as CSV, or name fewer 'columns'");
}

}  // namespace tenon::data
