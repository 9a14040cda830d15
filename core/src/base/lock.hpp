// A lock that ends with its process, however that ends.
#pragma once

#include "base/file.hpp"

namespace tenon::files {

// Null if someone else holds it. The file is made if need be, and must never be removed: the next
// process would lock another file of that name.
OpenFile try_lock(const std::string& path);

}  // namespace tenon::files
