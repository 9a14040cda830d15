// The index of shards and the list of modules of a model on the hub.
#include "fuzz/targets.hpp"
#include "hub/listings.hpp"

namespace tenon::fuzz {
namespace {

Seeds listing_seeds() {
  return {R"({"weight_map": {"a": "model-1.safetensors", "b": "sub/x.y/model-2.safetensors"}})",
          R"([{"idx": 0, "path": ""}, {"path": "1_Pooling"}, {"path": "a./.b/c"}])"};
}

void read_listing(const std::string& input, const fs::path&) {
  const auto list =
      input.starts_with('[') ? pretrained::configs_of_modules : pretrained::shards_in_index;
  for (const fs::path name : list(input, "the listing")) {
    expect(name.is_relative() && std::ranges::count(name, "..") == 0,
           "a listed file lies within the model's folder");
  }
}

}  // namespace

Target hub_target() { return {"hub", listing_seeds, read_listing}; }

}  // namespace tenon::fuzz
