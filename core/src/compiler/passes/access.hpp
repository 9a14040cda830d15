// Index algebra: where a loop finds a tensor's element at each point of its domain.
//
// A loop over y [2, 3], the transpose of x [3, 2], starts with the flat domain [6] and the strides
// [1]. No single stride walks x in that order, so `look_through` asks for the axis to be split.
// Over the domain [2, 3], y has the strides [3, 1], and these become [1, 2] in x.
#pragma once

#include <array>
#include <compare>
#include <variant>

#include "tenon/backend.h"
#include "tenon/base.hpp"

namespace tenon {

// The points that a loop visits. No axis has length 1, so a single point has none.
struct Domain {
  Shape dims;
  std::vector<bool> reduced;

  // With adjacent axes of one kind joined.
  static Domain of(const Shape& shape, const Shape& reduced_axes);

  int64_t points() const { return element_count(dims); }
  int64_t outer_points() const;
  bool operator==(const Domain&) const = default;
};

// A flat position in a tensor: offset + sum(strides * point).
struct Access {
  int64_t offset = 0;
  std::array<int64_t, TENON_MAX_LOOP_RANK> strides{};  // by the domain's axis

  auto operator<=>(const Access&) const = default;
};

// Row-major over all axes, or over those that are not reduced.
Access inner_access(const Domain& domain);
Access outer_access(const Domain& domain);

// A tensor that is a strided window on another.
struct StridedView {
  Shape shape;
  int64_t offset = 0;
  Shape strides;
};

// The domain's axis must first be cut in two, the second part of this length.
struct SplitAxis {
  size_t axis;
  int64_t length;
};
struct NotStrided {};

// Turns an access to the view into an access to the tensor behind it.
std::variant<Access, SplitAxis, NotStrided> look_through(const Domain& domain, const Access& access,
                                                         const StridedView& view);

void split(Domain& domain, SplitAxis cut);

}  // namespace tenon
