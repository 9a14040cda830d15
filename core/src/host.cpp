// What joins the folders: the host table, and a new context with the standard ops.
#include "base/attrs.hpp"
#include "compiler/graph/graph.hpp"
#include "compiler/ops/standard.hpp"
#include "compiler/passes/differentiate.hpp"
#include "compiler/passes/plan.hpp"
#include "registry/callbacks.hpp"
#include "registry/loading/library.hpp"
#include "registry/loading/loader.hpp"
#include "registry/registry.hpp"
#include "tenon/context.h"

namespace tenon {

namespace {

tenon_status differentiate_for_plugin(tenon_value* output, tenon_value* seed,
                                      tenon_value* const* inputs, size_t count,
                                      tenon_value** gradients) {
  return guard([&] {
    require(count == 0 || (inputs != nullptr && gradients != nullptr), "a list is null");
    std::ranges::copy(handles(emit_gradients(output, seed, {inputs, inputs + count})), gradients);
  });
}

tenon_host make_table() {
  auto table = sized<tenon_host>();
  table.abi_major = TENON_ABI_MAJOR;
  table.abi_minor = TENON_ABI_MINOR;
  lend_errors(table);
  table.install_folder = [] { return install_root().c_str(); };
  lend_registration(table);
  lend_attrs(table);
  lend_graphs(table);
  lend_callbacks(table);
  lend_plans(table);
  table.differentiate = differentiate_for_plugin;
  return table;
}

// Any call can fail, and failing needs `host`, so it is set ahead of every static initializer.
__attribute__((constructor(101))) void set_host() { host = tenon_get_host(); }

}  // namespace

}  // namespace tenon

const tenon_host* tenon_get_host(void) {
  static const tenon_host kTable = tenon::make_table();
  return &kTable;
}

const char* tenon_version(void) { return TENON_VERSION; }

tenon_status tenon_context_create(tenon_context** context) {
  return tenon::guard([&] {
    tenon_context*& result = tenon::non_null(context, "the place for the context");
    result = new tenon_context(tenon::standard_ops_entry);
  });
}
