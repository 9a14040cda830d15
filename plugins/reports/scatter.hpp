// Points in a plane, coloured by their clusters.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tenon::reports {

constexpr int kColours = 10;  // the classes c0 to c9 of the style sheet

struct Cluster {
  int32_t number;
  std::vector<size_t> members;  // indices in the sample
};

// The largest comes first.
std::vector<Cluster> group(std::span<const int32_t> labels);

// Both axes get one scale. `points` is finite and not empty, and `name` is a literal.
std::string scatter_plot(const char* name, std::vector<std::array<float, 2>> points,
                         const std::vector<Cluster>& clusters);

}  // namespace tenon::reports
