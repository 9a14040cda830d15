// What a message may say about the rows. Whatever comes from them reaches a message through this.
#pragma once

#include <string>
#include <string_view>

#include "tenon/plugin.hpp"

namespace tenon::data {

class Discretion {
 public:
  // For rows that are no secret.
  Discretion() = default;
  explicit Discretion(Dataset dataset) : is_private_(dataset.is_private()) {}

  bool is_private() const { return is_private_; }

  // `telling`, or for private rows `discreet`.
  std::string either(const std::string& telling, const std::string& discreet = "") const {
    return is_private_ ? discreet : telling;
  }
  // A cell in quotes, or for private rows `stand_in`.
  std::string quote(std::string_view cell, const char* stand_in = "the cell") const;
  // "the label 'cat'", or only "the label".
  std::string label(std::string_view name) const;
  // The first axis counts the rows, so it may become "N".
  std::string shape(const Shape& lengths) const;
  // For a warning that a row can cause or change.
  void warn(const std::string& message) const;

 private:
  bool is_private_ = false;
};

}  // namespace tenon::data
