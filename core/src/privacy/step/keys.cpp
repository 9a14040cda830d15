#include "privacy/step/keys.hpp"

#include <sodium.h>

#include "privacy/noise/tables.hpp"
#include "runtime/ranks/world.hpp"
#include "runtime/states.hpp"
#include "runtime/transfers.hpp"
#include "tenon/backend.h"

namespace tenon::privacy {
namespace {

constexpr Secret kSecrets[] = {Secret::kNoise, Secret::kSampling, Secret::kLayers};

std::string state_of(Secret secret) { return text("secret/", static_cast<int>(secret)); }

}  // namespace

Value secret_key(Graph graph, Secret secret) {
  const int64_t words = secret == Secret::kNoise ? TENON_DISCRETE_SIZE : TENON_DISCRETE_ENTRIES;
  return state(graph, state_of(secret), TENON_I32, {words});
}

// Steps' nonces are never negative.
Value evaluation_secrets(const Split& split, Value step, Value first, int64_t count) {
  return secure_bits(secret_key(step.graph(), Secret::kLayers),
                     -1 - (step * (int64_t{1} << 30) + first), {count},
                     split.is_train() ? int64_t{1} << 30 : 0);
}

Key new_key(const Mechanism& mechanism, const std::string& purpose) {
  if (sodium_init() < 0) fail(TENON_ERROR_FAILED, "the system gives no secure random numbers");
  Key key{};
  if (mechanism.settings.insecure_seed) {
    const std::string source = text(purpose, "/", mechanism.seed);
    crypto_generichash(key.data(), key.size(),
                       reinterpret_cast<const unsigned char*>(source.data()), source.size(),
                       nullptr, 0);
  } else {
    randombytes_buf(key.data(), key.size());
  }
  return key;
}

void upload_keys(const Session& session, const Mechanism& mechanism) {
  for (const Secret secret : kSecrets) {
    const std::string name = state_of(secret);
    Key key = new_key(mechanism, name);
    // The ranks divide one draw, so they share its keys. Rank 0 alone makes noise.
    if (secret != Secret::kNoise) ranks::world().broadcast(key.data(), key.size());
    const size_t bytes = state_bytes(*session.get(), name);
    if (bytes > 0) write_part(session, {name, 0, key.size()}, key.data());
    if (bytes > key.size()) {
      const std::span table = gaussian_table();
      write_part(session, {name, key.size(), table.size_bytes()}, table.data());
    }
    sodium_memzero(key.data(), key.size());
  }
}

}  // namespace tenon::privacy
