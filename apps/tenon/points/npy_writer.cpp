#include "points/npy_writer.hpp"

#include <fmt/ranges.h>

#include <filesystem>

#include "console.hpp"

namespace tenon::app {
namespace {

namespace fs = std::filesystem;

// Version 1, with the data at byte 128.
std::string make_header(const std::string& type, const Shape& shape) {
  const std::string fields = fmt::format(
      "{{'descr': '{}', 'fortran_order': False, 'shape': ({},), }}", type, fmt::join(shape, ", "));
  return fmt::format("{}\1{}{}{}{:<117}\n", kNpyMagic, '\0', char{118}, '\0', fields);
}

void require_room(const std::string& path, const std::string& type, const Shape& shape) {
  const uint64_t bytes = static_cast<uint64_t>(element_count(shape)) * (type.back() - '0');
  const uint64_t room = fs::space(fs::absolute(path).parent_path()).available;
  if (bytes <= room) return;
  fail(TENON_ERROR_FAILED, "no room for ", path, ": the array ", shape, " needs ",
       format_bytes(bytes), ", and the disk has ", format_bytes(room),
       " free. Give --out on another disk");
}

}  // namespace

NpyWriter::NpyWriter(std::string path, const std::string& type, const Shape& shape)
    : file_(std::move(path)), header_(make_header(type, shape)) {
  require_room(file_.path(), type, shape);
}

void NpyWriter::publish(bool replace) {
  // Last, so that what a killed process leaves cannot be taken for an array.
  file_.write_at(0, header_);
  file_.publish(replace);
}

}  // namespace tenon::app
