// Keeps what a plugin's callbacks do wrong out of the core's destructors and error messages.
#pragma once

#include "registry/registry.hpp"

namespace tenon {

// For a callback that frees something. Its exception is only worth a warning.
template <class Call>
void clean_up(const Call& call) noexcept {
  if (guard(call) == TENON_OK) return;
  guard([] {
    host->log(TENON_LOG_WARNING, text("a plugin failed to clean up: ", host->last_error()).c_str());
  });
}

// The same table, but no callback throws, or fails without a message. It is valid until `close`.
tenon_device_interface shielded(const tenon_device_interface& device);
tenon_world shielded(const tenon_world& world);
tenon_table shielded(const tenon_table& table);

}  // namespace tenon
