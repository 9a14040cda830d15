// A .npy file that appears under its name only once it is whole.
#pragma once

#include <span>

#include "pending_file.hpp"

namespace tenon::app {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

class NpyWriter {
 public:
  // `type` is NumPy's, such as "<f4". It fails at once if the disk has no room for the array.
  NpyWriter(std::string path, const std::string& type, const Shape& shape);

  const std::string& path() const { return file_.path(); }
  // From element `first`.
  template <class T>
  void write(int64_t first, std::span<const T> values) const {
    file_.write_at(std::ssize(header_) + first * int64_t{sizeof(T)},
                   {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }
  template <class T>
  void write(const std::vector<T>& values) const {
    write(0, std::span(values));
  }
  void publish(bool replace);

 private:
  PendingFile file_;
  std::string header_;
};

}  // namespace tenon::app
