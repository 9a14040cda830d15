#include "compiler/passes/access.hpp"

namespace tenon {
namespace {

// The same view with as few axes as possible, so that fewer accesses cross from one to the next.
StridedView coalesced(const StridedView& view) {
  StridedView result{{}, view.offset, {}};
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 1) continue;
    if (!result.shape.empty() && result.strides.back() == view.strides[axis] * view.shape[axis]) {
      result.shape.back() *= view.shape[axis];
      result.strides.back() = view.strides[axis];
    } else {
      result.shape.push_back(view.shape[axis]);
      result.strides.push_back(view.strides[axis]);
    }
  }
  return result;
}

Access row_major(const Domain& domain, bool skip_reduced) {
  Access access;
  int64_t stride = 1;
  for (size_t axis = domain.dims.size(); axis-- > 0;) {
    if (skip_reduced && domain.reduced[axis]) continue;
    access.strides[axis] = stride;
    stride *= domain.dims[axis];
  }
  return access;
}

}  // namespace

Domain Domain::of(const Shape& shape, const Shape& reduced_axes) {
  Domain domain;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) continue;
    const bool reduced = std::ranges::find(reduced_axes, axis) != reduced_axes.end();
    if (!domain.dims.empty() && domain.reduced.back() == reduced) {
      domain.dims.back() *= shape[axis];
    } else {
      domain.dims.push_back(shape[axis]);
      domain.reduced.push_back(reduced);
    }
  }
  return domain;
}

int64_t Domain::outer_points() const {
  int64_t count = 1;
  for (size_t axis = 0; axis < dims.size(); ++axis) count *= reduced[axis] ? 1 : dims[axis];
  return count;
}

Access inner_access(const Domain& domain) { return row_major(domain, false); }
Access outer_access(const Domain& domain) { return row_major(domain, true); }

// Writes the flat position in the view's mixed radix. Each digit is itself strided in the domain,
// provided that it never carries into the next.
std::variant<Access, SplitAxis, NotStrided> look_through(const Domain& domain, const Access& access,
                                                         const StridedView& view) {
  const auto [shape, offset, strides] = coalesced(view);
  const Shape digit_strides = row_major_strides(shape);
  Access result{offset};
  for (size_t digit = shape.size(); digit-- > 0;) {
    const auto digit_of = [&](int64_t position) {
      return position / digit_strides[digit] % shape[digit];
    };
    int64_t largest = digit_of(access.offset);
    result.offset += largest * strides[digit];
    for (size_t axis = 0; axis < domain.dims.size(); ++axis) {
      const int64_t step = digit_of(access.strides[axis]);
      const int64_t length = domain.dims[axis];
      if (step * (length - 1) >= shape[digit]) {
        const int64_t period = shape[digit] / step;
        if (shape[digit] % step != 0 || length % period != 0) return NotStrided{};
        return SplitAxis{axis, period};
      }
      largest += step * (length - 1);
      result.strides[axis] += step * strides[digit];
    }
    if (largest >= shape[digit]) return NotStrided{};
  }
  return result;
}

void split(Domain& domain, SplitAxis cut) {
  const auto after = static_cast<ptrdiff_t>(cut.axis) + 1;
  const bool reduced = domain.reduced[cut.axis];
  domain.dims[cut.axis] /= cut.length;
  domain.dims.insert(domain.dims.begin() + after, cut.length);
  domain.reduced.insert(domain.reduced.begin() + after, reduced);
}

}  // namespace tenon
