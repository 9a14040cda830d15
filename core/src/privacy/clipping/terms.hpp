// Finds, in a parameter's ordinary gradient, where the samples are added up.
//
// A dense layer y = matmul(x, w^T), with x [N * T, Q] and w [P, Q], has the gradient
// dw = matmul(dy^T, x). That contracts over the rows, and separation.hpp shows that sample n owns T
// of them in both operands. So its own gradient is dy[n]^T x[n], and the term is
// Product{dy as [N, T, P], x as [N, T, Q]}. No gradient has been formed yet.
//
// A weight with several uses has the gradient g1 + g2, whose squared norm includes the cross term
// 2 <g1, g2>. So all uses become one term before any norm is taken: products or lookups are
// concatenated along T, a table that has both is Tied, and any other mixture is formed for each
// sample and added up.
#pragma once

#include <variant>

#include "privacy/clipping/blocks.hpp"
#include "privacy/clipping/separation.hpp"

namespace tenon::clipping {

// Each of these is every sample's gradient for one parameter, in the form that the graph has it.

// Sample n has left[n] transposed, times right[n]. They are [N, T, P] and [N, T, Q].
struct Product {
  Value left;
  Value right;
  Multiplying how{};
  // The gradient's last rows, which the parameter does not have. They count toward the norm.
  int64_t spare_rows = 0;

  int64_t rows() const { return left.dim(2) - spare_rows; }
  Value without_spare_rows(Value gradient) const;
};
// A convolution's weight gradient. Each sample has the same number of adjacent images.
struct Convolution {
  Value images;
  Value output_gradient;
  const tenon_node* node;
  int64_t samples;
  Multiplying how{};

  int64_t copies() const { return images.dim(0) / samples; }
  // The weight gradient of each of so many sets of images, for a convolution that is plain.
  Value by_sets(int64_t sets, bool is_wide) const;
};
// Sample n adds updates[n], [T, D], to the rows indices[n], [T], of a table.
struct Lookup {
  Value updates;
  Value indices;
  int64_t rows;
};
// The sum of both, for a table that is also a layer's weights. P is its rows, and Q is D.
struct Tied {
  Product product;
  Lookup lookup;
};
// [N, elements].
struct Formed {
  Value gradients;
};
using Term = std::variant<Product, Convolution, Lookup, Tied, Formed>;

Formed form(const Term& term);

class TermFinder {
 public:
  explicit TermFinder(Separation& separation) : separation_(separation) {}

  // All uses of the parameter as one term, or none if no sample touches it. Fails where the
  // gradient is not a sum over separate samples.
  std::optional<Term> find(Value gradient);

 private:
  std::optional<Term> sum_over_samples(const tenon_node& node);
  std::optional<Term> of_matmul(const tenon_node& node);
  std::optional<Term> of_transpose(const tenon_node& node);
  std::optional<Term> of_slice(const tenon_node& node);
  std::optional<Term> of_reduction(const tenon_node& node);
  std::optional<Term> of_scatter(const tenon_node& node);
  // How far apart the samples may lie on an axis of this length, the likeliest first.
  std::vector<int64_t> steps_on(int64_t length) const;
  // [outer, length, inner] with the samples on the middle axis, as [N, outer, length / N, inner].
  Value samples_first(Value value, const Shape& shape, int64_t step) const;
  // What each sample alone would make of a value that follows the sum: [N, its shape].
  Value for_each_sample(Value value, int depth = 0);
  Value repeat_for_each_sample(Value value, int depth);

  Separation& separation_;
  std::unordered_map<const tenon_value*, Value> for_each_sample_;
};

}  // namespace tenon::clipping
