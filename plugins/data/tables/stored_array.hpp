// A dense array of numbers where it lies, which is usually in a mapped file.
#pragma once

#include <memory>
#include <string>

#include "tenon/base.hpp"

namespace tenon::data {

class MappedFile;

struct StoredArray {
  std::shared_ptr<const char> elements;  // shares in whatever holds them
  std::string type;                      // NumPy's, such as "u1" or "f4"
  Shape shape;                           // rows first
  bool big_endian = false;
  bool by_column = false;                    // as in Fortran, the first axis varies fastest
  std::shared_ptr<const MappedFile> file{};  // if they lie in one
};

}  // namespace tenon::data
