#include "data/test_host.hpp"

#include <dlfcn.h>

namespace tenon::data_test {
namespace {

// The plugin keeps a pointer to the table, so there is one for the whole process.
tenon_host table;
Loaded current;
std::map<std::string, Settings> defaults;
Settings given;
tenon_data_request request;

template <class Table>
struct Components : std::map<std::string, std::pair<tenon_component, Table>> {
  ~Components() {
    for (const auto& [name, entry] : *this) {
      if (entry.first.release != nullptr) entry.first.release(entry.first.self);
    }
  }
};
Components<tenon_data_source> sources;
Components<tenon_layer> layers;

template <auto& registry, class Table>
tenon_status keep(tenon_registrar*, const tenon_component* component, const Table* callbacks) {
  for (size_t i = 0; i < component->option_count; ++i) {
    const tenon_option& option = *component->options[i];
    std::string fallback = option.fallback != nullptr ? option.fallback : "";
    std::erase(fallback, '"');
    if (!fallback.empty()) defaults[component->name][option.name] = fallback;
  }
  tenon_component& old = registry[component->name].first;
  if (old.release != nullptr) old.release(old.self);
  registry[component->name] = {*component, *callbacks};
  return TENON_OK;
}

void enter() {
  table.declare_plugin = [](auto...) -> tenon_status { return TENON_OK; };
  table.register_data_source = keep<sources>;
  table.register_layer = keep<layers>;
  void* library = dlopen((tree() / "lib/tenon/plugins/libtenon_data.so").c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const auto entry =
      reinterpret_cast<tenon_plugin_entry_fn>(dlsym(library, TENON_PLUGIN_ENTRY_NAME));
  if (entry(&table, nullptr) != TENON_OK) throw std::runtime_error("the entry point failed");
}

// Row sources are read once the source has loaded, as the core reads them.
std::vector<std::pair<Column*, tenon_data_column>> unread;

Column& column_named(const std::string& name, bool train) {
  if (name == "inputs") return train ? current.train_inputs : current.test_inputs;
  if (name == "targets") return train ? current.train_targets : current.test_targets;
  return (train ? current.train_extras : current.test_extras)[name];
}

tenon_status add_column(tenon_dataset*, const tenon_data_column* added, void** memory) {
  Column& column = column_named(added->name, added->split == TENON_SPLIT_TRAIN);
  column = {added->type->dtype, shape_of(*added->type), added->origin, "",
            added->kind,        added->read != nullptr};
  column.bytes.resize(element_count(column.shape) * element_bytes(column.dtype), '?');
  if (added->kind == TENON_KIND_TOKENS) current.vocabulary = added->vocabulary;
  if (column.is_row_source) {
    unread.emplace_back(&column, *added);
  } else {
    *memory = column.bytes.data();
  }
  return TENON_OK;
}

// From the end, in pieces that grow from a single row.
void read_row_sources() {
  for (const auto& [column, source] : std::exchange(unread, {})) {
    const size_t row_bytes = column->bytes.size() / column->shape[0];
    for (int64_t end = column->shape[0], count = 1; end > 0 && current.status == TENON_OK;) {
      count = std::min(count, end);
      end -= count;
      current.status = source.read(source.self, end, count++, &column->bytes[end * row_bytes]);
    }
    source.release(source.self);
  }
}

const char* option_text(const tenon_attrs*, const char* name) {
  return given.contains(name) ? given.at(name).c_str() : nullptr;
}

const int64_t* option_ints(const tenon_attrs* attrs, const char* name, size_t* count) {
  thread_local int64_t number = 0;
  const char* digits = option_text(attrs, name);
  if (digits == nullptr) return nullptr;
  number = std::strtoll(digits, nullptr, 10);
  *count = 1;
  return &number;
}

const auto& find_source(const std::string& name) {
  current = {};
  table = sized<tenon_host>();
  table.fail = [](tenon_status status, const char* message) {
    current.error = message;
    return status;
  };
  table.log = [](tenon_log_level level, const char* message) {
    if (level == TENON_LOG_WARNING) current.warnings += message;
  };
  table.abi_minor = TENON_ABI_MINOR;
  table.dataset_add_column = add_column;
  table.dataset_add_class = [](tenon_dataset*, const char* label) -> tenon_status {
    current.classes.emplace_back(label);
    return TENON_OK;
  };
  table.dataset_request = [](const tenon_dataset*) -> const tenon_data_request* {
    return &request;
  };
  table.dataset_name_row = [](auto...) -> tenon_status { return TENON_OK; };
  table.dataset_settle = [](auto...) -> tenon_status { return TENON_OK; };
  table.attrs_create = [](auto...) -> tenon_status { return TENON_OK; };
  table.attrs_set_ints = [](auto...) -> tenon_status { return TENON_OK; };
  table.attrs_set_reals = [](auto...) -> tenon_status { return TENON_OK; };
  table.attrs_set_texts = [](auto...) -> tenon_status { return TENON_OK; };
  table.attrs_text_count = [](const tenon_attrs*, const char* key) -> int64_t {
    return given.contains(key) ? given.at(key) != "[]" : -1;
  };
  table.attrs_text_at = [](auto* attrs, const char* key, size_t) {
    return option_text(attrs, key);
  };
  table.attrs_text = option_text;
  table.attrs_ints = option_ints;
  table.attrs_reals = [](auto* attrs, const char* key, size_t* count) -> const double* {
    thread_local double value = 0;
    const int64_t* whole = option_ints(attrs, key, count);
    return whole != nullptr ? &(value = *whole) : nullptr;
  };
  table.attrs_set_text = [](tenon_attrs* result, const char*, const char* path) -> tenon_status {
    // Only `fetch` gives attributes that are not null.
    if (result != nullptr) *reinterpret_cast<std::string*>(result) = path;
    return TENON_OK;
  };
  if (sources.empty()) enter();
  return sources.at(name);
}

const char* or_null(const fs::path& path) { return path.empty() ? nullptr : path.c_str(); }

}  // namespace

Loaded load(const std::string& source, const fs::path& path, Settings settings,
            const tenon_data_request& asked) {
  const auto& [component, callbacks] = find_source(source);
  request = asked;
  given = std::move(settings);
  given.insert(defaults[source].begin(), defaults[source].end());
  current.status = callbacks.load(component.self, or_null(path), nullptr, nullptr);
  read_row_sources();
  return std::move(current);
}

std::string fetch(const std::string& source, const fs::path& root) {
  const auto& [component, callbacks] = find_source(source);
  std::string folder;
  const tenon_status status =
      callbacks.fetch(component.self, or_null(root), reinterpret_cast<tenon_attrs*>(&folder));
  return status == TENON_OK ? folder : current.error;
}

bool recognizes(const std::string& source, const fs::path& path) {
  const auto& [component, callbacks] = find_source(source);
  return callbacks.recognizes(component.self, path.c_str()) != 0;
}

::testing::AssertionResult is_refused(const Loaded& loaded, const std::vector<std::string>& parts,
                                      tenon_status status) {
  if (loaded.status == status) return mentions(loaded.error, parts);
  return ::testing::AssertionFailure() << "status " << loaded.status << ": " << loaded.error;
}

tenon_status build_layer(const tenon_host& core, const std::string& name,
                         const tenon_attrs* options, tenon_value* sample_keys, tenon_value* input,
                         tenon_value** output) {
  // The keys stand for the scope.
  table = core;
  table.scope_is_training = [](const tenon_scope* keys) -> int32_t { return keys != nullptr; };
  static tenon_graph* graph = nullptr;
  graph = core.value_graph(input);
  table.scope_graph = [](const tenon_scope*) { return graph; };
  table.scope_job_value = [](tenon_scope* keys, tenon_job_value which,
                             tenon_value** value) -> tenon_status {
    EXPECT_EQ(which, TENON_JOB_SAMPLE_KEYS);
    *value = reinterpret_cast<tenon_value*>(keys);
    return TENON_OK;
  };
  enter();
  const auto& [component, callbacks] = layers.at(name);
  return callbacks.build(component.self, reinterpret_cast<tenon_scope*>(sample_keys), options,
                         input, output);
}

std::string idx(uint8_t type, const std::vector<uint32_t>& shape, const std::string& content) {
  std::string header = {0, 0, static_cast<char>(type), static_cast<char>(shape.size())};
  for (const uint32_t dim : shape) {
    for (const int shift : {24, 16, 8, 0}) header += static_cast<char>(dim >> shift);
  }
  return header + content;
}

}  // namespace tenon::data_test
