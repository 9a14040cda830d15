#include "modules.hpp"

#include "../common/modules.hpp"
#include "words/words.hpp"

namespace tenon::data {

const Decoders& decoders() {
  static const Decoders* const kLoaded = reinterpret_cast<decltype(&tenon_decoders)>(
      module_function("libtenon_decode.so", "tenon_decoders", "read images or .npz files"))();
  return *kLoaded;
}

void find_words(std::string_view text, std::vector<std::string_view>& words) {
  static const auto kFind = reinterpret_cast<decltype(&tenon_find_words)>(
      module_function("libtenon_words.so", "tenon_find_words", "read words"));
  kFind(text, words);
}

}  // namespace tenon::data
