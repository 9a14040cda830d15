#include "registry/callbacks.hpp"

#include "registry/shield.hpp"

namespace tenon {
namespace {

tenon_graph* scope_graph(const tenon_scope* scope) {
  tenon_graph* graph = nullptr;
  guard([&] { graph = non_null(scope, "the scope").graph().get(); });
  return graph;
}

int32_t scope_is_training(const tenon_scope* scope) {
  return scope != nullptr && scope->training() ? 1 : 0;
}

tenon_status scope_variable(tenon_scope* scope, const tenon_variable* variable,
                            tenon_value* initial, tenon_value** current) {
  return guard([&] {
    const tenon_variable copy = copy_sized(variable, "the variable");
    require(copy.name != nullptr && *copy.name != '\0', "a variable has no name");
    require(copy.role >= TENON_VARIABLE_PARAMETER && copy.role <= TENON_VARIABLE_FROZEN,
            "the variable '", copy.name, "' has the unknown role ", copy.role);
    require(initial != nullptr, "the variable '", copy.name, "' has no initial value");
    tenon_value*& result = non_null(current, "the place for the result");
    result = non_null(scope, "the scope").variable(copy, initial).get();
  });
}

tenon_status scope_assign(tenon_scope* scope, const char* name, tenon_value* value) {
  return guard([&] {
    require(name != nullptr && value != nullptr, "an assignment needs a name and a value");
    non_null(scope, "the scope").assign(name, value);
  });
}

tenon_status scope_job_value(tenon_scope* scope, tenon_job_value which, tenon_value** value) {
  return guard([&] {
    tenon_value*& result = non_null(value, "the place for the result");
    result = non_null(scope, "the scope").job_value(which).get();
  });
}

int64_t scope_vocabulary(const tenon_scope* scope) {
  return scope != nullptr ? scope->vocabulary() : 0;
}

tenon_status scope_share(const tenon_scope* scope, tenon_share* share) {
  return guard([&] { fill_sized(share, non_null(scope, "the scope").share(), "the share"); });
}

tenon_status scope_apply(tenon_scope* scope, const char* option, tenon_value* input,
                         tenon_value** output) {
  return guard([&] {
    require(option != nullptr && input != nullptr, "applying layers needs an option and an input");
    tenon_value*& result = non_null(output, "the place for the result");
    result = non_null(scope, "the scope").apply(option, input).get();
  });
}

tenon_status scope_column(tenon_scope* scope, const char* name, tenon_value** value) {
  return guard([&] {
    tenon_value*& result = non_null(value, "the place for the result");
    result = non_null(scope, "the scope").column(&non_null(name, "the column's name")).get();
  });
}

tenon_status scope_lengths(tenon_scope* scope, tenon_value* sequence, tenon_value** lengths) {
  return guard([&] {
    require(sequence != nullptr, "the sequence is missing");
    tenon_value*& result = non_null(lengths, "the place for the result");
    result = non_null(scope, "the scope").lengths(sequence).get();
  });
}

tenon_status scope_set_lengths(tenon_scope* scope, tenon_value* sequence, tenon_value* lengths) {
  return guard([&] { non_null(scope, "the scope").set_lengths(sequence, lengths); });
}

tenon_status scope_shared_variable(tenon_scope* scope, const char* name, tenon_value** current) {
  return guard([&] {
    tenon_value*& result = non_null(current, "the place for the result");
    result = non_null(scope, "the scope").shared_variable(&non_null(name, "the name")).get();
  });
}

tenon_status scope_child(tenon_scope* scope, const char* name, tenon_scope** child) {
  return guard([&] {
    require(!or_empty(name).empty(), "a child scope has no name");
    tenon_scope*& result = non_null(child, "the place for the result");
    result = non_null(scope, "the scope").child(name);
  });
}

tenon_type column_type(const tenon_type* given) {
  const tenon_type type = copy_sized(given, "the column's type");
  require(type.rank >= 1 && type.rank <= TENON_MAX_RANK, "a column needs 1 to ", TENON_MAX_RANK,
          " axes, not ", type.rank);
  return type;
}

tenon_status dataset_add_column(tenon_dataset* dataset, const tenon_data_column* given,
                                void** memory) {
  return guard([&] {
    tenon_data_column column = copy_sized(given, "the column");
    std::shared_ptr<void> owner(column.self, [release = column.release](void* self) {
      if (release != nullptr) clean_up([&] { release(self); });
    });
    require(column.split == TENON_SPLIT_TRAIN || column.split == TENON_SPLIT_TEST, "unknown split ",
            column.split);
    require(!or_empty(column.name).empty(), "a column has no name");
    const tenon_type type = column_type(column.type);
    column.type = &type;
    if (column.origin == nullptr) column.origin = "the data";
    if (column.read == nullptr) non_null(memory, "the place for the result");
    void* filled = non_null(dataset, "the data set").add(column, std::move(owner));
    if (memory != nullptr) *memory = filled;
  });
}

tenon_status dataset_add(tenon_dataset* dataset, tenon_split split, tenon_column column,
                         const tenon_type* type, const char* origin, void** memory) {
  return guard([&] {
    require(column == TENON_COLUMN_INPUTS || column == TENON_COLUMN_TARGETS, "unknown column ",
            column);
    const tenon_data_column named{
        sizeof(named), column == TENON_COLUMN_INPUTS ? "inputs" : "targets",
        split,         usual_kind(column, column_type(type)),
        type,          origin};
    check(dataset_add_column(dataset, &named, memory));
  });
}

tenon_status dataset_add_class(tenon_dataset* dataset, const char* name) {
  return guard([&] {
    require(name != nullptr, "the class's name is null");
    non_null(dataset, "the data set").add_class(name);
  });
}

tenon_status dataset_set_vocabulary(tenon_dataset* dataset, int64_t tokens) {
  return guard([&] {
    require(tokens >= 1 && tokens <= INT32_MAX, "a vocabulary cannot have ", tokens, " tokens");
    non_null(dataset, "the data set").set_vocabulary(tokens);
  });
}

const tenon_data_request* dataset_request(const tenon_dataset* dataset) {
  return dataset != nullptr ? &dataset->request() : nullptr;
}

tenon_status dataset_settle(tenon_dataset* dataset, const tenon_attrs* options, int32_t from_rows) {
  return guard([&] {
    non_null(dataset, "the data set").settle(non_null(options, "the options"), from_rows != 0);
  });
}

tenon_status dataset_name_row(tenon_dataset* dataset, tenon_split split, const char* name) {
  return guard([&] {
    require(split == TENON_SPLIT_TRAIN || split == TENON_SPLIT_TEST, "unknown split ", split);
    non_null(dataset, "the data set").name_row(split, &non_null(name, "the row's name"));
  });
}

}  // namespace

tenon_column_kind usual_kind(tenon_column column, const tenon_type& type) {
  if (type.dtype == TENON_U8) return TENON_KIND_PIXELS;
  if (type.dtype != TENON_I32) return TENON_KIND_NUMBERS;
  if (column == TENON_COLUMN_TARGETS) return TENON_KIND_CLASSES;
  return type.rank == 2 ? TENON_KIND_TOKENS : TENON_KIND_NUMBERS;
}

void lend_callbacks(tenon_host& table) {
  table.scope_graph = scope_graph;
  table.scope_is_training = scope_is_training;
  table.scope_variable = scope_variable;
  table.scope_assign = scope_assign;
  table.scope_job_value = scope_job_value;
  table.scope_vocabulary = scope_vocabulary;
  table.scope_share = scope_share;
  table.scope_apply = scope_apply;
  table.scope_column = scope_column;
  table.scope_lengths = scope_lengths;
  table.scope_set_lengths = scope_set_lengths;
  table.scope_shared_variable = scope_shared_variable;
  table.scope_child = scope_child;
  table.dataset_add = dataset_add;
  table.dataset_add_column = dataset_add_column;
  table.dataset_add_class = dataset_add_class;
  table.dataset_set_vocabulary = dataset_set_vocabulary;
  table.dataset_request = dataset_request;
  table.dataset_settle = dataset_settle;
  table.dataset_name_row = dataset_name_row;
}

}  // namespace tenon
