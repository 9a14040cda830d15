// Patches, pools and products.
#include "check/reference/call.hpp"

namespace tenon::conformance {
namespace {

Shape dilation_of(const Call& call) {
  return call.attrs.has("dilation") ? call.attrs.ints("dilation") : Shape{1, 1};
}

Shape patches_shape(const Call& call, const Shape& image, int64_t height, int64_t width) {
  const auto count = [&](int axis, int64_t taps) {
    const int64_t stride = call.attrs.ints("stride")[axis];
    const int64_t padding = call.attrs.ints("padding")[axis];
    const int64_t room = image[1 + axis] + 2 * padding - (taps - 1) * dilation_of(call)[axis] - 1;
    if (!call.attrs.flag("ceil_mode")) return room / stride + 1;
    const int64_t rounded = (room + stride - 1) / stride + 1;
    return (rounded - 1) * stride < image[1 + axis] + padding ? rounded : rounded - 1;
  };
  return {image[0], count(0, height), count(1, width), height, width, image[3]};
}

// Visits the elements of the patches that are not padding: each one's point and its two places.
void each_tap(const Call& call, const Shape& image, const Shape& patches,
              const std::function<void(const Shape&, int64_t patch, int64_t pixel)>& visit) {
  const Shape stride = call.attrs.ints("stride");
  const Shape padding = call.attrs.ints("padding");
  const Shape dilation = dilation_of(call);
  each_point(patches, [&](int64_t place, const Shape& at) {
    const int64_t row = at[1] * stride[0] + at[3] * dilation[0] - padding[0];
    const int64_t column = at[2] * stride[1] + at[4] * dilation[1] - padding[1];
    if (row < 0 || row >= image[1] || column < 0 || column >= image[2]) return;
    visit(at, place, place_of({at[0], row, column, at[5]}, image));
  });
}

Shape own_patches(const Call& call) {
  const Shape kernel = call.attrs.ints("kernel");
  return patches_shape(call, call.shape(), kernel[0], kernel[1]);
}

void unfold_op(Call& call) {
  call.declare(own_patches(call));
  each_tap(call, call.shape(), own_patches(call),
           [&](const Shape&, int64_t patch, int64_t pixel) { call.add(patch, 0, pixel); });
}

void fold_op(Call& call) {
  call.declare(call.attrs.ints("shape"));
  each_tap(call, call.attrs.ints("shape"), call.shape(),
           [&](const Shape&, int64_t patch, int64_t pixel) { call.add(pixel, 0, patch); });
}

Groups pool_windows(const Call& call) {
  const Shape patches = own_patches(call);
  Groups groups{{patches[0], patches[1], patches[2], patches[5]}, {}};
  groups.members.resize(element_count(groups.shape));
  each_tap(call, call.shape(), patches, [&](const Shape& at, int64_t, int64_t pixel) {
    groups.members[place_of({at[0], at[1], at[2], at[5]}, groups.shape)].push_back(pixel);
  });
  return groups;
}

void avg_pool_op(Call& call) {
  const Groups groups = pool_windows(call);
  const bool counts_padding =
      !call.attrs.has("count_include_pad") || call.attrs.flag("count_include_pad");
  const auto padded_length = [&](int axis, int64_t window) {
    const int64_t left = call.shape()[1 + axis] + 2 * call.attrs.ints("padding")[axis] -
                         window * call.attrs.ints("stride")[axis];
    return std::min(left, call.attrs.ints("kernel")[axis]);
  };
  call.declare(groups.shape);
  each_point(groups.shape, [&](int64_t to, const Shape& at) {
    const Places& members = groups.members[to];
    const int64_t size =
        counts_padding ? padded_length(0, at[1]) * padded_length(1, at[2]) : std::ssize(members);
    for (const int64_t from : members) call.add(to, 0, from, 1 / static_cast<double>(size));
  });
}

void matmul_op(Call& call) {
  const bool turn_a = call.attrs.flag("transpose_a");
  const bool turn_b = call.attrs.flag("transpose_b");
  const int64_t m = call.shape(0).end()[turn_a ? -1 : -2];
  const int64_t k = call.shape(0).end()[turn_a ? -2 : -1];
  const int64_t n = call.shape(1).end()[turn_b ? -2 : -1];
  const bool batched = call.shape().size() == 3;
  const int64_t batch = batched ? call.shape()[0] : 1;
  call.declare(batched ? Shape{batch, m, n} : Shape{m, n});
  each_point({batch, m, n}, [&](int64_t to, const Shape& at) {
    for (int64_t i = 0; i < k; ++i) {
      call.add_product(to, at[0] * m * k + (turn_a ? i * m + at[1] : at[1] * k + i),
                       at[0] * k * n + (turn_b ? at[2] * k + i : i * n + at[2]));
    }
  });
}

enum class Unknown : uint8_t { kOutput, kImage, kWeight, kSampleWeights };

Reference convolution(Unknown unknown) {
  return [unknown](Call& call) {
    const Shape image = unknown == Unknown::kImage ? call.attrs.ints("shape") : call.shape(0);
    const Shape weight = unknown >= Unknown::kWeight ? call.attrs.ints("shape") : call.shape(1);
    const Shape patches = patches_shape(call, image, weight[1], weight[2]);
    Shape result{patches[0], patches[1], patches[2], weight[0]};
    if (unknown != Unknown::kOutput) result = call.attrs.ints("shape");
    const int64_t sets = call.attrs.has("sets") ? call.attrs.integer("sets") : image[0];
    if (unknown == Unknown::kSampleWeights) result.insert(result.begin(), sets);
    call.declare(result);
    const int64_t size = element_count(weight);
    const int64_t own_filters = weight[0] / (image[3] / weight[3]);
    each_tap(call, image, patches, [&](const Shape& at, int64_t, int64_t x) {
      const int64_t window = (at[0] * patches[1] + at[1]) * patches[2] + at[2];
      const int64_t first = at[5] / weight[3] * own_filters;
      for (int64_t filter = first; filter < first + own_filters; ++filter) {
        const int64_t y = window * weight[0] + filter;
        const int64_t w =
            ((filter * weight[1] + at[3]) * weight[2] + at[4]) * weight[3] + at[5] % weight[3];
        if (unknown == Unknown::kOutput) call.add_product(y, x, w);
        if (unknown == Unknown::kImage) call.add_product(x, y, w);
        if (unknown == Unknown::kWeight) call.add_product(w, x, y);
        if (unknown == Unknown::kSampleWeights) {
          call.add_product(at[0] / (image[0] / sets) * size + w, x, y);
        }
      }
    });
  };
}

}  // namespace

References window_references() {
  References references{
      {"unfold", unfold_op},
      {"fold", fold_op},
      {"max_pool2d", [](Call& call) { add_maxima(call, pool_windows(call)); }},
      {"avg_pool2d", avg_pool_op},
      {"matmul", matmul_op},
      {"batched_conv2d_weight_gradient", convolution(Unknown::kSampleWeights)},
  };
  for (const std::string family : {"conv2d", "grouped_conv2d"}) {
    references[family] = convolution(Unknown::kOutput);
    references[family + "_input_gradient"] = convolution(Unknown::kImage);
    references[family + "_weight_gradient"] = convolution(Unknown::kWeight);
    references[family + "_sample_gradients"] = convolution(Unknown::kSampleWeights);
  }
  return references;
}

}  // namespace tenon::conformance
