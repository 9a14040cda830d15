// The keys of a private run's randomness. None is ever printed or saved.
#pragma once

#include "privacy/mechanism.hpp"
#include "privacy/noise/random_stream.hpp"
#include "tenon/ops.hpp"
#include "tenon/session.hpp"

namespace tenon::privacy {

enum class Secret : uint8_t { kNoise, kSampling, kLayers };

// For secure_bits. That of the noise is for secure_discrete, and so has the Gaussian's table.
Value secret_key(Graph graph, Secret secret);

// I64 [count]: random bits for the layers, for a chunk of secret rows that is evaluated at `step`
// and starts at the I64 scalar `first`. Keys from a row's number would change for every row after a
// removed one.
Value evaluation_secrets(const Split& split, Value step, Value first, int64_t count);

// From the operating system or, for an insecure run, from the seed and the purpose.
Key new_key(const Mechanism& mechanism, const std::string& purpose);

// Gives the device new keys, and keeps no copy.
void upload_keys(const Session& session, const Mechanism& mechanism);

}  // namespace tenon::privacy
