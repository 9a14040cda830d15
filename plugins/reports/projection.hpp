// Principal component analysis, down to two dimensions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenon::reports {

struct Projection {
  std::vector<std::array<float, 2>> points;  // centred on zero
  std::array<double, 2> variance_shares{};
};

// `values` is [rows, dimensions], finite and not empty. Iterations stop after about `work`
// multiplications by an element.
Projection project(std::vector<float> values, int64_t dimensions, size_t work = 100'000'000);

}  // namespace tenon::reports
