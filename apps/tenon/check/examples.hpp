// The uses of an op or a component that get tried: those that it names, or else guesses.
#pragma once

#include <optional>

#include "check/cases/cases.hpp"

namespace tenon::conformance {

// As `tenon plugins` describes them.
struct OptionFacts {
  std::string name;
  std::string kind;
  bool required = false;
  std::string fallback;
  std::vector<std::string> choices;
  std::optional<double> minimum;
  std::optional<double> maximum;
};

struct Component {
  std::string kind;  // such as "layer"
  std::string name;
  std::vector<OptionFacts> options;
  std::string examples;
  uint64_t sample_inputs = 0;

  bool takes_targets() const { return kind == "loss" || kind == "metric"; }
};

struct Example {
  std::vector<Input> inputs;
  std::map<std::string, std::string> options{};  // as TOML
  bool exact_gradient = true;
  bool padded = false;  // a layer's sequences come with lengths

  std::string title() const;
  // The inline table that would name the component in a recipe.
  std::string entry(const std::string& type) const;
  // The options as an op's attributes. They borrow their names.
  Attrs attrs() const;
  // As the states "input 0" onward.
  StateValues values() const;
};

// Builds an example, or fails as the component does. Tells whether the result depends on lengths.
using Build = std::function<bool(const Example&)>;

// Gives those that the component names. If there are none, it gives the guesses that `build` takes
// without an error, and fails with TENON_ERROR_UNSUPPORTED if there are none of those either.
// Without `every_input`, only the first kind of input that suits is used. A layer that reads
// lengths also gets its sequences with them.
std::vector<Example> examples_for(const Component& component, bool every_input, const Build& build);

}  // namespace tenon::conformance
