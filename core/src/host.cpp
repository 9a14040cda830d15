// The host table, and the errors and messages of the whole process.
#include <mutex>

#include "graph/attrs.hpp"
#include "graph/graph.hpp"
#include "loading/library.hpp"
#include "passes/differentiate.hpp"
#include "passes/plan.hpp"
#include "registry/callbacks.hpp"
#include "registry/registry.hpp"
#include "tenon/context.h"

namespace tenon {

namespace {

thread_local std::string last_message;
thread_local uint64_t failures = 0;

tenon_status record_failure(tenon_status status, const char* message) noexcept {
  ++failures;
  try {
    last_message = message != nullptr ? message : "no reason was given";
  } catch (const std::bad_alloc&) {
    last_message = "out of memory";  // short enough to need no allocation
  }
  return status;
}

// Recursive, because a logger may call back into the core.
std::recursive_mutex log_mutex;
tenon_log_fn current_logger = nullptr;
void* logger_user = nullptr;

void log_message(tenon_log_level level, const char* message) noexcept {
  const std::scoped_lock lock(log_mutex);
  if (current_logger != nullptr && message != nullptr) current_logger(logger_user, level, message);
}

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
  table.fail = record_failure;
  table.last_error = [] { return last_message.c_str(); };
  table.log = log_message;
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

uint64_t failure_count() { return failures; }

}  // namespace tenon

const tenon_host* tenon_get_host(void) {
  static const tenon_host kTable = tenon::make_table();
  return &kTable;
}

const char* tenon_version(void) { return TENON_VERSION; }

const char* tenon_last_error(void) { return tenon::host->last_error(); }

void tenon_set_logger(tenon_log_fn logger, void* user) {
  const std::scoped_lock lock(tenon::log_mutex);
  tenon::current_logger = logger;
  tenon::logger_user = user;
}
