// Private training on rows that the test gives, with layers as a plugin's author might write them.
#pragma once

#include "training/fixtures.hpp"

namespace tenon::test {

using Numbers = std::vector<double>;

double norm_of(const Numbers& numbers);

// The loss is the output's dot product with the target, so the target is the output's gradient.
class PrivateTraining : public Training {
 protected:
  PrivateTraining();

  // Both have a row for each sample.
  static void set_rows(const Tensor& inputs, const Tensor& targets);
  void set_layer(const std::string& name);

  // The sum of the run's gradients, for all weights in the order of their names. By default the
  // run is one step on every row, with no noise and a divisor of 1.
  Numbers sums(const Settings& settings = {}) const;

  Settings defaults;
};

}  // namespace tenon::test

// Also on "mixed": the CPU, with the facts by which the host shapes a GPU's products.
#define TENON_WITH_EVERY_KIND_OF_PRODUCT(Suite)                                \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("cpu", "mixed", "cuda"), \
                           [](const auto& instance) { return instance.param; })
