// Convolutions with groups or dilation, resizing and adaptive pools.
#include "check/cases/cases.hpp"

namespace tenon::conformance {
namespace {

struct GroupedLayout {
  Shape image;
  int64_t filters;
  int64_t groups;
  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation{1, 1};
};

// The gradient of the first case runs the two other passes.
void add_grouped(Cases& cases, const GroupedLayout& s, bool names_gradients) {
  const auto count = [&](int axis) {
    const int64_t span = (s.kernel[axis] - 1) * s.dilation[axis] + 1;
    return (s.image[1 + axis] + 2 * s.padding[axis] - span) / s.stride[axis] + 1;
  };
  const Input x{s.image};
  const Input w{{s.filters, s.kernel[0], s.kernel[1], s.image[3] / s.groups}};
  const Input dy{{s.image[0], count(0), count(1), s.filters}};
  const Attrs attrs{
      {"stride", s.stride}, {"padding", s.padding}, {"dilation", s.dilation}, {"groups", s.groups}};
  const auto shaped = [&](const Input& like) {
    Attrs all = attrs;
    all.emplace_back("shape", like.shape);
    return all;
  };
  cases.push_back({"grouped_conv2d", {x, w}, attrs});
  cases.push_back({"grouped_conv2d_sample_gradients", {x, dy}, shaped(w), Check::kForwardOnly});
  if (!names_gradients) return;
  cases.push_back({"grouped_conv2d_input_gradient", {dy, w}, shaped(x)});
  cases.push_back({"grouped_conv2d_weight_gradient", {x, dy}, shaped(w)});
}

}  // namespace

Cases grouped_convolution_cases() {
  constexpr size_t kWithGradientOps = 3;
  const std::vector<GroupedLayout> layouts{
      {{2, 7, 6, 6}, 9, 3, {3, 2}, {2, 1}, {1, 0}, {1, 2}},
      {{2, 9, 8, 8}, 8, 8, {3, 3}, {2, 2}, {1, 1}},
      {{2, 9, 10, 3}, 5, 1, {3, 2}, {2, 3}, {2, 1}, {2, 3}},
      // Depthwise: as in MobileNets, with odd numbers of channels, dilated, and along a signal.
      {{2, 14, 14, 72}, 72, 72, {3, 3}, {1, 1}, {1, 1}},
      {{3, 7, 7, 40}, 40, 40, {5, 5}, {1, 1}, {2, 2}},
      {{2, 14, 13, 18}, 18, 18, {5, 5}, {2, 2}, {2, 2}},
      {{2, 40, 37, 4}, 4, 4, {3, 3}, {1, 1}, {1, 1}},
      {{1, 5, 9, 19}, 19, 19, {7, 7}, {1, 1}, {3, 3}},
      {{2, 9, 11, 5}, 5, 5, {2, 3}, {3, 2}, {2, 3}, {2, 2}},
      {{2, 8, 11, 4}, 4, 4, {1, 2}, {2, 3}, {0, 0}},
      {{2, 1, 70, 12}, 12, 12, {1, 31}, {1, 1}, {0, 15}},
      {{2, 1, 90, 8}, 8, 8, {1, 3}, {1, 1}, {0, 32}, {1, 32}},
      {{2, 10, 13, 132}, 132, 132, {2, 3}, {3, 4}, {3, 0}},
      {{1, 1, 1, 2}, 2, 2, {1, 1}, {1, 1}, {0, 0}},
      // Two filters for each channel, a ResNeXt's groups, and dilation alone.
      {{2, 6, 6, 4}, 8, 4, {3, 3}, {1, 1}, {1, 1}},
      {{2, 8, 8, 32}, 32, 8, {3, 3}, {2, 2}, {1, 1}},
      {{2, 8, 8, 32}, 64, 2, {1, 1}, {1, 1}, {0, 0}},
      {{2, 9, 9, 16}, 24, 1, {3, 3}, {1, 1}, {4, 4}, {4, 4}}};
  Cases cases;
  for (size_t i = 0; i < layouts.size(); ++i) add_grouped(cases, layouts[i], i < kWithGradientOps);
  return cases;
}

Cases resampling_cases() {
  const std::vector<std::pair<Shape, Shape>> sizes{
      {{2, 4, 3, 8}, {8, 6}},  {{2, 5, 7, 3}, {12, 9}}, {{2, 12, 6, 4}, {4, 3}},
      {{1, 13, 9, 2}, {5, 4}}, {{2, 1, 6, 3}, {4, 1}},  {{1, 3, 14, 1}, {3, 46}}};
  Cases cases;
  for (const auto& [image, size] : sizes) {
    for (const std::string_view mode : {"nearest", "nearest_exact", "bilinear", "bicubic"}) {
      Attrs attrs{{"size", size}, {"mode", mode}};
      cases.push_back({"resize", {{image}}, attrs});
      attrs.emplace_back("align_corners", true);
      if (!mode.starts_with("nearest")) cases.push_back({"resize", {{image}}, attrs});
    }
    cases.push_back({"adaptive_avg_pool2d", {{image}}, {{"size", size}}});
    cases.push_back({"adaptive_max_pool2d", {{image, -2, -1}}, {{"size", size}}});
  }
  return cases;
}

}  // namespace tenon::conformance
