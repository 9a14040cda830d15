// model.h on arrays in memory.
#include "tenon/model.hpp"

#include <dlpack/dlpack.h>

#include <cmath>
#include <numeric>

#include "training/fixtures.hpp"

namespace tenon::test {
namespace {

class SavedModels : public Training {
 protected:
  Model open(const Settings& settings) {
    train(settings);
    device_.emplace(training_context().get(), options.device);
    auto given = sized<tenon_model_options>();
    given.device = device_->get();
    return {training_context(), folder, given};
  }

 private:
  std::optional<OpenDevice> device_;
};
TENON_ON_EVERY_DEVICE(SavedModels);

template <class T>
Samples samples_of(const Model& model, std::vector<T> values, Shape shape) {
  const DLDataType type{std::is_integral_v<T> ? kDLUInt : kDLFloat, 8 * sizeof(T), 1};
  const auto axes = static_cast<int32_t>(shape.size());
  const tenon_tensor tensor{.version = {1, 0},
                            .dl_tensor = {values.data(), {kDLCPU, 0}, axes, type, shape.data()}};
  return {model.get(), tensor};
}

Model::OnRows append_to(std::vector<float>& all) {
  return [&all](int64_t first, int64_t columns, std::span<const float> values) {
    EXPECT_EQ(first * columns, std::ssize(all));
    all.insert(all.end(), values.begin(), values.end());
  };
}

TEST_P(SavedModels, AnyNumberOfRowsGetsTheLayersOwnArithmetic) {
  const Model model = open({{"model.layers", R"([{ type = "dense", units = 3, bias = false }])"},
                            {"train.precision", "fp32"}});
  const std::vector<float> weight = weights().at("0.weight");
  for (const int64_t rows : {1, 25013, 7, 7}) {
    std::vector<float> inputs(rows * 4);
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = std::sin(static_cast<float>(i));
    std::vector<float> logits;
    model.predict(samples_of(model, inputs, {rows, 4}), false, append_to(logits));
    ASSERT_EQ(std::ssize(logits), rows * 3);
    for (int64_t i = 0; i < rows * 3; ++i) {
      double expected = 0;
      for (int k = 0; k < 4; ++k) expected += double{inputs[i / 3 * 4 + k]} * weight[i % 3 * 4 + k];
      ASSERT_NEAR(logits[i], expected, 1e-5) << i;
    }
  }
}

TEST_P(SavedModels, ImagesComeAndGoWithTheirChannelsFirst) {
  const Model model =
      open({{"data", R"({ source = "random", kind = "pixels", shape = [2, 3, 4], classes = 3 })"},
            {"model.layers", R"([{ type = "flatten" }, { type = "dense", units = 3 }])"}});
  std::vector<uint8_t> pixels(2 * 24);
  std::iota(pixels.begin(), pixels.end(), 0);
  std::vector<float> flat;
  model.embed(samples_of(model, pixels, {2, 4, 2, 3}), "", append_to(flat));
  ASSERT_EQ(flat.size(), pixels.size());
  for (size_t i = 0; i < flat.size(); ++i) EXPECT_NEAR(flat[i] * 255, pixels[i], 1e-3);

  EXPECT_TRUE(fails([&] { samples_of(model, pixels, {2, 3, 2, 4}); }, TENON_ERROR_INPUT,
                    {"uint8 [2, 3, 2, 4]", "rows of u8 [4, 2, 3]"}));
}

TEST_P(SavedModels, TheCallersFailureEndsTheCall) {
  const Model model = open({});
  const Samples samples = samples_of(model, std::vector<float>(4), {1, 4});
  const auto refuse = [](int64_t, int64_t, std::span<const float>) { require(false, "no room"); };
  EXPECT_TRUE(fails([&] { model.predict(samples, true, refuse); }, TENON_ERROR_INPUT, {"no room"}));
}

}  // namespace
}  // namespace tenon::test
