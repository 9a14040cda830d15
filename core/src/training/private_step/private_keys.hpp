// The keys of a private run's randomness. They are kept on the device alone.
#pragma once

#include "recipe/job.hpp"
#include "tenon/ops.hpp"
#include "tenon/session.hpp"

namespace tenon::training {

enum class Secret : uint8_t { kNoise, kSampling, kLayers };

// For secure_bits and secure_normal.
Value secret_key(Graph graph, Secret secret);

// Takes new keys from the operating system or, for an insecure run, from the seed.
void upload_keys(const Session& session, const recipe::Job& job);

}  // namespace tenon::training
