// Proves that a value keeps a batch's samples apart.
#pragma once

#include <set>

#include "compiler/graph/graph.hpp"

namespace tenon::clipping {

// Samples lie along a stride: element e of a value belongs to sample (e / stride) % samples. That
// survives any reshape. A value is separate along a stride if each element depends on its own
// sample alone, and not on where in the batch that sample lies.
class Separation {
 public:
  // `roots` have a row for each sample, and are all that the graph knows of the samples.
  Separation(int64_t samples, const Values& roots);

  int64_t samples() const { return samples_; }
  bool is_root(Value value) const { return roots_.contains(value.get()->node); }
  // Whether it depends on no sample.
  bool is_shared(Value value);
  // The node that mixes samples, or whose rules cannot show that it does not; null if none does.
  const tenon_node* obstacle(Value value, int64_t stride);
  bool holds(Value value, int64_t stride) { return obstacle(value, stride) == nullptr; }

 private:
  struct Claim {
    tenon_value* value;
    int64_t stride;
    auto operator<=>(const Claim&) const = default;
  };
  // What a claim needs of the node's inputs. A stride of 0 asks for a shared value.
  using Premises = std::optional<std::vector<Claim>>;

  Premises premises(const Claim& claim) const;
  Premises of_view(const tenon_node& node, int64_t stride) const;
  Premises of_gather(const tenon_node& node, int64_t stride) const;
  Premises of_matmul(const tenon_node& node, int64_t stride) const;
  Premises of_promise(const Claim& claim) const;

  // The samples lie on `axis`, `step` of its elements apart.
  struct Place {
    size_t axis;
    int64_t step;
  };
  std::optional<Place> locate(const Shape& shape, int64_t stride) const;

  int64_t samples_;
  std::set<const tenon_node*> roots_;
  std::vector<bool> sees_samples_;  // by node
  std::set<Claim> proven_;
};

// What the decomposition of the value's node gives in its place.
tenon_value* decomposed(const tenon_value& value);

}  // namespace tenon::clipping
