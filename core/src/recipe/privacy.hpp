// The [privacy] table.
#pragma once

#include "recipe/job.hpp"

namespace tenon::recipe {

// Beyond it, the samplers' distance from the ideal may not fit in a study's delta.
constexpr double kMostBudget = 50;

// Nothing if the table turns privacy off. `folder` is the recipe's.
std::optional<PrivacySettings> read_privacy(const Setting& table, const Registry& registry,
                                            const std::string& folder);

// An accountant with its default options. An empty name means the default one.
UseOf<tenon_accountant> resolve_accountant(const Registry& registry, const std::string& name);

}  // namespace tenon::recipe
