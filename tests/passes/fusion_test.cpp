// The numbers of kernels, and of passes over memory, that fusion must reach.
#include <cmath>

#include "passes/planner.hpp"

namespace tenon::test {
namespace {

class Fusion : public PlannerTest {
 protected:
  const Shape images{64, 32, 32, 32};

  // How many times the loops move a tensor the size of the images, to the nearest quarter.
  double passes(const Work& work) const {
    return std::round(static_cast<double>(work.loop_bytes) / element_count(images)) / 4;
  }

  Value batch_norm(Value x) {
    const Value y = emit("tenon.normalize", {x}, {{"axes", Shape{0, 1, 2}}, {"epsilon", 1e-5}});
    return y * input("scale", {32}) + input("shift", {32});
  }
  static Value pool(const char* op, Value x) {
    return emit(op, {x},
                {{"kernel", Shape{2, 2}}, {"stride", Shape{2, 2}}, {"padding", Shape{0, 0}}});
  }
  Value convolve(Value x, const char* weight) {
    return emit("tenon.conv2d", {x, input(weight, {32, 3, 3, 32})},
                {{"stride", Shape{1, 1}}, {"padding", Shape{1, 1}}});
  }
  void assign_with_gradients(Value output, const Values& inputs) {
    assign("output", output);
    const Values gradients = differentiate(output, input("seed", output.shape()), inputs);
    for (size_t i = 0; i < gradients.size(); ++i) assign(text("gradient", i), gradients[i]);
  }
};

TEST_F(Fusion, AChainOfViewsAndPointwiseOpsIsOneLoop) {
  const Value x = transpose(reshape(input("x", {6, 40}), {6, 5, 8}), {2, 0, 1});
  assign("y", tanh(slice(x, 0, 1, 4) * input("scale", {5})) + 1);
  EXPECT_EQ(compile().loops, 1);
}

TEST_F(Fusion, PaddingIsOneLoop) {
  assign("y", pad(input("x", {6, 40}), 1, 2, 3) + 1);
  EXPECT_EQ(compile().loops, 1);
}

TEST_F(Fusion, AnAdamUpdateIsOneLoopInPlace) {
  const Value gradient = input("gradient", images);
  const Value first = input("first", images) * 0.9 + gradient * 0.1;
  const Value second = input("second", images) * 0.999 + gradient * gradient * 0.001;
  assign("first", first);
  assign("second", second);
  assign("weight", input("weight", images) - input("rate", {}) * first / (sqrt(second) + 1e-8));
  const Work work = compile();
  EXPECT_EQ(work.loops, 1);
  EXPECT_EQ(passes(work), 4 + 3);
}

TEST_F(Fusion, NoiseJoinsItsReader) {
  const Value noise =
      secure_normal(input("key", {8}, TENON_I32), input("step", {}, TENON_I64), {40});
  assign("fused", sum(input("x", {6, 40}), {0}) + noise);
  EXPECT_EQ(compile().loops, 1);
}

TEST_F(Fusion, CrossEntropyAndItsGradientAreOneLoop) {
  const Value logits = input("logits", {256, 10});
  assign_with_gradients(emit("tenon.softmax_cross_entropy", {logits, input("y", {256}, TENON_I32)},
                             {{"label_smoothing", 0.1}}),
                        {logits});
  EXPECT_EQ(compile().loops, 1);
}

TEST_F(Fusion, BatchNormReadsItsInputTwice) {
  assign("y", relu(batch_norm(input("x", images))));
  const Work work = compile();
  EXPECT_EQ(work.loops, 2);
  EXPECT_EQ(passes(work), 2 + 1);
}

TEST_F(Fusion, BatchNormBetweenConvolutionsTakesTwoLoopsEachWay) {
  const Value x = input("x", images);
  const Value y = convolve(relu(batch_norm(convolve(x, "first"))), "second");
  const Values gradients = differentiate(
      y, y, {input("first", {32, 3, 3, 32}), input("scale", {32}), input("shift", {32})});
  for (size_t i = 1; i < gradients.size(); ++i) assign(text("gradient", i), gradients[i]);
  assign("size", sum(gradients[0]));
  const Work work = compile();
  EXPECT_EQ(work.loops, 2 + 2 + 1);
  EXPECT_EQ(passes(work), (1 + 2) + (2 + 3));
}

TEST_F(Fusion, AReluAfterAProductKeepsOnlyItsResult) {
  const Value weight = input("weight", {32, 32});
  const Value hidden = relu(matmul(input("x", {65536, 32}), weight) + input("bias", {32}));
  const Value y = matmul(hidden, input("head", {32, 32}));
  assign("gradient", differentiate(y, y, {weight})[0]);
  const Session session(device.get());
  session.compile(graph);
  // The hidden layer, its gradient and their product; never the first product as well.
  EXPECT_EQ(session.usage().arena_bytes, 3 * hidden.bytes());
}

TEST_F(Fusion, ATilingPoolNeedsNoMemoryAtFullSize) {
  const Value x = input("x", images);
  assign_with_gradients(pool("tenon.max_pool2d", relu(x + input("bias", {32}))), {x});
  const Work work = compile();
  EXPECT_LE(work.loops, 2);
  EXPECT_LE(passes(work), 3 + 4 * 0.25);
}

TEST_F(Fusion, WhatNoStateNeedsIsDropped) {
  const Value x = input("x", {8, 8});
  matmul(x, x);
  assign("y", -x);
  EXPECT_EQ(compile().products, 0);
}

TEST_F(Fusion, EqualExpressionsAreComputedOnce) {
  const Value x = input("x", {8, 8});
  assign("y", matmul(x, exp(x)) + matmul(stop_gradient(x), exp(x)));
  EXPECT_EQ(compile().products, 1);
}

TEST_F(Fusion, UnderBf16ProductsAndActivationsAreNarrow) {
  assign("y", sum(convolve(relu(batch_norm(convolve(input("x", images), "first"))), "second")));
  const Work work = compile(TENON_PRECISION_BF16);
  EXPECT_EQ(work.product_operands, std::vector<tenon_dtype>(6, TENON_BF16));
  // Narrowing the images, the norm's three passes, and the sum.
  EXPECT_EQ(passes(work), 1.5 + 3 * 0.5 + 0.5);
}

}  // namespace
}  // namespace tenon::test
