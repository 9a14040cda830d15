// Writing and reading model.safetensors.
#include "training/fixtures.hpp"

namespace tenon::test {
namespace {

using WeightsFiles = Training;
TENON_ON_EVERY_DEVICE(WeightsFiles);

template <class Number>
std::string bytes_of(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

std::string safetensors(const std::string& header, const std::string& data) {
  return bytes_of<uint64_t>({header.size()}) + header + data;
}

std::string one_weight(const char* dtype, const std::string& data) {
  return safetensors(text(R"({"0.weight":{"dtype":")", dtype,
                          R"(","shape":[1,4],"data_offsets":[0,)", data.size(), "]}}"),
                     data);
}

// A model that keeps its four initial weights.
Settings four_weights() {
  return {{"model.layers", R"([{ type = "dense", units = 1, bias = false }])"},
          {"data.real_targets", "true"},
          {"loss.type", "mse"},
          {"optimizer.lr", "0"}};
}

TEST_P(WeightsFiles, ARoundTripKeepsEveryBit) {
  const auto first = train();
  const std::string saved = model_bytes();
  options.init_from = write("saved.safetensors", saved);
  const auto second = train({{"optimizer.lr", "0"}, {"train.seed", "5"}});
  EXPECT_EQ(model_bytes(), saved);
  EXPECT_EQ(second["test_loss"], first["test_loss"]);
}

TEST_P(WeightsFiles, OtherRealTypesAreConverted) {
  for (const std::string& file :
       {one_weight("F64", bytes_of<double>({1.5, -2, 0x1p-24, 0})),
        one_weight("F16", bytes_of<uint16_t>({0x3E00, 0xC000, 0x0001, 0})),
        one_weight("BF16", bytes_of<uint16_t>({0x3FC0, 0xC000, 0x3380, 0}))}) {
    options.init_from = write("start.safetensors", file);
    train(four_weights());
    EXPECT_EQ(weights().at("0.weight"), (std::vector<float>{1.5, -2, 0x1p-24, 0}));
  }
}

TEST_P(WeightsFiles, BadOnesAreNamedWithTheCause) {
  const std::string good = one_weight("F32", bytes_of<float>({1, 2, 3, 4}));
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "too short"},
      {"PK\3\4 and so on", "zip archive"},
      {good.substr(0, 20), "truncated"},
      {good.substr(0, good.size() - 1), "truncated"},
      {bytes_of<uint64_t>({UINT64_MAX}) + "{}", "limit is 4 MiB"},
      {safetensors("{oops", ""), "not valid JSON"},
      {safetensors(R"({"0.weight":3})", ""), "lacks a valid dtype"},
      {safetensors(R"({"__metadata__":{"tenon_format_version":"2"}})", ""), "newer Tenon"},
      {safetensors("{}", ""), "missing from the file: 0.weight"},
      {one_weight("F32", bytes_of<float>({1, 2, 3})), "does not fit its shape"},
      {one_weight("BF16", bytes_of<uint16_t>({0, 0, 0})), "does not fit its shape"},
      {one_weight("BF16", bytes_of<uint16_t>({0, 0xFF80, 0, 0})), "NaN or infinity"},
      {one_weight("F16", bytes_of<uint16_t>({0, 0, 0, 0x7E00})), "NaN or infinity"},
      {one_weight("I32", bytes_of<int32_t>({1, 2, 3, 4})), "is I32"},
      {one_weight("F32", bytes_of<float>({1, NAN, 3, 4})), "NaN or infinity"}};
  for (const auto& [file, cause] : cases) {
    options.init_from = write("bad.safetensors", file);
    EXPECT_TRUE(refuses(four_weights(), {"bad.safetensors", cause}));
  }
}

TEST_P(WeightsFiles, AnotherModelsFileListsTheDifferences) {
  train();
  options.init_from = write("other.safetensors", model_bytes());
  EXPECT_TRUE(refuses(four_weights(), {"not in the model: 0.bias, 2.bias, 2.weight",
                                       "0.weight is [16, 4] but must be [1, 4]"}));
}

TEST_P(WeightsFiles, AModelIsReplacedOnlyWhenAllowed) {
  write("model.safetensors", "earlier");
  options.overwrite = false;
  EXPECT_TRUE(refuses({}, {"exists already", "--overwrite"}));
  EXPECT_EQ(model_bytes(), "earlier");
}

}  // namespace
}  // namespace tenon::test
