// Graphs that cannot be built, differentiated or compiled.
#include "passes/planner.hpp"

namespace tenon::test {
namespace {

using Errors = PlannerTest;

TEST_F(Errors, AnOpWithNoKernelAndNoDecompositionNamesItselfAndTheBackend) {
  assign("y", emit("test.opaque", {input("x", {3})}));
  EXPECT_TRUE(refuses([&] { compile(); }, TENON_ERROR_UNSUPPORTED, {"test.opaque", "planner"}));
}

TEST_F(Errors, AnOpWithNoGradientIsNamed) {
  const Value x = input("x", {3});
  EXPECT_TRUE(refuses([&] { differentiate(emit("test.opaque", {x}), x, {x}); },
                      TENON_ERROR_UNSUPPORTED, {"test.opaque has no gradient"}));
  EXPECT_NO_THROW(differentiate(x * stop_gradient(emit("test.opaque", {x})), x, {x}));
}

TEST_F(Errors, ADecompositionThatNeverEndsIsRefused) {
  const Value x = input("x", {3});
  const Value y = emit("test.endless", {x});
  assign("y", y);
  const std::vector<std::string> parts{"test.endless", "never ends"};
  EXPECT_TRUE(refuses([&] { compile(); }, TENON_ERROR_INPUT, parts));
  EXPECT_TRUE(refuses([&] { differentiate(y, x, {x}); }, TENON_ERROR_INPUT, parts));
}

TEST_F(Errors, AStateIsAssignedOnce) {
  assign("y", input("a", {3}));
  assign("y", input("b", {3}));
  EXPECT_TRUE(refuses([&] { compile(); }, TENON_ERROR_INPUT, {"'y' is assigned twice"}));
}

TEST_F(Errors, AStateHasOneType) {
  assign("x", sum(input("x", {3})));
  EXPECT_TRUE(refuses([&] { compile(); }, TENON_ERROR_INPUT, {"'x'", "f32 [3]", "f32 []"}));
}

TEST_F(Errors, ShapeRulesNameTheOpAndTheCause) {
  const Value x = input("x", {2, 3});
  const Value other = input("other", {4, 5});
  const Value whole = input("whole", {2, 3}, TENON_I32);
  const Value classes = input("classes", {2}, TENON_I32);
  const auto heads = [&](int64_t count) { return input(text("heads", count), {2, 5, count, 8}); };
  const Value images = input("images", {1, 4, 4, 3});
  const Value weight = input("weight", {8, 3, 3, 3});
  const auto sliding = [](const char* name, const Shape& value, const Shape& stride = {1, 1},
                          const Shape& padding = {0, 0}) {
    return Attrs{{name, value}, {"stride", stride}, {"padding", padding}};
  };
  const Attrs convolution{{"stride", Shape{1, 1}}, {"padding", Shape{0, 0}}};
  const auto strided = [](int64_t stride) {
    return Attrs{{"shape", Shape{3}}, {"offset", 2}, {"strides", Shape{stride}}};
  };
  const struct {
    std::string op;
    Values inputs;
    Attrs attrs;
    const char* cause;
  } refusals[] = {
      {"add", {x}, {}, "takes 2 inputs, not 1"},
      {"add", {x, other}, {}, "[2, 3] and [4, 5]"},
      {"add", {x, whole}, {}, "f32 and i32"},
      {"exp", {whole}, {}, "needs reals"},
      {"mod", {x, x}, {}, "needs integers"},
      {"uniform", {whole}, {}, "needs i64"},
      {"cast", {x}, {}, "'dtype' is missing"},
      {"cast", {x}, {{"dtype", 99}}, "unknown dtype 99"},
      {"constant", {}, {{"dtype", TENON_U8}, {"shape", Shape{}}, {"value", 256}}, "fit in u8"},
      {"iota", {}, {{"dtype", TENON_I32}, {"shape", Shape{2}}, {"axis", 1}}, "no axis 1"},
      {"reshape", {x}, {{"shape", Shape{7}}}, "[2, 3] and [7]"},
      {"reshape", {x}, {{"shape", Shape{-2, -3}}}, "is empty"},
      {"broadcast", {x}, {{"shape", Shape{3}}}, "does not broadcast"},
      {"broadcast", {x}, {{"shape", Shape{INT64_MAX, 2, 3}}}, "too large"},
      {"view", {x}, strided(2), "reaches past"},
      {"view", {x}, strided(INT64_MAX), "reaches past"},
      {"view", {x}, strided(-1), "negative"},
      {"transpose", {x}, {{"axes", Shape{1, 1}}}, "each axis"},
      {"slice", {x}, {{"axis", 1}, {"start", 2}, {"count", 2}}, "reach past axis 1"},
      {"pad", {x}, {{"axis", 0}, {"before", -1}, {"after", 0}}, "'before'"},
      {"concat", {}, {{"axis", 0}}, "at least 1 input"},
      {"concat", {x, other}, {{"axis", 0}}, "only on axis 0"},
      {"gather", {x, x}, {{"axis", 0}}, "must be integers"},
      {"scatter_add", {other, classes}, {{"axis", 0}, {"size", 3}}, "indices' shape [2]"},
      {"reduce_sum", {x}, {{"axes", Shape{1, 0}}}, "must ascend"},
      {"matmul", {x, other}, {}, "inner lengths"},
      {"matmul", {images, images}, {}, "two matrices"},
      {"conv2d", {x, weight}, convolution, "4 axes"},
      {"conv2d", {images, input("grey", {8, 3, 3, 1})}, convolution, "channels"},
      {"conv2d_weight_gradient", {images, images}, sliding("shape", {8, 3, 3, 3}), "[1, 2, 2, 8]"},
      {"unfold", {images}, sliding("kernel", {5, 1}), "larger than the images"},
      {"avg_pool2d", {images}, sliding("kernel", {2, 2}, {0, 1}), "'stride'"},
      {"max_pool2d", {images}, sliding("kernel", {2, 2}, {1, 1}, {2, 0}), "more than half"},
      {"normalize", {x}, {{"axes", Shape{0}}, {"epsilon", -1.0}}, "'epsilon'"},
      {"softmax_cross_entropy", {other, classes}, {{"label_smoothing", 0.0}}, "i32 [4]"},
      {"softmax_cross_entropy", {x, classes}, {{"label_smoothing", 2.0}}, "from 0 to 1"},
      {"attention", {heads(4), heads(3), heads(3), classes}, {{"scale", 1.0}}, "no multiple"},
      {"attention", {heads(4), heads(2), heads(4), classes}, {{"scale", 1.0}}, "the values"},
      {"attention", {heads(1), heads(1), heads(1), x}, {{"scale", 1.0}}, "the lengths"},
      {"attention", {heads(1), heads(1), heads(1), classes}, {{"scale", 0.0}}, "'scale'"},
      {"attention",
       {heads(1), heads(1), heads(1), classes},
       {{"scale", 1.0}, {"dropout", 0.1}},
       "5 inputs"},
  };
  for (const auto& refusal : refusals) {
    const std::string name = "tenon." + refusal.op;
    EXPECT_TRUE(refuses([&] { Graph(graph).emit(name.c_str(), refusal.inputs, refusal.attrs); },
                        TENON_ERROR_INPUT, {name, refusal.cause}))
        << name << ": " << refusal.cause;
  }
}

}  // namespace
}  // namespace tenon::test
