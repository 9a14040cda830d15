// What the core, but not the ABI, may ask of a session.
#pragma once

#include <string>

#include "tenon/session.h"

namespace tenon {

// 0 if no program has it.
size_t state_bytes(const tenon_session& session, const std::string& state);

// Lets a session that has allocated compile again, until `allocate_added` gives memory to the new
// states. That fails if a new program needs a larger arena, or if memory is short. The session is
// then of no more use.
void reopen(tenon_session& session);
bool allocate_added(tenon_session& session);

// Of one run; 0 for no program.
size_t kernel_count(const tenon_program* program);
size_t arena_bytes(const tenon_program* program);

// All that has crossed between the host and the session's device, by any session or search.
uint64_t device_traffic(const tenon_session& session);

}  // namespace tenon
