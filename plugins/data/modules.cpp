#include "modules.hpp"

#include "../common/modules.hpp"

namespace tenon::data {

const Decoders& decoders() {
  static const Decoders* const kLoaded = reinterpret_cast<decltype(&tenon_decoders)>(
      module_function("libtenon_decode.so", "tenon_decoders", "read images or .npz files"))();
  return *kLoaded;
}

}  // namespace tenon::data
