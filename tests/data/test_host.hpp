// Loads the data plugin through the C ABI, with a host that keeps what the plugin hands it.
#pragma once

#include <cstring>

#include "data/fixtures.hpp"
#include "tenon/base.hpp"

namespace tenon::data_test {

struct Column {
  tenon_dtype dtype = 0;
  Shape shape;
  std::string origin;
  std::string bytes;
  tenon_column_kind kind = 0;
  bool is_row_source = false;

  template <class T>
  std::vector<T> values() const {
    std::vector<T> result(bytes.size() / sizeof(T));
    std::memcpy(result.data(), bytes.data(), bytes.size());
    return result;
  }
};

struct Loaded {
  tenon_status status = TENON_OK;
  std::string error;
  std::string warnings;
  Column train_inputs, train_targets, test_inputs, test_targets;
  std::map<std::string, Column> train_extras, test_extras;
  std::vector<std::string> classes;
  int64_t vocabulary = 0;
};

// Options that are a text or one whole number.
using Settings = std::map<std::string, std::string>;

// An empty path or root is passed as NULL.
Loaded load(const std::string& source, const fs::path& path = {}, Settings settings = {},
            const tenon_data_request& asked = sized<tenon_data_request>());
// The folder, or the error.
std::string fetch(const std::string& source, const fs::path& root = {});
bool recognizes(const std::string& source, const fs::path& path);

::testing::AssertionResult is_refused(const Loaded& loaded, const std::vector<std::string>& parts,
                                      tenon_status status = TENON_ERROR_INPUT);

// Builds a layer with the graph functions of `core`. Null `sample_keys` mean evaluation.
tenon_status build_layer(const tenon_host& core, const std::string& name,
                         const tenon_attrs* options, tenon_value* sample_keys, tenon_value* input,
                         tenon_value** output);

std::string idx(uint8_t type, const std::vector<uint32_t>& shape, const std::string& content);

}  // namespace tenon::data_test
