#pragma once

#include "page.hpp"

namespace tenon::reports {

// A data URI of the image, shrunk to at most 48 pixels a side.
std::string thumbnail_uri(const Image& image);

}  // namespace tenon::reports
