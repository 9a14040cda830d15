#include "discretion.hpp"

#include "text/text_file.hpp"

namespace tenon::data {

std::string Discretion::quote(std::string_view cell, const char* stand_in) const {
  return is_private_ ? stand_in : excerpt(cell);
}

std::string Discretion::label(std::string_view name) const {
  return is_private_ ? "the label" : "the label " + excerpt(name);
}

std::string Discretion::shape(const Shape& lengths) const {
  if (!is_private_ || lengths.empty()) return text(lengths);
  std::string shown = "[N";
  for (size_t axis = 1; axis < lengths.size(); ++axis) shown += text(", ", lengths[axis]);
  return shown + "]";
}

void Discretion::warn(const std::string& message) const {
  if (!is_private_) host->log(TENON_LOG_WARNING, message.c_str());
}

}  // namespace tenon::data
