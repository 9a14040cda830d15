// Crossing the C ABI: structs that know their size, and failures that leave a message.
#pragma once

#include <cstring>

#include "tenon/base.hpp"

namespace tenon {

// Copies an ABI struct that may be shorter or longer than ours; what it lacks is zero.
template <class Struct>
Struct copy_sized(const Struct* from, const char* what) {
  require(from != nullptr && from->size >= sizeof(size_t), what, " is null or has no size");
  Struct copy{};
  std::memcpy(&copy, from, std::min(from->size, sizeof(Struct)));
  copy.size = sizeof(Struct);
  return copy;
}

// Fills as much of the caller's struct as it has room for.
template <class Struct>
void fill_sized(Struct* to, Struct from, const char* what) {
  require(to != nullptr && to->size >= sizeof(size_t), what, " is null or has no size");
  from.size = to->size;
  std::memcpy(to, &from, std::min(to->size, sizeof(Struct)));
}

template <class Handle>
Handle& non_null(Handle* handle, const char* what) {
  require(handle != nullptr, what, " is null");
  return *handle;
}

// How many failures this thread has recorded.
uint64_t failure_count();

// As `check`, but a plugin that fails without a message is not blamed for an earlier one.
template <class Call>
void call_plugin(const char* what, Call&& call) {
  const uint64_t before = failure_count();
  tenon_status status = TENON_OK;
  check(guard([&] { status = std::forward<Call>(call)(); }));
  if (status != TENON_OK && failure_count() == before) {
    fail(status, what, " failed with status ", status, " and gave no reason");
  }
  check(status);
}

inline std::string or_empty(const char* given) { return given != nullptr ? given : ""; }

// The host table's entries for errors and messages.
void lend_errors(tenon_host& table);

}  // namespace tenon
