// The functions of privacy.h.
#include "privacy/guarantee/accounting.hpp"
#include "recipe/privacy.hpp"
#include "registry/context.hpp"
#include "tenon/privacy.h"

using tenon::guard;
using tenon::non_null;

namespace {

tenon::privacy::AccountantUse accountant_named(tenon_context* context, const char* name) {
  return tenon::recipe::resolve_accountant(tenon::registry_of(&non_null(context, "the context")),
                                           name != nullptr ? name : "");
}

}  // namespace

tenon_status tenon_privacy_epsilon(tenon_context* context, const char* accountant,
                                   const tenon_privacy_phase* const* phases, size_t phase_count,
                                   double delta, double* epsilon) {
  return guard([&] {
    tenon::require(phases != nullptr || phase_count == 0, "the list of phases is null");
    std::vector<tenon::PrivacyPhase> copies;
    for (size_t i = 0; i < phase_count; ++i) {
      const tenon_privacy_phase phase = tenon::copy_sized(phases[i], "a phase");
      copies.push_back({phase.sample_rate, phase.noise_multiplier, phase.steps});
    }
    non_null(epsilon, "the place for the epsilon") =
        tenon::privacy::epsilon(accountant_named(context, accountant), copies, delta);
  });
}

tenon_status tenon_privacy_calibrate(tenon_context* context, const char* accountant,
                                     double sample_rate, int64_t steps, double delta,
                                     double target_epsilon, double* noise_multiplier) {
  return guard([&] {
    const auto use = accountant_named(context, accountant);
    non_null(noise_multiplier, "the place for the noise multiplier") =
        tenon::privacy::calibrate(use, target_epsilon, [&](double noise) {
          return tenon::privacy::epsilon(use, {{sample_rate, noise, steps}}, delta);
        });
  });
}
