// Products that are large enough for a GPU's own kernels, with and without padding to skip. Their
// factors are -1, 0 and 1, so every sum is exact.
#include <random>

#include "conformance/twin.hpp"
#include "tenon/nn.hpp"

namespace tenon::test {
namespace {

// Matrices [batch, rows, columns] on the host.
struct Matrices {
  Matrices(Shape dims, uint64_t seed) : shape(std::move(dims)), values(element_count(shape)) {
    std::mt19937_64 random(seed);
    // Few enough that sums stay below 256, up to which bf16 holds whole numbers.
    for (float& value : values) value = std::array{-1.F, 1.F, 0.F}[std::min<int>(random() % 8, 2)];
  }
  float at(int64_t matrix, int64_t row, int64_t column, bool turned = false) const {
    if (turned) std::swap(row, column);
    return values[(matrix * shape[1] + row) * shape[2] + column];
  }

  Shape shape;
  std::vector<float> values;
};

Value narrow(Value x) { return cast(cast(x, TENON_BF16), TENON_F32); }

// With an F32 result, as clipping has them.
Value wide_product(Value a, Value b, bool turns_a, bool turns_b) {
  return emit("tenon.matmul", {narrow(a), narrow(b)},
              {{"transpose_a", turns_a}, {"transpose_b", turns_b}, {"wide", true}});
}

class LargeProducts : public DeviceTest {
 protected:
  Value input(const std::string& name, const Matrices& matrices) {
    inputs[name] = matrices.values;
    return state(graph, name.c_str(), TENON_F32, matrices.shape);
  }

  void compile() {
    session = std::make_unique<Session>(device(), session_options(TENON_PRECISION_BF16));
    program = session->compile(graph);
    session->allocate();
  }
  void run() const {
    for (const auto& [name, values] : inputs) session->write(name.c_str(), values);
    session->run(program);
  }

  // At about a thousand places of the result [batch, rows, columns], the last among them.
  void expect(const std::string& name, const Shape& shape,
              const std::function<double(int64_t, int64_t, int64_t)>& wanted) const {
    const auto got = session->read<float>(name.c_str(), element_count(shape));
    ASSERT_TRUE(std::ranges::all_of(got, [](float x) { return x == std::round(x); })) << name;
    for (int64_t at = std::ssize(got) - 1; at >= 0; at -= std::ssize(got) / 1000 | 1) {
      const Shape place{at / (shape[1] * shape[2]), at / shape[2] % shape[1], at % shape[2]};
      ASSERT_EQ(got[at], wanted(place[0], place[1], place[2])) << name << " at " << text(place);
    }
  }

  OwnedGraph graph{shared_context().get()};
  std::unique_ptr<Session> session;
  tenon_program* program = nullptr;
  std::map<std::string, std::vector<float>> inputs;
};
TENON_ON_EVERY_DEVICE(LargeProducts);

double sum_over(int64_t count, const std::function<double(int64_t)>& term) {
  double total = 0;
  for (int64_t i = 0; i < count; ++i) total += term(i);
  return total;
}

TEST_P(LargeProducts, OfAnyShapeAndLayout) {
  // The batch, rows, columns and depth: many tiles, ragged edges, a split depth, and thin ones.
  const std::vector<Shape> sizes{{1, 9000, 776, 72},
                                 {1, 264, 136, 8200},
                                 {37, 200, 200, 104},
                                 {1, 12008, 16, 776},
                                 {1, 12008, 776, 16}};
  std::vector<std::function<void()>> checks;
  for (size_t i = 0; i < (on_gpu() ? 4 : 1) * sizes.size(); ++i) {
    const Shape& size = sizes[i % sizes.size()];
    const bool turns_a = (i & 1) != 0;
    const bool turns_b = (i & 2) != 0;
    const Shape shape{size[0], size[1], size[2]};
    const Matrices a(turns_a ? Shape{size[0], size[3], size[1]} : Shape{size[0], size[1], size[3]},
                     i);
    const Matrices b(turns_b ? Shape{size[0], size[2], size[3]} : Shape{size[0], size[3], size[2]},
                     99 + i);
    const Matrices c(shape, 999 + i);
    const Value x = input(text("a", i), a);
    const Value y = input(text("b", i), b);
    assign(text("wide", i).c_str(), wide_product(x, y, turns_a, turns_b));
    assign(text("followed", i).c_str(),
           cast(matmul(x, y, turns_a, turns_b) * 2 + input(text("c", i), c), TENON_F32));
    checks.emplace_back([=, this] {
      const auto product = [&](int64_t n, int64_t row, int64_t column) {
        return sum_over(size[3], [&](int64_t k) {
          return a.at(n, row, k, turns_a) * b.at(n, k, column, turns_b);
        });
      };
      expect(text("wide", i), shape, product);
      expect(text("followed", i), shape, [&](int64_t n, int64_t row, int64_t column) {
        return 2 * product(n, row, column) + c.at(n, row, column);
      });
    });
  }
  compile();
  run();
  for (const auto& check : checks) check();
}

struct ConvolutionSets {
  Shape images;
  Shape weights;
  Shape stride;
  Shape padding;
  int64_t sets;

  int64_t count(int axis) const {
    return (images[1 + axis] + 2 * padding[axis] - weights[1 + axis]) / stride[axis] + 1;
  }
  int64_t depth() const { return images[0] / sets * count(0) * count(1); }
  // From images [N, pixels, C].
  float patch(const Matrices& x, int64_t window, int64_t term) const {
    const int64_t tap = term / images[3];
    const int64_t row = window / count(1) % count(0) * stride[0] + tap / weights[2] - padding[0];
    const int64_t column = window % count(1) * stride[1] + tap % weights[2] - padding[1];
    if (row < 0 || row >= images[1] || column < 0 || column >= images[2]) return 0;
    return x.at(window / (count(0) * count(1)), row * images[2] + column, term % images[3]);
  }
};

// The last of several sets has NaNs, which must reach no other.
TEST_P(LargeProducts, OfAConvolutionsPatches) {
  // Whole steps; steps that end within a set; rows of tiles, with unlike axes; and a split depth.
  const std::vector<ConvolutionSets> cases{{{24, 16, 16, 64}, {64, 3, 3, 64}, {1, 1}, {1, 1}, 12},
                                           {{9, 12, 12, 128}, {104, 3, 3, 128}, {1, 1}, {1, 1}, 9},
                                           {{20, 15, 10, 64}, {264, 3, 5, 64}, {2, 1}, {1, 2}, 10},
                                           {{50, 13, 14, 64}, {256, 2, 3, 64}, {1, 2}, {0, 1}, 1}};
  std::vector<std::function<void()>> checks;
  for (size_t i = 0; i < cases.size(); ++i) {
    const ConvolutionSets& c = cases[i];
    Matrices x({c.images[0], c.images[1] * c.images[2], c.images[3]}, i);
    const Matrices dy({c.sets, c.depth(), c.weights[0]}, 99 + i);
    if (c.sets > 1) std::fill(x.values.end() - std::ssize(x.values) / c.sets, x.values.end(), NAN);
    const Values factors{
        narrow(reshape(input(text("x", i), x), c.images)),
        narrow(reshape(input(text("dy", i), dy), {c.images[0], c.count(0), c.count(1), -1}))};
    const Shape shape{std::max<int64_t>(c.sets - 1, 1), c.weights[0],
                      element_count(c.weights) / c.weights[0]};
    Attrs attrs{
        {"stride", c.stride}, {"padding", c.padding}, {"shape", c.weights}, {"sets", c.sets}};
    for (const char* kind : {"rounded", "wide"}) {
      const Value all = emit("tenon.batched_conv2d_weight_gradient", factors, attrs);
      assign(text(kind, i).c_str(), cast(slice(all, 0, 0, shape[0]), TENON_F32));
      attrs.emplace_back("wide", true);
      checks.emplace_back([=, this] {
        expect(text(kind, i), shape, [&](int64_t set, int64_t filter, int64_t term) {
          return sum_over(c.depth(), [&](int64_t k) {
            return dy.at(set, k, filter) * c.patch(x, set * c.depth() + k, term);
          });
        });
      });
    }
  }
  compile();
  run();
  for (const auto& check : checks) check();
}

class PaddedProducts : public LargeProducts {
 protected:
  static constexpr int64_t kSamples = 45;
  static constexpr int64_t kWidth = 328;
  static constexpr int64_t kUnits = 264;

  // What a private step does with a layer's input x and its output y.
  void build(int64_t tokens, const Matrices& given, const Matrices& weight) {
    const Value lengths = state(graph, "lengths", TENON_I32, {kSamples});
    const Value q = constant(graph, TENON_F32, {kSamples, tokens, 1, 8}, 1);
    assign("attended", emit("tenon.attention", {q, q, q, lengths},
                            {{"scale", 1.0}, {"causal", false}, {"dropout", 0.0}}));
    const auto masked = [&](Value x) { return select(nn::length_mask(lengths, x), x, 0); };
    const Value x = narrow(masked(input("x", given)));
    const Value w = reshape(input("w", weight), {kUnits, kWidth});
    const Value y = narrow(masked(matmul(x, w, false, true) + 1));
    const Value weights = reshape(state(graph, "weights", TENON_F32, {kSamples}), {kSamples, 1, 1});
    const auto cleared = [&](Value v) { return reshape(select(weights, v, 0), {-1, v.dim(2)}); };
    const auto gram = [](Value v) { return wide_product(v, v, false, true); };
    assign("gram", gram(x));
    assign("block", gram(slice(x, 2, 64, 200)));
    assign("formed", wide_product(y, x, true, false));
    assign("summed", wide_product(reshape(y, {-1, kUnits}), reshape(x, {-1, kWidth}), true, false));
    assign("weighted", wide_product(cleared(y), cleared(x * weights), true, false));
    assign("bias", sum(y, {1}));
    assign("total", sum(slice(x, 2, 0, 1), {1}));
  }

  void check(int64_t tokens, bool only_cheap_results = false) {
    const Matrices given({kSamples, tokens, kWidth}, 1);
    const Matrices weight({1, kUnits, kWidth}, 2);
    build(tokens, given, weight);
    compile();
    // A run with no padding leaves NaN wherever the next one skips.
    std::ranges::fill(inputs["x"], NAN);
    session->write("lengths", std::vector(kSamples, static_cast<int32_t>(tokens)));
    inputs["weights"].assign(kSamples, 1);
    run();

    std::vector<int32_t> lengths{0, 1, 8, 9, 16, 17, static_cast<int32_t>(tokens)};
    for (std::mt19937 random(tokens); lengths.size() < kSamples - 3;) {
      lengths.push_back(static_cast<int32_t>(random() % tokens));
    }
    lengths.resize(kSamples);
    session->write("lengths", lengths);
    inputs["x"] = given.values;
    for (int64_t n = 0; n < kSamples; ++n) inputs["weights"][n] = static_cast<float>(n % 3);
    run();

    const auto x = [&](int64_t n, int64_t t, int64_t c) {
      return t < lengths[n] ? given.at(n, t, c) : 0;
    };
    const auto outputs = [&](int64_t n, int64_t t, int64_t unit) {
      return 1 + sum_over(kWidth, [&](int64_t c) { return x(n, t, c) * weight.at(0, unit, c); });
    };
    std::map<std::array<int64_t, 3>, double> known;
    const auto y = [&](int64_t n, int64_t t, int64_t unit) {
      const auto [place, is_new] = known.try_emplace({n, t, unit});
      return is_new ? place->second = outputs(n, t, unit) : place->second;
    };
    const auto gram = [&](int64_t first, int64_t count) {
      return [=](int64_t n, int64_t s, int64_t t) {
        return sum_over(count, [&](int64_t c) { return x(n, s, first + c) * x(n, t, first + c); });
      };
    };
    const auto formed = [&](int64_t n, int64_t unit, int64_t c) {
      return sum_over(lengths[n],
                      [&](int64_t t) { return x(n, t, c) == 0 ? 0 : y(n, t, unit) * x(n, t, c); });
    };
    expect("gram", {kSamples, tokens, tokens}, gram(0, kWidth));
    expect("block", {kSamples, tokens, tokens}, gram(64, 200));
    expect("total", {kSamples, 1, 1}, [&](int64_t n, int64_t, int64_t) {
      return sum_over(tokens, [&](int64_t t) { return x(n, t, 0); });
    });
    if (only_cheap_results) return;
    expect("formed", {kSamples, kUnits, kWidth}, formed);
    expect("summed", {1, kUnits, kWidth}, [&](int64_t, int64_t unit, int64_t c) {
      return sum_over(kSamples, [&](int64_t n) { return formed(n, unit, c); });
    });
    expect("weighted", {1, kUnits, kWidth}, [&](int64_t, int64_t unit, int64_t c) {
      return sum_over(kSamples, [&](int64_t n) { return formed(n, unit, c) * (n % 3); });
    });
    expect("bias", {kSamples, 1, kUnits}, [&](int64_t n, int64_t, int64_t unit) {
      return sum_over(lengths[n], [&](int64_t t) { return y(n, t, unit); });
    });
  }
};
TENON_ON_EVERY_DEVICE(PaddedProducts);

TEST_P(PaddedProducts, Of128Tokens) { check(128); }
TEST_P(PaddedProducts, Of200Tokens) { check(200, !on_gpu()); }
TEST_P(PaddedProducts, Of272Tokens) { check(272, !on_gpu()); }
TEST_P(PaddedProducts, Of1024Tokens) {
  if (!on_gpu()) GTEST_SKIP() << "only a GPU's loops change with the size";
  check(1024, true);
}

}  // namespace
}  // namespace tenon::test
