// The CPU's regions, with more threads than the machine may have. All numbers are small and whole,
// so every result is exact.
#include <random>

#include "conformance/random_graph.hpp"
#include "device.hpp"
#include "registry/loading/open_device.hpp"

namespace tenon::test {
namespace {

using Term = Twin::Term;

void expect_exact(const Twins& twins, int threads) {
  tenon_device device = *shared_device("cpu");
  detail::wrap(std::make_unique<cpu::CpuDevice>(threads), device.calls);
  const std::unique_ptr<void, void (*)(void*)> open(device.calls.self, device.calls.close);
  const TwinSession session(&device, twins, session_options(TENON_PRECISION_FP32));
  for (size_t i = 0; i < twins.size(); ++i) {
    const StateValues got = session.run(i);
    for (const auto& [name, state] : twins[i].states()) {
      if (name == kInexactState) continue;
      EXPECT_TRUE(matches(got.at(name), *state.after, [](auto&, size_t) { return 0; }))
          << twins[i].full_name(name) << " on " << threads << " threads" << twins[i].listing();
    }
  }
}

// One step of gradient descent on a perceptron, which may start with a convolution.
void build_step(Twin& t, uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto length = [&](int64_t most) {
    return std::uniform_int_distribution<int64_t>(1, random() % 3 == 0 ? most / 4 : most)(random);
  };
  const auto signs = [&](const std::string& name, const Shape& shape) {
    Tensor tensor = random_tensor(shape, random(), -1, 2, TENON_I32);
    tensor.dtype = TENON_F32;
    return t.input(name, tensor);
  };
  Twin::Terms weights;
  const auto weight = [&](const Shape& shape) {
    return weights.emplace_back(signs(text("weight", weights.size()), shape));
  };
  const auto activated = [&](Term x) {
    return t.apply("relu", {t.apply("add", {x, t.broadcast(weight({x->shape.back()}), x->shape)})});
  };

  const int64_t batch = length(160);
  const bool convolves = seed % 3 == 0;
  Term x = signs("x", convolves ? Shape{batch, 4, 4, length(24)} : Shape{batch, length(200)});
  if (convolves) {
    const Attrs same{{"stride", Shape{1, 1}}, {"padding", Shape{1, 1}}};
    x = activated(t.apply("conv2d", {x, weight({length(24), 3, 3, x->shape[3]})}, same));
    x = t.reshape(x, {batch, 16 * x->shape[3]});
  }
  for (const int64_t units : {length(200), length(120)}) {
    x = activated(t.apply("matmul", {x, weight({units, x->shape[1]})}, {{"transpose_b", true}}));
  }
  const Twin::Terms gradients = t.gradients(x, signs("seed", x->shape), weights);
  t.assign("y", x);
  for (size_t i = 0; i < weights.size(); ++i) {
    t.assign(text("weight", i), t.apply("sub", {weights[i], gradients[i]}));
  }
}

TEST(CpuRegions, TrainingStepsAreExact) {
  Twins twins;
  for (uint64_t seed = 0; seed < 24; ++seed) build_step(twins.emplace_back(text(seed)), seed);
  for (const int threads : {1, 2, 3, 16}) expect_exact(twins, threads);
}

TEST(CpuRegions, RandomGraphsAreExact) {
  Twins twins;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    build_random_graph(twins.emplace_back(text("graph ", seed)), seed);
  }
  for (const int threads : {3, 16}) expect_exact(twins, threads);
}

}  // namespace
}  // namespace tenon::test
