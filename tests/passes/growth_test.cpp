// Compiling a step takes time in proportion to the model's layers.
#include <ctime>

#include "support/devices.hpp"

namespace tenon::test {
namespace {

// Of this thread alone, so that a busy machine adds little.
double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

// Residual blocks with a norm, trained with momentum.
double seconds_for_each_block(int blocks) {
  tenon_device* const device = shared_device("cpu");
  const double start = thread_seconds();
  const OwnedGraph graph(shared_context().get());
  Value x = state(graph, "x", TENON_F32, {64, 256});
  Values weights;
  for (int block = 0; block < blocks; ++block) {
    weights.push_back(state(graph, text("weight", block), TENON_F32, {256, 256}));
    const Value normed = emit("tenon.normalize", {x}, {{"axes", Shape{1}}, {"epsilon", 1e-5}});
    x = x + relu(matmul(normed, weights.back()));
  }
  const Values gradients = differentiate(x, x, weights);
  const Value rate = exp(state(graph, "rate", TENON_F32, {}));
  for (int block = 0; block < blocks; ++block) {
    const std::string name = text("velocity", block);
    const Value velocity = state(graph, name, TENON_F32, {256, 256}) * 0.9 + gradients[block];
    assign(name, velocity);
    assign(text("weight", block), weights[block] - rate * velocity);
  }
  Session(device).compile(graph);
  return (thread_seconds() - start) / blocks;
}

// Caches alone make a deep model's block somewhat slower. A quadratic step makes it many times so.
TEST(Growth, ABlockOfADeepModelCompilesAsQuicklyAsOneOfAShallowModel) {
  const double shallow = std::min(seconds_for_each_block(50), seconds_for_each_block(50));
  EXPECT_LT(seconds_for_each_block(1500), 3 * shallow);
}

}  // namespace
}  // namespace tenon::test
