#include "training/private_step/private_keys.hpp"

#include <sodium.h>

#include <array>

#include "ranks/world.hpp"

namespace tenon::training {
namespace {

constexpr Secret kSecrets[] = {Secret::kNoise, Secret::kSampling, Secret::kLayers};

std::string state_of(Secret secret) { return text("secret/", static_cast<int>(secret)); }

}  // namespace

Value secret_key(Graph graph, Secret secret) {
  return state(graph, state_of(secret), TENON_I32, {8});
}

void upload_keys(const Session& session, const recipe::Job& job) {
  if (sodium_init() < 0) fail(TENON_ERROR_FAILED, "the system gives no secure random numbers");
  for (const Secret secret : kSecrets) {
    std::array<unsigned char, 32> key{};
    if (job.privacy->insecure_seed) {
      const std::string source = text(state_of(secret), "/", job.seed);
      crypto_generichash(key.data(), key.size(),
                         reinterpret_cast<const unsigned char*>(source.data()), source.size(),
                         nullptr, 0);
    } else {
      randombytes_buf(key.data(), key.size());
    }
    // The ranks divide one draw, so they share its keys. The others never use their keys for noise.
    if (secret != Secret::kNoise) ranks::world().broadcast(key.data(), key.size());
    session.write(state_of(secret), key.data(), key.size());
    sodium_memzero(key.data(), key.size());
  }
}

}  // namespace tenon::training
