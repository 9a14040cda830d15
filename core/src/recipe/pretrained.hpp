// The key `pretrained` of [model]: a model source turns it into layers, defaults and weights.
#pragma once

#include "base/attrs.hpp"
#include "recipe/names.hpp"
#include "recipe/setting.hpp"
#include "registry/registry.hpp"

namespace tenon::recipe {

struct StoredTensor {
  std::string name;
  bool is_transposed = false;
  bool is_optional = false;
};

// What tenon_model_source's `open` gave.
struct Pretrained {
  std::string place;
  std::string name;  // on the hub, or a folder's absolute path
  std::string source;
  tenon_attrs options;
  Setting recipe;
  std::string folder;
  std::string revision;
  std::string fingerprint;
  std::string weights;
  std::map<std::string, StoredTensor> tensors;  // by variable
  std::string head;
  std::string embedding;
  int64_t outputs = 0;  // of the head; 0 until they are known
  Names classes;        // of a head that comes with the model
  Shape input_shape;
  int64_t vocabulary = 0;
};

// The source that knows a folder or a name, or null.
const Offering<tenon_model_source>* find_model_source(const Registry& registry,
                                                      const std::string& model);

// `folder` is the recipe's.
Pretrained open_pretrained(const Setting& model, const Registry& registry,
                           const std::string& folder);

// `table` with the keys that it lacks and the model's own table of that name has.
Setting with_defaults(Setting table, const Pretrained& pretrained, const char* name);

// [data] with those of the model's defaults that the core knows, or a source with these options.
Setting with_data_defaults(Setting table, const Pretrained& pretrained,
                           const std::vector<OptionSpec>& options);

}  // namespace tenon::recipe
