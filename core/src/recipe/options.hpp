// Checking a recipe's tables against what their components declare.
#pragma once

#include "base/attrs.hpp"
#include "recipe/missing_plugin.hpp"
#include "recipe/setting.hpp"
#include "registry/registry.hpp"

namespace tenon::recipe {

// One of the core's own keys.
inline OptionSpec option(const char* name, tenon_option_kind kind, const char* fallback,
                         double minimum = 0, double maximum = 0, Names choices = {}) {
  return {name, "", kind, fallback, std::move(choices), minimum, maximum};
}

// `owner` is how messages call the table: "[train]" or "the layer 'x'".
void check_keys(const Setting& table, const Names& valid, const std::string& owner);

// Gives every option's value or fallback. `other_keys` are valid too, and left to the caller.
tenon_attrs read_options(const Setting& table, const std::vector<OptionSpec>& specs,
                         const std::string& owner, Names other_keys = {});

// The option's setting in `table`, else its fallback, else nothing if it may be absent.
std::optional<Setting> setting_for(const Setting& table, const OptionSpec& spec,
                                   const std::string& owner);

const std::string& text_of(const Setting& setting);

// `kind` is "layer", "optimizer" and so on. Letter case does not matter.
template <class Table>
Offering<Table> find_offering(const Offerings<Table>& offerings, const char* kind,
                              const std::string& name, const std::string& place) {
  const Names names = names_of(offerings);
  const std::string* found = match(name, names);
  if (found == nullptr) throw UnknownComponent(kind, name, place, names);
  return offerings.find(*found)->second;
}

}  // namespace tenon::recipe
