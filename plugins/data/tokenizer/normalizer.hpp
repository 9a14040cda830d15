// The "normalizer" of a tokenizer.json, which respells a text before it is split.
#pragma once

#include "tokenizer/parts.hpp"

namespace tenon::data::tokenizer {

class Normalizer {
 public:
  Normalizer() = default;
  explicit Normalizer(const Json& part);

  std::string operator()(std::string_view text) const;

 private:
  void add(const Json& step);

  std::vector<void (*)(std::string& text)> steps_;
};

}  // namespace tenon::data::tokenizer
