// Unfolds blocks, repeats and activations into plain layers, and gives each its name.
#pragma once

#include <optional>
#include <set>

#include "recipe/patterns.hpp"

namespace tenon::recipe {

// Where a list of layers lies.
struct Nest {
  std::string owner{};           // what an entry's own name follows
  std::string list{};            // what an entry's position follows
  std::optional<bool> frozen{};  // as the nearest layer around it says
  int depth = 0;
};

struct PlacedLayer {
  Setting table;
  std::string path;
  bool frozen = false;
  Nest outer;    // its `frozen` includes what the layer itself says
  Names ends{};  // the blocks and named entries whose result is this layer's

  Nest nest_of(const std::string& option) const {
    return {path, text(path, ".", option), outer.frozen, outer.depth + 1};
  }
};

class Outline {
 public:
  // `types` are the plugins' layers, and `blocks` is the table of that name.
  explicit Outline(Names types, Setting blocks = {}, Patterns frozen = {});

  std::vector<PlacedLayer> place(const Setting& list, const Nest& nest);
  // The frozen patterns that name no layer so far.
  Patterns unmatched_frozen() const;

 private:
  using Placed = std::vector<PlacedLayer>;

  void add_list(const Setting& list, const Nest& nest, Placed& placed);
  void add_entry(const Setting& entry, const Nest& nest, int64_t& position, Placed& placed);
  void add(const Setting& entry, const std::string& path, Nest nest, Placed& placed);
  void spend(const Setting& setting);

  Names types_;
  Setting blocks_;
  Patterns frozen_;
  std::set<std::string> paths_;
  size_t spent_bytes_ = 0;
};

}  // namespace tenon::recipe
