// The errors and messages of the whole process.
#include <mutex>

#include "base/abi.hpp"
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

}  // namespace

uint64_t failure_count() { return failures; }

void lend_errors(tenon_host& table) {
  table.fail = record_failure;
  table.last_error = [] { return last_message.c_str(); };
  table.log = log_message;
}

}  // namespace tenon

const char* tenon_last_error(void) { return tenon::host->last_error(); }

void tenon_set_logger(tenon_log_fn logger, void* user) {
  const std::scoped_lock lock(tenon::log_mutex);
  tenon::current_logger = logger;
  tenon::logger_user = user;
}
