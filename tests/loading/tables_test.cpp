// Files of points, opened through Tenon's data source or a plugin's.
#include <filesystem>
#include <fstream>

#include "loading/helpers.hpp"
#include "tenon/rows.h"

namespace tenon::test {
namespace {

class Tables : public ::testing::Test {
 protected:
  // The source "acme.ramp" claims the files that end in .ramp, and `spoil` changes their tables.
  Tables() {
    DataSource source{[](const char*, Options, Dataset) {}};
    source.recognizes = [](const char* path) { return std::string_view(path).ends_with(".ramp"); };
    source.open_table = [this](const tenon_table_request&, tenon_table& table) {
      table.self = &closed;
      table.rows = 5;
      table.columns = 1;
      table.read = [](void*, int64_t first, int64_t count, double* values) -> tenon_status {
        for (int64_t i = 0; i < count; ++i) values[i] = static_cast<double>(first + i);
        return TENON_OK;
      };
      table.close = [](void* count) { ++*static_cast<int*>(count); };
      spoil(table);
    };
    add_plugin(context, [&](tenon_registrar* registrar) {
      declare(registrar, "acme");
      Registrar(registrar).data_source({"acme.ramp", ""}, source);
    });
  }

  tenon_table open(const char* path, const char* label = nullptr, int64_t labels_for = 0) const {
    const tenon_table_request request{sizeof(request), path, label, nullptr, 0, labels_for};
    auto table = sized<tenon_table>();
    check(tenon_table_open(context.get(), &request, &table));
    return table;
  }

  Context context;
  std::function<void(tenon_table&)> spoil = [](tenon_table&) {};
  int closed = 0;
};

TEST_F(Tables, APluginReadsTheFilesThatItRecognizes) {
  const tenon_table table = open("points.ramp");
  std::vector<double> values(2);
  check(table.read(table.self, 3, 2, values.data()));
  EXPECT_EQ(values, (std::vector<double>{3, 4}));
  table.close(table.self);
  EXPECT_EQ(closed, 1);
}

TEST_F(Tables, OtherFilesAreReadAsText) {
  const std::string path = text(::testing::TempDir(), "tenon-points-", getpid());
  std::ofstream(path) << "x,kind,y\n1,b,2\n3,a,4\n5,b,6\n";
  const tenon_table table = open(path.c_str(), "kind");
  const tenon_table labels = open(path.c_str(), "kind", 3);
  std::filesystem::remove(path);
  ASSERT_EQ((Shape{table.rows, table.columns, labels.rows, labels.columns}), (Shape{3, 2, 3, 0}));
  std::vector<double> values(4);
  check(table.read(table.self, 1, 2, values.data()));
  EXPECT_EQ(values, (std::vector<double>{3, 4, 5, 6}));
  for (const tenon_table& each : {table, labels}) {
    EXPECT_EQ(std::vector(each.classes, each.classes + 3), (std::vector{0, 1, 0}));
    each.close(each.self);
  }
  EXPECT_TRUE(fails([&] { open(path.c_str()); }, "No such file"));
}

TEST_F(Tables, AnIncompleteTableIsRefusedAndClosed) {
  const auto refused = [&](const char* cause, const char* label = nullptr, int64_t labels_for = 0) {
    return fails([&] { open("points.ramp", label, labels_for); }, cause, TENON_ERROR_FAILED);
  };
  EXPECT_TRUE(refused("'acme.ramp' gave no classes", "kind"));
  const std::vector<int32_t> classes(5);
  spoil = [&](tenon_table& table) { table.classes = classes.data(); };
  EXPECT_TRUE(refused("5 labels for 6 rows", nullptr, 6));
  spoil = [](tenon_table& table) { table.read = nullptr; };
  EXPECT_TRUE(refused("no 'read'"));
  spoil = [](tenon_table& table) { table.close = nullptr; };
  EXPECT_TRUE(refused("no 'close'"));
  EXPECT_EQ(closed, 3);
}

TEST_F(Tables, AnExceptionFromReadBecomesAStatus) {
  spoil = [](tenon_table& table) {
    table.read = [](auto...) -> tenon_status { throw std::runtime_error("a bad page"); };
  };
  const tenon_table table = open("points.ramp");
  double value = 0;
  EXPECT_TRUE(fails([&] { check(table.read(table.self, 0, 1, &value)); }, "a bad page",
                    TENON_ERROR_FAILED));
  table.close(table.self);
}

}  // namespace
}  // namespace tenon::test
