// Rows in .fvecs and safetensors files.
#include "arrays/vecs.hpp"
#include "fuzz/targets.hpp"
#include "tenon/base.hpp"

namespace tenon::fuzz {
namespace {

Seeds vecs_seeds() {
  return {packed<uint32_t>({2, 7, 8, 2, 9, 10, 2, 11, 12}), packed<uint32_t>({1, 0x3F800000})};
}

void read_vecs(const std::string& input, const fs::path& folder) {
  const auto table = data::open_vecs(write(folder / "points.fvecs", input));
  std::vector<double> values(table->rows() * table->columns());
  table->read(0, table->rows(), values.data());
  expect((values.size() + table->rows()) * 4 == input.size(), "every byte is read");
}

std::string tensor_file(const std::string& type, size_t bytes) {
  const std::string header =
      text(R"({"x":{"dtype":")", type, R"(","shape":[2,3],"data_offsets":[2,)", bytes + 2,
           R"(]},"y":{"dtype":"U8","shape":[2],"data_offsets":[0,2]},"__metadata__":{}})");
  return packed<uint64_t>({header.size()}) + header + "\1\2" + std::string(bytes, '\x3C');
}

Seeds tensor_seeds() {
  return {tensor_file("F32", 24), tensor_file("BF16", 12), tensor_file("I16", 12)};
}

void read_tensors(const std::string& input, const fs::path& folder) {
  load("arrays", write(folder / "set.safetensors", input));
}

}  // namespace

std::vector<Target> vector_targets() {
  return {{"fvecs", vecs_seeds, read_vecs}, {"tensor_rows", tensor_seeds, read_tensors}};
}

}  // namespace tenon::fuzz
