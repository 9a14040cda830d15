// Asking an accountant for an epsilon, and searching for the noise that meets a target.
#pragma once

#include "privacy/guarantee/phases.hpp"
#include "recipe/job.hpp"

namespace tenon::privacy {

using AccountantUse = recipe::UseOf<tenon_accountant>;

// As tenon_privacy_epsilon.
double epsilon(const AccountantUse& accountant, const std::vector<PrivacyPhase>& phases,
               double delta);

// The least noise multiplier for which `epsilon_at`, which asks that accountant, meets the target.
double calibrate(const AccountantUse& accountant, double target,
                 const std::function<double(double noise)>& epsilon_at);

}  // namespace tenon::privacy
