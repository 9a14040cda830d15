// The keys of a private run's randomness. None is ever printed or saved.
#pragma once

#include "privacy/noise/random_stream.hpp"
#include "recipe/job.hpp"
#include "tenon/ops.hpp"
#include "tenon/session.hpp"

namespace tenon::training {

enum class Secret : uint8_t { kNoise, kSampling, kLayers };

// For secure_bits. That of the noise is for secure_discrete, and so has the Gaussian's table.
Value secret_key(Graph graph, Secret secret);

// From the operating system or, for an insecure run, from the seed and the purpose.
privacy::Key new_key(const recipe::Job& job, const std::string& purpose);

// Gives the device new keys, and keeps no copy.
void upload_keys(const Session& session, const recipe::Job& job);

}  // namespace tenon::training
