// Proves that a value keeps a batch's samples apart, without which clipping would bound nothing.
//
// With N samples, a claim (value, stride) says that element e of the flattened value belongs to
// sample (e / stride) % N: it depends on no other sample, nor on where in the batch its own lies.
// So [N, T, C] has the stride T * C, [T, N, C] has C and [C, N] has 1, and no reshape changes that.
//
// The proof goes backward. Each op's rule reduces a claim on its result to claims on its operands,
// or demands that an operand is shared: that it depends on no sample. An op with no rule is read
// through its decomposition. Every path must end at a root, which has a row for each sample.
//
// For y = relu(matmul(reshape(x, [N * T, C]), w)), with the root x [N, T, C] and w [C, D]:
//
//   (y, T * D)        is pointwise, and needs the same of its operand
//   (matmul, T * D)   has the samples on its rows, T apart; it needs w to be shared, and
//   (reshape, T * C)  which needs
//   (x, T * C)        which holds, since x is a root.
//
// For y = x - mean(x, axis 0), the mean is broadcast to all samples, so it has to be shared. It
// depends on x, and the proof fails there.
#pragma once

#include <map>
#include <set>

#include "compiler/graph/graph.hpp"

namespace tenon::clipping {

class Separation {
 public:
  // `roots` have one or more adjacent rows for each sample, and are all that the graph knows of the
  // samples.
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

  // The samples lie on `axis`, `step` indices apart. In [N * T, C], that is axis 0 and step T.
  struct SampleAxis {
    size_t axis;
    int64_t step;
  };
  std::optional<SampleAxis> locate(const Shape& shape, int64_t stride) const;

  int64_t samples_;
  std::set<const tenon_node*> roots_;
  std::vector<bool> sees_samples_;  // by node
  std::set<Claim> proven_;
  std::map<Claim, const tenon_node*> refuted_;  // with their obstacles
};

// The equal value that the decomposition of its node gives.
tenon_value* decomposed(const tenon_value& value);

}  // namespace tenon::clipping
