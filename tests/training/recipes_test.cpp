// What a recipe may hold, and what is said when it is wrong.
#include "training/fixtures.hpp"

namespace tenon::test {
namespace {

class Recipes : public Training {
 protected:
  void edit(const std::string& from, const std::string& to) {
    recipe = kRecipe;
    recipe.replace(recipe.find(from), from.size(), to);
  }
};
// Recipes are checked before any device is used.
INSTANTIATE_TEST_SUITE_P(, Recipes, ::testing::Values("cpu"),
                         [](const auto& instance) { return instance.param; });

TEST_P(Recipes, MistakesAreNamedWithTheirLine) {
  struct Case {
    const char* from;
    const char* to;
    std::vector<std::string> message;
  };
  const std::vector<Case> cases{
      {"batch_size", "batchsize", {"recipe.toml:13:", "'batchsize'", "nearest is 'batch_size'"}},
      {"lr =", "learning_rate =", {":10:", "'learning_rate'", "nearest is 'lr'"}},
      {"units = 3", "unit = 3", {":6:", "'unit'", "nearest is 'units'"}},
      {"[optimizer]", "[optimiser]", {":8:", "nearest is 'optimizer'"}},
      {"[model]", "agument = []\n[model]", {":3:", "nearest is 'augment'"}},
      {"layers", "layer", {":4:", "nearest is 'layers'"}},
      {"\"dense\"", "\"dens\"", {":5:", "unknown layer", "nearest is 'dense'"}},
      {"relu", "rleu", {":5:", "nearest is 'relu'"}},
      {"adam", "rms", {":9:", "unknown optimizer", "nearest is 'rmsprop'"}},
      {"numbers", "mnsit", {":2:", "nearest is 'mnist'"}},
      {"fp32", "fp16", {":14:", "'precision' cannot be 'fp16'"}},
      {", units = 3", "", {":6:", "needs 'units'"}},
      {"type = \"adam\"", "", {":8:", "needs 'type'", "sgd"}},
      {"units = 3", "units = 0", {":6:", "at least 1"}},
      {"units = 3", "units = 2.5", {":6:", "whole number"}},
      {"0.02", "\"0.02\"", {":10:", "must be a number"}},
      {"0.02", "nan", {":10:", "finite"}},
      {"0.02", "-1", {":10:", "at least 0"}},
      {"0.02", "0,02", {":10:", "not valid TOML"}},
      {"units = 3", "units = 3, name = \"0\"", {":6:", "two layers have the name '0'"}},
      {"type = \"adam\"", "type = \"sgd\"\nnesterov = true", {":8:", "'momentum' above zero"}},
  };
  for (const Case& mistake : cases) {
    edit(mistake.from, mistake.to);
    EXPECT_TRUE(refuses({}, mistake.message)) << mistake.to;
  }
}

TEST_P(Recipes, OverridesAreCheckedToo) {
  EXPECT_TRUE(refuses({{"train.epoch", "2"}}, {"train.epoch=2", "nearest is 'epochs'"}));
  EXPECT_TRUE(refuses({{"epochs", "2"}}, {"table.key"}));
  EXPECT_TRUE(refuses({{"model.layers.2.units", "2"}}, {"2 entries", "no entry '2'"}));
  EXPECT_EQ(train({{"model.layers.0.units", "5"}})["parameters"], 5 * 5 + 6 * 3);
  EXPECT_TRUE(refuses({{"optimizer", "{ lr = 0.1 }"}}, {"needs 'type'"}));
}

TEST_P(Recipes, ShapeMismatchesNameTheLayer) {
  edit("\"dense\", units = 3", "\"conv2d\", channels = 3, kernel = 3");
  EXPECT_TRUE(refuses({}, {":6:", "layer 2 (conv2d)", "needs images", "vectors of 16 values"}));
  edit("\"dense\", units = 3", R"("residual", layers = [{ type = "dense", units = 3 }])");
  EXPECT_TRUE(refuses({}, {":6:", "3 values", "16 values", "shortcut"}));
  recipe = kRecipe;
  EXPECT_TRUE(refuses({{"data.mean", "[1, 2]"}}, {"'mean' has 2 numbers"}));
  EXPECT_TRUE(refuses({{"data.real_targets", "true"}}, {"use the loss \"mse\""}));
  EXPECT_TRUE(
      refuses({{"data.real_targets", "true"}, {"loss.type", "mse"}}, {"3 values", "1 value"}));
  EXPECT_TRUE(refuses({{"model.layers", R"([{ type = "relu" }])"}}, {"no parameters"}));
}

TEST_P(Recipes, ALabelOutOfRangeNamesItsRow) {
  EXPECT_TRUE(
      refuses({{"data.bad_row", "250"}}, {"targets.bin", "row 250 ", "label 7", "3 outputs"}));
  EXPECT_TRUE(refuses({{"data.bad_row", "250"}, {"data.test_rows", "0"}}, {"row 250 "}));
}

TEST_P(Recipes, BatchNormRefusesALastBatchOfOne) {
  edit("relu", "batch_norm");
  EXPECT_TRUE(refuses({{"data.rows", "33"}}, {"batch_norm", "last batch, of 1"}));
}

TEST_P(Recipes, WindowsFilesAndCapitalsGiveTheSameModel) {
  train();
  const std::string plain = model_bytes();
  edit("adam", "Adam");
  std::string saved = "\xEF\xBB\xBF";
  for (const char letter : recipe) saved += letter == '\n' ? "\r\n" : std::string(1, letter);
  recipe = saved;
  train();
  EXPECT_EQ(model_bytes(), plain);
}

TEST_P(Recipes, FilesPastTheLimitsAreRefused) {
  recipe = "\xFF\xFE[";
  EXPECT_TRUE(refuses({}, {"invalid utf-8"}));
  recipe = std::string((64 << 20) + 1, '#');
  EXPECT_TRUE(refuses({}, {"at most 64 MiB"}));
  recipe = "a = " + std::string(40, '[') + std::string(40, ']');
  EXPECT_TRUE(refuses({}, {"at most 32 deep"}));
  EXPECT_TRUE(fails([&] { Recipe{folder / "absent.toml"}; }, TENON_ERROR_INPUT, {"absent.toml"}));
  EXPECT_TRUE(fails([] { Recipe{"cifar"}; }, TENON_ERROR_INPUT, {"nearest is 'cifar10'"}));
}

}  // namespace
}  // namespace tenon::test
