#include "check/cases/cases.hpp"

#include "check/reference/reference.hpp"
#include "tenon/backend.h"

#include <cmath>

namespace tenon::conformance {
namespace {

constexpr double kNan = NAN;
constexpr double kInf = INFINITY;

Input reals(const Shape& shape, double low = -1, double high = 1) { return {shape, low, high}; }
Input halves(const Shape& shape) { return {shape, -1, 1, TENON_BF16}; }
Input wholes(const Shape& shape) { return {shape, -3, 4, TENON_F32, true}; }
Input ints(const Shape& shape, double low, double high, tenon_dtype dtype = TENON_I32) {
  return {shape, low, high, dtype, true};
}
Input listed(const Shape& shape, const std::vector<double>& values, tenon_dtype dtype = TENON_F32) {
  return {.shape = shape, .dtype = dtype, .listed = values};
}

Cases pointwise_cases() {
  const Input edges = listed({8}, {0, -0.0, kInf, -kInf, kNan, 1000, -1000, 1e-30});
  const Input others = listed({8}, {kNan, 1, kInf, 2, 3, -kInf, kNan, 1e-30});
  Cases cases;
  for (const char* op :
       {"neg", "abs", "relu", "exp", "tanh", "sigmoid", "silu", "erf", "cos", "sin"}) {
    cases.push_back({op, {reals({7, 149}, -5, 5)}});
  }
  for (const char* op : {"cos", "sin"}) {
    cases.push_back({op, {reals({211}, -1e6, 1e6)}, {}, Check::kForwardOnly});
  }
  for (const char* op : {"log", "sqrt"}) cases.push_back({op, {reals({1031}, 1e-3, 50)}});
  for (const char* op : {"relu", "exp", "log", "sqrt", "tanh", "sigmoid", "erf"}) {
    cases.push_back({op, {edges}, {}, Check::kForwardOnly});
  }
  for (const char* op : {"add", "sub", "mul", "div", "min", "max", "less", "equal"}) {
    cases.push_back({op, {reals({3, 67}, -2, 2), reals({3, 67}, 0.5, 2)}});
    cases.push_back({op, {ints({37}, -9, 9), ints({37}, -5, -1)}});
    cases.push_back({op, {ints({19}, -0x1p40, 0x1p40, TENON_I64), ints({19}, 1, 999, TENON_I64)}});
  }
  for (const char* op : {"min", "max", "less", "equal"}) {
    cases.push_back({op, {wholes({64}), wholes({64})}});
    cases.push_back({op, {edges, others}, {}, Check::kForwardOnly});
  }
  for (const char* op : {"neg", "abs"}) cases.push_back({op, {ints({21}, -99, 99)}});
  for (const char* op : {"abs", "relu"}) cases.push_back({op, {wholes({33})}});

  const auto cast = [](const Input& x, tenon_dtype to) {
    return Case{"cast", {x}, {{"dtype", to}}};
  };
  const Input bits = ints({131}, -0x1p63, 0x1p63, TENON_I64);
  cases.insert(
      cases.end(),
      {{"add", {reals({}), reals({})}},
       {"mul", {reals({1, 1, 1}), reals({1, 1, 1})}},
       {"mul", {reals({300007}), reals({300007})}},
       {"add", {halves({5, 64}), halves({5, 64})}},
       {"mul", {halves({1001}), halves({1001})}},
       {"add", {ints({77}, 0, 100, TENON_U8), ints({77}, 0, 156, TENON_U8)}},
       {"div", {ints({45}, -2e9, 2e9), ints({45}, 1, 50)}},
       {"mod", {ints({45}, -2e9, 2e9), ints({45}, 1, 50)}},
       {"mod", {ints({45}, -0x1p50, 0x1p50, TENON_I64), ints({45}, -60000, -1, TENON_I64)}},
       {"hash", {bits, ints({131}, 0, 1000, TENON_I64)}},
       {"uniform", {bits}},
       {"uniform", {listed({3}, {0, -1, 0x1p40}, TENON_I64)}, {}, Check::kExact},
       {"stop_gradient", {wholes({5, 3})}},
       {"with_slope", {wholes({5, 3}), wholes({5, 3}), wholes({5, 3})}},
       {"select", {wholes({53}), reals({53}), reals({53})}},
       {"select", {ints({53}, 0, 2, TENON_U8), ints({53}, -9, 9), ints({53}, -9, 9)}},
       {"select", {listed({3}, {0, 0x1p32, -1}, TENON_I64), reals({3}), reals({3})}},
       {"select", {listed({8}, {0, 1, 0, 1, 0, 1, 1, 0}, TENON_I32), edges, others}},
       cast(reals({41}, -100, 100), TENON_I32),
       cast(reals({41}, -1e12, 1e12), TENON_I64),
       cast(reals({41}, 0, 256), TENON_U8),
       cast(reals({41}), TENON_BF16),
       cast(halves({41}), TENON_F32),
       cast(ints({259}, 0, 256, TENON_U8), TENON_F32),
       cast(ints({41}, -2e9, 2e9), TENON_F32),
       cast(ints({41}, -2e9, 2e9), TENON_I64),
       cast(ints({41}, -2e9, 2e9, TENON_I64), TENON_I32),
       cast(ints({41}, -1e15, 1e15, TENON_I64), TENON_F32)});
  return cases;
}

Cases shape_cases() {
  const auto constant = [](tenon_dtype dtype, const Shape& shape, auto value) {
    return Case{"constant", {}, {{"dtype", dtype}, {"shape", shape}, {"value", value}}};
  };
  const auto iota = [](tenon_dtype dtype, const Shape& shape, int64_t axis) {
    return Case{"iota", {}, {{"dtype", dtype}, {"shape", shape}, {"axis", axis}}};
  };
  const auto to_shape = [](const char* op, const Input& x, const Shape& shape) {
    return Case{op, {x}, {{"shape", shape}}};
  };
  const auto view = [](int64_t length, const Shape& shape, int64_t offset, const Shape& strides) {
    const Attrs attrs{{"shape", shape}, {"offset", offset}, {"strides", strides}};
    return Case{"view", {reals({length})}, attrs, Check::kForwardOnly};
  };
  const auto transpose = [](const Input& x, const Shape& axes) {
    return Case{"transpose", {x}, {{"axes", axes}}};
  };
  const auto slice = [](const Shape& shape, int64_t axis, int64_t start, int64_t count) {
    return Case{"slice", {reals(shape)}, {{"axis", axis}, {"start", start}, {"count", count}}};
  };
  const auto pad = [](const Input& x, int64_t axis, int64_t before, int64_t after) {
    return Case{"pad", {x}, {{"axis", axis}, {"before", before}, {"after", after}}};
  };
  return {
      constant(TENON_F32, {}, 0.1),
      constant(TENON_F32, {5, 7}, -kInf),
      constant(TENON_F32, {3}, kNan),
      constant(TENON_BF16, {9}, 1.5),
      constant(TENON_I32, {17}, INT32_MIN),
      constant(TENON_I64, {3}, INT64_MIN),
      constant(TENON_U8, {19}, 255),
      iota(TENON_I32, {}, 0),
      iota(TENON_I32, {3, 5, 7}, 1),
      iota(TENON_I64, {70001}, 0),
      iota(TENON_F32, {4, 33}, 1),
      to_shape("reshape", reals({6, 35}), {10, 21}),
      to_shape("reshape", reals({1, 1}), {}),
      to_shape("broadcast", reals({}), {5, 3}),
      to_shape("broadcast", reals({10}), {257, 10}),
      to_shape("broadcast", reals({31, 1}), {31, 64}),
      to_shape("broadcast", reals({3, 1, 5}), {2, 3, 4, 5}),
      to_shape("broadcast", reals({7}), {1, 7}),
      view(100, {5, 4}, 3, {19, 2}),
      view(40, {33, 8}, 0, {1, 1}),
      view(67, {4, 16}, 3, {16, 1}),
      view(9, {}, 8, {}),
      transpose(reals({37, 129}), {1, 0}),
      transpose(reals({256, 512}), {1, 0}),
      transpose(reals({2, 5, 7, 3}), {0, 3, 1, 2}),
      transpose(reals({2, 3, 2, 3, 2, 3, 2, 3}), {7, 6, 5, 4, 3, 2, 1, 0}),
      transpose(ints({5, 1, 6}, 0, 256, TENON_U8), {2, 1, 0}),
      slice({9, 16}, 0, 2, 5),
      slice({9, 16}, 1, 1, 8),
      slice({3, 7, 5}, 1, 6, 1),
      slice({11}, 0, 0, 11),
      pad(reals({5, 8}), 0, 2, 1),
      pad(reals({5, 7}), 1, 0, 9),
      pad(reals({2, 1, 3}), 1, 3, 3),
      pad(ints({4}, 1, 9), 0, 1, 0),
      {"concat", {reals({3, 4})}, {{"axis", 1}}},
      {"concat", {reals({3, 4}), reals({5, 4})}, {{"axis", 0}}},
      {"concat", {reals({2, 1, 3}), reals({2, 6, 3}), reals({2, 2, 3})}, {{"axis", 1}}},
      {"concat", {reals({2, 3, 2, 8}), reals({2, 3, 2, 4}), reals({2, 3, 2, 12})}, {{"axis", 3}}},
      {"concat", {ints({7, 3}, -9, 9), ints({7, 13}, -9, 9)}, {{"axis", 1}}}};
}

Cases indexing_cases() {
  const auto gather = [](const Input& table, const Input& indices, int64_t axis) {
    return Case{"gather", {table, indices}, {{"axis", axis}}};
  };
  const auto scatter = [](const Shape& updates, const Input& indices, int64_t axis, int64_t size) {
    return Case{"scatter_add", {reals(updates), indices}, {{"axis", axis}, {"size", size}}};
  };
  const auto merge = [](const Shape& rows, const Input& indices, int64_t size) {
    return Case{"merge_rows", {reals(rows), indices}, {{"size", size}}, Check::kForwardOnly};
  };
  // In range if they were cut to 32 bits.
  const Input far = listed({4}, {0x1p32, 1 - 0x1p32, 2, -1}, TENON_I64);
  return {gather(reals({11, 16}), ints({29}, 0, 11), 0),
          gather(reals({11, 5}), ints({3, 7}, -3, 14), 0),
          gather(reals({4, 13}), ints({35}, -1, 14, TENON_I64), 1),
          gather(reals({3, 9, 5}), ints({2, 4}, 0, 12, TENON_U8), 1),
          gather(reals({6, 3}), ints({}, 2, 5), 0),
          gather(reals({3, 4}), far, 0),
          gather(reals({1000, 16}), ints({8, 64}, 0, 1000), 0),
          gather(ints({50, 784}, 0, 256, TENON_U8), ints({17}, 0, 50), 0),
          gather(ints({50}, -1e12, 1e12, TENON_I64), ints({17}, -5, 55), 0),
          gather(halves({9, 8}), ints({5}, 0, 9), 0),
          scatter({29, 16}, ints({29}, 0, 11), 0, 11),
          scatter({2, 3, 7, 5}, ints({3, 7}, -3, 9), 1, 6),
          scatter({5, 33}, ints({33}, 0, 1), 1, 1),
          scatter({3001, 3}, ints({3001}, 4, 5), 0, 7),
          scatter({4, 2}, far, 0, 3),
          scatter({3}, ints({}, 1, 2), 0, 300),
          scatter({20011, 16}, ints({20011}, -9, 3000), 0, 2993),
          scatter({700, 300}, ints({700}, 0, 40), 0, 37),
          {"batched_gather", {reals({3, 11, 5}), ints({3, 17}, -3, 14)}},
          {"batched_gather", {ints({2, 9, 1}, 0, 256, TENON_U8), ints({2, 4}, 0, 9, TENON_I64)}},
          {"batched_scatter_add", {reals({3, 17, 5}), ints({3, 17}, -3, 14)}, {{"size", 11}}},
          merge({3, 17, 5}, ints({3, 17}, -3, 14), 11),
          merge({2, 256, 16}, ints({2, 256}, 4, 5), 9),
          merge({5, 300, 100}, ints({5, 300}, -1, 400, TENON_I64), 20000),
          merge({1, 1, 1}, ints({1, 1}, 0, 1), 1),
          {"scatter_add", {ints({99}, 1, 2), ints({99}, 0, 10)}, {{"axis", 0}, {"size", 10}}}};
}

Cases reduction_cases() {
  using Layouts = std::vector<std::pair<Shape, Shape>>;
  const Layouts small{{{1}, {0}},          {{13}, {0}},         {{7, 10}, {1}},
                      {{257, 10}, {0}},    {{5, 67, 3}, {1}},   {{3, 5, 7, 4}, {0, 2}},
                      {{3, 5, 7}, {0, 2}}, {{33, 130}, {0, 1}}, {{4, 5}, {}}};
  const Layouts large{{{500009}, {0}},   {{3, 70001}, {1}},    {{40009, 3}, {0}},
                      {{4099, 64}, {0}}, {{3, 5003, 17}, {1}}, {{40009, 3}, {1}},
                      {{2, 70001}, {0}}, {{129, 1025}, {1}},   {{65, 4111}, {0}}};
  Cases cases;
  const auto add = [&](const char* op, const Input& x, const Shape& axes, Check check) {
    cases.push_back({op, {x}, {{"axes", axes}}, check});
  };
  for (const auto& [shape, axes] : small) {
    add("reduce_sum", reals(shape), axes, Check::kAll);
    add("reduce_max", reals(shape, -2, -1), axes, Check::kAll);
    add("reduce_argmax", wholes(shape), axes, Check::kAll);
  }
  for (const auto& [shape, axes] : large) {
    add("reduce_sum", wholes(shape), axes, Check::kExact);
    // A few ties, far apart.
    add("reduce_max", {shape, -1000, 0, TENON_F32, true}, axes, Check::kExact);
  }
  for (const char* op : {"reduce_sum", "reduce_max", "reduce_argmax"}) {
    add(op, ints({9, 301}, -1000, -1), {1}, Check::kAll);
    add(op, ints({301, 5}, -0x1p40, 0, TENON_I64), {0}, Check::kAll);
    add(op, halves({300, 24}), {0}, Check::kAll);
    add(op, listed({2, 3}, {-kInf, -kInf, -kInf, 1, kInf, kInf}), {1}, Check::kAll);
  }
  std::vector<double> one_nan(size_t{70} * 70, 1);
  one_nan[70 * 33 + 17] = kNan;
  add("reduce_max", listed({70, 70}, one_nan), {0}, Check::kForwardOnly);
  add("reduce_max", listed({70, 70}, one_nan), {1}, Check::kForwardOnly);
  return cases;
}

Cases matmul_cases() {
  Cases cases;
  // `sizes` is M, K and N, and then the batch if there is one.
  const auto add = [&](const Shape& sizes, bool turn_a, bool turn_b, Input fill = {}) {
    const auto operand = [&](int64_t rows, int64_t columns, bool transposed) {
      fill.shape = transposed ? Shape{columns, rows} : Shape{rows, columns};
      if (sizes.size() == 4) fill.shape.insert(fill.shape.begin(), sizes[3]);
      return fill;
    };
    cases.push_back({"matmul",
                     {operand(sizes[0], sizes[1], turn_a), operand(sizes[1], sizes[2], turn_b)},
                     {{"transpose_a", turn_a}, {"transpose_b", turn_b}}});
  };
  for (const Shape& sizes : {Shape{5, 7, 3}, {33, 65, 17}, {32, 64, 48}, {9, 13, 6, 5}}) {
    for (const int turns : {0, 1, 2, 3}) add(sizes, (turns & 1) != 0, (turns & 2) != 0);
  }
  add({1, 1, 1}, false, false);
  add({1, 300, 1}, false, true);
  add({67, 1, 31}, false, false);
  add({1, 97, 130}, false, false);
  add({130, 97, 1}, true, false);
  add({256, 32, 10}, false, true);
  add({256, 784, 32}, false, true);
  add({100, 256, 256}, false, true);
  add({3, 20011, 5}, true, false);
  add({5003, 20, 7}, false, false);
  add({257, 131, 263}, true, true);
  add({512, 192, 384}, false, false);
  add({64, 48, 80, 6}, true, false);
  add({2, 3, 2, 1001}, false, true);
  add({4, 5, 6, 1}, false, false);
  add({24, 40, 16}, false, true, halves({}));
  return cases;
}

struct Sliding {
  Shape image;
  Shape kernel;
  Shape stride;
  Shape padding;
  int64_t filters = 0;

  int64_t count(int axis) const {
    return (image[1 + axis] + 2 * padding[axis] - kernel[axis]) / stride[axis] + 1;
  }
  Attrs with(const char* name, const Shape& value) const {
    return {{"stride", stride}, {"padding", padding}, {name, value}};
  }
};

Cases convolution_cases() {
  // The gradient of conv2d runs the other two ops, so only the first few name them.
  constexpr size_t kWithGradientOps = 3;
  const std::vector<Sliding> layouts{
      {{2, 7, 6, 3}, {3, 2}, {2, 1}, {1, 0}, 5},    {{3, 8, 8, 8}, {3, 3}, {1, 1}, {1, 1}, 16},
      {{2, 13, 13, 4}, {4, 4}, {2, 2}, {0, 0}, 6},  {{1, 1, 1, 1}, {1, 1}, {1, 1}, {0, 0}, 1},
      {{2, 5, 5, 7}, {1, 1}, {1, 1}, {0, 0}, 9},    {{2, 8, 8, 16}, {1, 1}, {2, 2}, {0, 0}, 32},
      {{3, 28, 28, 1}, {8, 8}, {2, 2}, {3, 3}, 16}, {{2, 9, 11, 2}, {2, 2}, {3, 4}, {2, 1}, 3},
      {{5, 3, 3, 4}, {3, 3}, {1, 1}, {0, 0}, 2},    {{1, 2, 2, 3}, {5, 5}, {1, 1}, {2, 2}, 4},
      {{4, 32, 32, 3}, {3, 3}, {1, 1}, {1, 1}, 32}, {{4, 12, 12, 64}, {3, 3}, {2, 2}, {1, 1}, 64}};
  Cases cases;
  for (size_t i = 0; i < layouts.size(); ++i) {
    const Sliding& s = layouts[i];
    const Input x = reals(s.image);
    const Input w = reals({s.filters, s.kernel[0], s.kernel[1], s.image[3]});
    const Input dy = reals({s.image[0], s.count(0), s.count(1), s.filters});
    cases.push_back({"conv2d", {x, w}, {{"stride", s.stride}, {"padding", s.padding}}});
    if (i >= kWithGradientOps) continue;
    cases.push_back({"conv2d_input_gradient", {dy, w}, s.with("shape", x.shape)});
    cases.push_back({"conv2d_weight_gradient", {x, dy}, s.with("shape", w.shape)});
  }
  return cases;
}

Cases sample_gradient_cases() {
  const std::vector<Sliding> layouts{
      {{1, 1, 1, 1}, {1, 1}, {1, 1}, {0, 0}, 1},    {{2, 7, 6, 3}, {3, 2}, {2, 1}, {1, 0}, 5},
      {{2, 9, 11, 2}, {2, 2}, {3, 4}, {2, 1}, 3},   {{3, 2, 2, 3}, {5, 5}, {1, 1}, {2, 2}, 4},
      {{5, 5, 5, 7}, {1, 1}, {1, 1}, {0, 0}, 9},    {{2, 8, 8, 16}, {1, 1}, {2, 2}, {0, 0}, 32},
      {{3, 28, 28, 1}, {8, 8}, {2, 2}, {3, 3}, 16}, {{3, 13, 13, 16}, {4, 4}, {2, 2}, {0, 0}, 32},
      {{3, 32, 32, 3}, {3, 3}, {1, 1}, {1, 1}, 32}, {{2, 16, 16, 32}, {3, 3}, {1, 1}, {1, 1}, 64},
      {{2, 8, 8, 64}, {3, 3}, {1, 1}, {1, 1}, 64},  {{2, 7, 5, 64}, {3, 3}, {2, 2}, {1, 1}, 130},
      {{67, 5, 4, 33}, {3, 2}, {1, 2}, {0, 1}, 17}};
  Cases cases;
  for (const Sliding& s : layouts) {
    cases.push_back({"conv2d_sample_gradients",
                     {reals(s.image), reals({s.image[0], s.count(0), s.count(1), s.filters})},
                     s.with("shape", {s.filters, s.kernel[0], s.kernel[1], s.image[3]}),
                     Check::kForwardOnly});
  }
  return cases;
}

// A random table, in which every other column that the first draws reach ties with one of them.
Case discrete_case(const Shape& shape, int64_t offset) {
  constexpr int64_t kNonce = -(int64_t{1} << 44) - 1;
  constexpr uint32_t kColumns = TENON_DISCRETE_COLUMNS;
  std::vector<double> source = ints({TENON_DISCRETE_SIZE}, -0x1p31, 0x1p31).make(offset).values;
  SecureKey key{};
  for (size_t i = 0; i < key.size(); ++i) key[i] = static_cast<int32_t>(source[i]);
  for (const uint64_t word :
       reference_stream(key, kNonce, offset * TENON_DISCRETE_DRAWS / 2, kColumns / 2)) {
    for (const auto bits : {static_cast<uint32_t>(word), static_cast<uint32_t>(word >> 32)}) {
      if (bits % 2 != 0) continue;
      source[TENON_DISCRETE_ENTRIES + bits % kColumns] = static_cast<int32_t>(bits ^ 0x555);
    }
  }
  return {"secure_discrete",
          {listed({TENON_DISCRETE_SIZE}, source, TENON_I32), listed({}, {kNonce}, TENON_I64)},
          {{"shape", shape}, {"offset", offset}}};
}

Cases stream_cases() {
  // The block counter passes 2^32 at element 2^35 of the bits, and at 2^36 of the normals.
  constexpr int64_t kFar = int64_t{1} << 36;
  const std::vector<std::pair<Shape, int64_t>> pieces{{{}, 0},
                                                      {{1}, 7},
                                                      {{2}, 15},
                                                      {{16}, 16},
                                                      {{3, 5, 7}, 0},
                                                      {{33, 31}, 3},
                                                      {{1025}, 8},
                                                      {{999}, kFar / 2 - 501},
                                                      {{4096}, kFar - 2048},
                                                      {{777}, kFar - 33},
                                                      {{130}, 5 * kFar + 1},
                                                      {{28996, 16}, 48},
                                                      {{300007}, 5}};
  Cases cases;
  for (const char* op : {"secure_bits", "secure_normal"}) {
    for (const auto& [shape, offset] : pieces) {
      const double nonce = static_cast<double>(std::ssize(cases) - 3) * (0x1p44 + 1);
      cases.push_back({op,
                       {ints({8}, -0x1p31, 0x1p31), listed({}, {nonce}, TENON_I64)},
                       {{"shape", shape}, {"offset", offset}}});
    }
  }
  for (const auto& [shape, offset] : pieces) cases.push_back(discrete_case(shape, offset));
  return cases;
}

Cases window_cases() {
  const std::vector<Sliding> layouts{
      {{3, 8, 6, 16}, {2, 2}, {2, 2}, {0, 0}}, {{2, 3, 3, 5}, {3, 3}, {1, 1}, {0, 0}},
      {{2, 6, 4, 1}, {3, 1}, {3, 1}, {0, 0}},  {{2, 7, 7, 8}, {2, 2}, {2, 2}, {0, 0}},
      {{2, 5, 6, 3}, {2, 2}, {1, 1}, {0, 0}},  {{2, 9, 8, 5}, {3, 3}, {2, 2}, {1, 1}},
      {{1, 7, 9, 2}, {2, 3}, {3, 1}, {1, 0}},  {{1, 1, 1, 1}, {2, 2}, {1, 1}, {1, 1}}};
  Cases cases;
  for (const Sliding& s : layouts) {
    const Attrs attrs = s.with("kernel", s.kernel);
    cases.push_back({"max_pool2d", {reals(s.image, -2, -1)}, attrs});
    cases.push_back({"avg_pool2d", {reals(s.image)}, attrs});
  }
  // The last window overhangs, would start in the padding, and is larger than the image.
  for (const Sliding& s :
       {layouts[3], layouts[5], layouts[6], Sliding{{2, 3, 5, 4}, {2, 2}, {2, 2}, {1, 1}},
        Sliding{{2, 2, 6, 3}, {3, 3}, {2, 2}, {0, 0}}}) {
    Attrs attrs = s.with("kernel", s.kernel);
    attrs.emplace_back("ceil_mode", true);
    cases.push_back({"max_pool2d", {reals(s.image, -2, -1)}, attrs});
    cases.push_back({"avg_pool2d", {reals(s.image)}, attrs});
    attrs.emplace_back("count_include_pad", false);
    cases.push_back({"avg_pool2d", {reals(s.image)}, attrs});
  }
  for (const Sliding& s : {layouts[0], layouts[4], layouts[5], layouts[6]}) {
    const Shape patches{s.image[0], s.count(0), s.count(1), s.kernel[0], s.kernel[1], s.image[3]};
    cases.push_back({"max_pool2d", {wholes(s.image)}, s.with("kernel", s.kernel)});
    cases.push_back({"unfold", {reals(s.image)}, s.with("kernel", s.kernel)});
    cases.push_back({"fold", {reals(patches)}, s.with("shape", s.image)});
  }
  return cases;
}

Cases statistic_cases() {
  const auto normalize = [](const Input& x, const Shape& axes) {
    return Case{"normalize", {x}, {{"axes", axes}, {"epsilon", 1e-5}}};
  };
  const auto entropy = [](const Input& logits, double smoothing) {
    const Input classes = ints({logits.shape[0]}, 0, static_cast<double>(logits.shape[1]));
    return Case{"softmax_cross_entropy", {logits, classes}, {{"label_smoothing", smoothing}}};
  };
  return {normalize(reals({33, 10}), {0}),
          normalize(reals({5, 7, 3, 6}), {0, 1, 2}),
          normalize(reals({16, 16, 16, 32}), {0, 1, 2}),
          normalize(reals({9, 131}), {1}),
          normalize(reals({3, 9001}), {1}),
          normalize(reals({3, 25, 4, 2}), {1, 3}),
          normalize(reals({2, 700, 4, 3}), {1, 3}),
          normalize(reals({2, 420, 2, 5}, 9999, 10001), {1, 3}),
          normalize(reals({1, 4}), {0}),
          normalize(reals({513, 8}, 9999, 10001), {0}),
          normalize(listed({3, 2}, {7, 0, 7, 0, 7, 0}), {0}),
          entropy(reals({256, 10}, -4, 4), 0),
          entropy(reals({37, 18}, -4, 4), 0.2),
          entropy(reals({1, 2}), 1),
          entropy(reals({5, 1}), 0.1),
          entropy(reals({19, 1023}, -8, 8), 0),
          entropy(reals({2, 20011}), 0.1),
          entropy(reals({9, 7}, -1000, 1000), 0),
          entropy(reals({9, 7}, 9990, 10000), 0.1),
          {"softmax_cross_entropy",
           {listed({1, 3}, {-kInf, 1, 2}), listed({1}, {1}, TENON_I32)},
           {{"label_smoothing", 0.0}}}};
}

}  // namespace

Tensor Input::make(uint64_t seed) const {
  Tensor tensor = random_tensor(shape, seed, low, high, whole ? TENON_I64 : dtype);
  tensor.dtype = dtype;
  for (size_t i = 0; i < listed.size(); ++i) tensor.values.at(i) = round_to(dtype, listed[i]);
  return tensor;
}

const std::map<std::string, Cases>& op_cases() {
  static const std::map<std::string, Cases> kFamilies{
      {"pointwise", pointwise_cases()},   {"shapes", shape_cases()},
      {"indexing", indexing_cases()},     {"reductions", reduction_cases()},
      {"matmul", matmul_cases()},         {"convolutions", convolution_cases()},
      {"windows", window_cases()},        {"statistics", statistic_cases()},
      {"streams", stream_cases()},        {"sample gradients", sample_gradient_cases()},
      {"recurrent", recurrent_cases()},   {"short recurrent", short_recurrent_cases()},
      {"attention", attention_cases()},   {"fast products", fast_product_cases()},
      {"similarity", similarity_cases()}, {"short similarity", short_similarity_cases()},
      {"resampling", resampling_cases()}, {"grouped convolutions", grouped_convolution_cases()}};
  return kFamilies;
}

}  // namespace tenon::conformance
