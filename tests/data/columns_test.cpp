// The columns that arrays and tables give: row sources, extra columns, and a class for each token.
#include <cmath>

#include "data/test_host.hpp"

namespace tenon::data_test {
namespace {

using Reals = std::vector<float>;
using Integers = std::vector<int32_t>;

template <class T>
std::string npy_of(const std::string& type, const std::string& shape, const std::vector<T>& values,
                   bool by_column = false) {
  const std::string header =
      text("{'descr': '", type, "', 'fortran_order': ", by_column ? "True" : "False",
           ", 'shape': (", shape, ")}\n");
  std::string content(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  for (auto at = content.begin(); type[0] == '>' && at != content.end(); at += sizeof(T)) {
    std::reverse(at, at + sizeof(T));
  }
  return text("\x93NUMPY\1", std::string{0, static_cast<char>(header.size()), 0}, header, content);
}

class Columns : public InScratch {
 protected:
  Columns() {
    save("x", npy_of<float>("<f4", "2, 3", {1, 2, 3, 4, 5, 6}));
    save("y", npy_of<int64_t>("<i8", "2,", {0, 1}));
  }

  void save(const std::string& name, const std::string& content) const {
    write_file(scratch / (name + ".npy"), content);
  }
  Loaded arrays(const Settings& settings = {}) const { return load("arrays", scratch, settings); }
  Loaded table(const std::string& content, const Settings& settings) const {
    write_file(scratch / "rows.csv", content);
    return load("table", scratch / "rows.csv", settings);
  }
};

TEST_F(Columns, AnArrayStaysWhereItIsAndIsConvertedOnReading) {
  save("x", npy_of<int16_t>(">i2", "2, 3", {1, 4, -2, 5, 300, 6}, true));
  const Loaded loaded = arrays();
  ASSERT_EQ(loaded.error, "");
  EXPECT_TRUE(loaded.train_inputs.is_row_source);
  EXPECT_EQ(loaded.train_inputs.kind, TENON_KIND_NUMBERS);
  EXPECT_EQ(loaded.train_inputs.values<float>(), (Reals{1, -2, 300, 4, 5, 6}));
  EXPECT_EQ(loaded.train_targets.kind, TENON_KIND_CLASSES);
}

TEST_F(Columns, TheFirstBadRowIsNamedInEitherOrderOfAxes) {
  const std::vector<double> values{0, 0, NAN, 0, 1e39, 0, 0, 0, 0};
  save("x", npy_of("<f8", "3, 3", values));
  EXPECT_TRUE(is_refused(arrays(), {"x.npy: row 0 ", "NaN"}));
  save("x", npy_of("<f8", "3, 3", values, true));
  EXPECT_TRUE(is_refused(arrays(), {"x.npy: row 1 ", "too large"}));
  save("x", npy_of<int64_t>("<i8", "2, 1", {0, int64_t{1} << 32}));
  EXPECT_TRUE(is_refused(arrays({{"vocabulary", "9"}}), {"x.npy: row 1 ", "too large"}));
}

TEST_F(Columns, ExtraArraysAreFoundForEachSplit) {
  fs::copy(scratch / "x.npy", scratch / "x_test.npy");
  fs::copy(scratch / "y.npy", scratch / "y_test.npy");
  const Settings settings{{"extra_columns", "ward_id"}};
  save("Ward_ID", npy_of<uint8_t>("|u1", "2,", {7, 200}));
  EXPECT_TRUE(is_refused(arrays(settings), {"'x_test' has no array 'ward_id_test'"}));
  save("test-ward-id", npy_of<double>("<f8", "2, 1", {0.5, -3}));
  const Loaded loaded = arrays(settings);
  ASSERT_EQ(loaded.error, "");
  const Column& whole = loaded.train_extras.at("ward_id");
  EXPECT_EQ((Shape{whole.dtype, whole.kind}), (Shape{TENON_I32, TENON_KIND_NUMBERS}));
  EXPECT_EQ(whole.shape, Shape{2});
  EXPECT_EQ(whole.values<int32_t>(), (Integers{7, 200}));
  EXPECT_EQ(loaded.test_extras.at("ward_id").values<float>(), (Reals{0.5, -3}));
}

TEST_F(Columns, AnExtraArrayMayHaveANameThatElseMeansInputs) {
  save("embeddings", npy_of<float>("<f4", "2,", {8, 9}));
  const Loaded loaded = arrays({{"extra_columns", "embeddings"}});
  ASSERT_EQ(loaded.error, "");
  EXPECT_EQ(loaded.train_extras.at("embeddings").values<float>(), (Reals{8, 9}));
  EXPECT_TRUE(is_refused(arrays({{"extra_columns", "inputs"}}), {"cannot have 'inputs'"}));
}

TEST_F(Columns, AnExtraColumnOfATableIsNoInput) {
  const std::string rows = "a,Age,label,b\n1,30,cat,2\n3,40.5,dog,4\n";
  const Loaded loaded = table(rows, {{"extra_columns", "age"}});
  ASSERT_EQ(loaded.error, "");
  EXPECT_EQ(loaded.train_inputs.values<float>(), (Reals{1, 2, 3, 4}));
  EXPECT_EQ(loaded.train_extras.at("age").shape, (Shape{2, 1}));
  EXPECT_EQ(loaded.train_extras.at("age").values<float>(), (Reals{30, 40.5}));
  EXPECT_TRUE(is_refused(table(rows, {{"extra_columns", "mass"}}), {"no column 'mass'"}));
  EXPECT_TRUE(is_refused(table(rows, {{"extra_columns", "label"}}), {"cannot be an extra column"}));
  EXPECT_TRUE(is_refused(table(rows, {{"extra_columns", "a"}, {"columns", "a"}}), {"'columns'"}));
}

TEST_F(Columns, IntegersThatAreNotOneHotGiveAClassForEachPosition) {
  const Settings classification{{"task", "classification"}};
  save("y", npy_of<int8_t>("|i1", "2, 3", {0, 1, 0, 2, 0, -1}));
  Loaded loaded = arrays(classification);
  ASSERT_EQ(loaded.error, "");
  EXPECT_EQ(loaded.train_targets.kind, TENON_KIND_CLASSES);
  EXPECT_EQ(loaded.train_targets.shape, (Shape{2, 3}));
  EXPECT_EQ(loaded.train_targets.values<int32_t>(), (Integers{0, 1, 0, 2, 0, -1}));
  EXPECT_EQ(arrays().train_targets.dtype, TENON_F32);

  save("y", npy_of<int8_t>("|i1", "2, 3", {0, 1, 0, 1, 0, 0}));
  EXPECT_EQ(arrays(classification).train_targets.values<int32_t>(), (Integers{1, 0}));
  EXPECT_EQ(arrays({{"classes_per", "position"}}).train_targets.shape, (Shape{2, 3}));

  save("y", npy_of<int8_t>("|i1", "2, 1, 2, 1", {0, 1, 1, -1}));
  EXPECT_EQ(arrays(classification).train_targets.shape, (Shape{2, 1, 2}));
  save("y", npy_of<int8_t>("|i1", "2, 2", {0, 0, 1, -2}));
  EXPECT_TRUE(is_refused(arrays(classification), {"y.npy: row 1 ", "-1 for none"}));
  save("y", npy_of<float>("<f4", "2, 2", {0, 0, 1, 2}));
  EXPECT_TRUE(is_refused(arrays(classification), {"no class number or one-hot row"}));
}

}  // namespace
}  // namespace tenon::data_test
