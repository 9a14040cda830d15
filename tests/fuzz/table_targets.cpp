// NPY files and CSV tables: as points to cluster, as their labels, and as training data.
#include "data/test_host.hpp"
#include "fuzz/targets.hpp"
#include "tables/label_file.hpp"
#include "tables/table.hpp"
#include "tenon/base.hpp"

namespace tenon::fuzz {
namespace {

std::string npy(const std::string& type, const std::string& shape, size_t bytes,
                const char* by_column = "False", char version = 1) {
  const std::string header =
      text("{'descr': '", type, "', 'fortran_order': ", by_column, ", 'shape': (", shape, "), }\n");
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  std::string content(bytes, '\0');
  for (size_t i = 0; i < bytes; i += 4) content[i] = static_cast<char>('1' + i % 3);
  return text("\x93NUMPY", std::string{version, 0}, length, header, content);
}

void read_all(const std::string& path, const data::ColumnChoice& choice) {
  const auto table = data::open_table(path, choice);
  std::vector<double> values(table->rows() * table->columns());
  table->read(0, table->rows(), values.data());
  table->read(table->rows() - 1, 1, values.data());
  expect(choice.label.empty() || std::ssize(table->classes()) == table->rows(),
         "each row has a label");
  const auto names = table->column_names();
  if (names.empty()) return;
  const auto reversed =
      data::open_table(path, {choice.label, {}, {{names.rbegin(), names.rend()}}});
  expect(std::ssize(names) == table->columns() && reversed->columns() == table->columns(),
         "each column is found by its name");
}

// A second file holds the labels of three rows.
void read_points(const std::string& input, const fs::path& folder, const std::string& extension) {
  constexpr int64_t kRows = 3;
  const std::vector<std::string> files = split_files(input, 2);
  if (!files[1].empty()) {
    const auto labels =
        data::read_label_file(write(folder / "labels" += extension, files[1]), "", kRows);
    expect(std::ssize(labels) == kRows, "each row has a label");
  }
  const bool labelled = extension == ".csv" && files[0].find("label") != std::string::npos;
  read_all(write(folder / "points" += extension, files[0]), {labelled ? "label" : ""});
}

Seeds npy_seeds() {
  const std::string points = npy("<f4", "3, 2", 24);
  return {points,
          npy(">f8", "2, 2", 32, "True", 2),
          npy("<f2", "4,", 8, "False", 3),
          npy("|b1", "2, 2", 4),
          points + kNextFile + npy("<i8", "3,", 24),
          points + kNextFile + npy("<U2", "3,", 24)};
}

Seeds csv_seeds() {
  return {"1,2\n3,4.5e-3\n", "x,y,label\n1,2,cat\n\"3\",-4,\"d,\"\"g\"\n",
          "\xEF\xBB\xBFPoints\r\n\r\nx;y\r\n1,5;2\r\n;\r\n3;4,25\r\n", "# note\n1 2  3\n4 5 6\n",
          "a\tb\n1\t2\n" + kNextFile + "id,label\n1,a\n2,b\n3,a\n"};
}

Seeds array_seeds() {
  const std::string names = kNextFile + npy("<U1", "2,", 8);
  return {npy("<f4", "2, 3", 24) + names, npy("|u1", "2, 1, 5, 6", 60) + names,
          npy(">i2", "2, 5, 6, 1", 120, "True") + kNextFile + npy("|u1", "2,", 2),
          npy("<f2", "2, 2, 2", 16) + kNextFile + npy("<f4", "2, 1", 8),
          npy("<f4", "2, 2, 2", 32) + kNextFile + npy("|i1", "2, 2, 2", 8, "True") + kNextFile +
              npy(">i4", "2,", 8)};
}

void read_arrays(const std::string& input, const fs::path& folder) {
  const std::vector<std::string> files = split_files(input, 3);
  write(folder / "x.npy", files[0]);
  write(folder / "y.npy", files[1]);
  if (files[2].empty()) return load("arrays", folder);
  write(folder / "age.npy", files[2]);
  load("arrays", folder, {{"extra_columns", "age"}, {"task", "classification"}});
}

Seeds npz_seeds() {
  const std::string x = npy("<f4", "2, 3", 24);
  const std::string y = npy("|u1", "2,", 2);
  return {data_test::zip({{"x.npy", x}, {"y.npy", y}, {"../notes.txt", "x"}}),
          data_test::zip(
              {{"x_train.npy", x}, {"y_train.npy", y}, {"x_test.npy", x}, {"y_test.npy", y}})};
}

void read_npz(const std::string& input, const fs::path& folder) {
  load("arrays", write(folder / "set.npz", input));
}

Seeds training_table_seeds() {
  return {"x,y,label\n1,2,cat\n\"3\",-4e2,dog\n",
          "\xEF\xBB\xBFPrices\r\n\r\nx;Label\r\n1,5;2,25\r\n;\r\n3;4,5\r\n",
          "a\tlabel\n1\t0\n2\t1\n" + kNextFile + "label,a\n1,3\n",
          "x,age,label\n1,30,a\n2,40,b\n",
          ("ward,day,ok,x,label\na,2024-01-31T10:00:00.5+01:00,true,?,0\nNA,,False,1,1\n"
           "b,2023/12/01,true,2,0\nTotal,,,3,\n"),
          "1, a b, 3, yes\n?, c, 4, no\n" + kNextFile + "|note\n2, d, 5, no.\n"};
}

Seeds json_seeds() {
  return {
      "{\"x\": 1, \"v\": [1.5, 2], \"o\": {\"w\": \"a\"}, \"label\": true}\n"
      "{\"x\": null, \"label\": false, \"day\": \"2024-01-31\"}\n"};
}

void read_training_table(const std::string& input, const fs::path& folder) {
  data_test::Settings settings;
  if (input.find("age") != std::string::npos) settings["extra_columns"] = "age";
  if (input.find("yes") != std::string::npos) settings["label"] = "4";
  load("table", write_splits(input, folder), settings);
}

}  // namespace

std::vector<Target> table_targets() {
  using Input = const std::string&;
  return {
      {"arrays", array_seeds, read_arrays},
      {"npz", npz_seeds, read_npz},
      {"table", training_table_seeds, read_training_table},
      {"jsonl", json_seeds,
       [](Input input, const fs::path& in) { load("table", write(in / "set.jsonl", input)); }},
      {"npy", npy_seeds, [](Input input, const fs::path& in) { read_points(input, in, ".npy"); }},
      {"csv", csv_seeds, [](Input input, const fs::path& in) { read_points(input, in, ".csv"); }}};
}

}  // namespace tenon::fuzz
