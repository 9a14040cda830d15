#include "check/examples.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <sstream>

namespace tenon::conformance {
namespace {

constexpr int64_t kSamples = 6;
constexpr int64_t kWidth = 12;
// The reference holds each element in 24 bytes.
constexpr int64_t kMostElements = 1 << 22;

template <class T>
std::vector<T> list_of(const toml::node& node, std::string_view what) {
  const auto one = [&](const toml::node& item) {
    const std::optional<T> value = item.value<T>();
    require(value.has_value(), "'", what, "' has a value of the wrong kind");
    return *value;
  };
  if (!node.is_array()) return {one(node)};
  std::vector<T> values;
  for (const toml::node& item : *node.as_array()) values.push_back(one(item));
  return values;
}

template <class T>
T single(const toml::node& node, std::string_view what) {
  require(!node.is_array(), "'", what, "' cannot be a list");
  return list_of<T>(node, what).front();
}

tenon_dtype dtype_named(const std::string& name) {
  for (const tenon_dtype dtype : {TENON_F32, TENON_BF16, TENON_I32, TENON_I64, TENON_U8}) {
    if (name == dtype_name(dtype)) return dtype;
  }
  fail(TENON_ERROR_INPUT, "'dtype' must be f32, bf16, i32, i64 or u8, not '", name, "'");
}

Input read_input(const toml::node& node) {
  const toml::table bare{{"shape", node}};
  Input input;
  for (const auto& [key, value] : node.is_table() ? *node.as_table() : bare) {
    if (key == "shape") {
      input.shape = list_of<int64_t>(value, key);
    } else if (key == "dtype") {
      input.dtype = dtype_named(single<std::string>(value, key));
    } else {
      require(key == "low" || key == "high", "unknown key '", key.str(),
              "'; an input has shape, dtype, low and high");
      (key == "low" ? input.low : input.high) = single<double>(value, key);
    }
  }
  input.whole = !is_real(input.dtype);
  if (input.whole && !node.as_table()->contains("low")) input.low = 0;
  const double least = input.dtype == TENON_U8 ? 0 : -0x1p31;
  const double most = input.dtype == TENON_U8 ? 256 : 0x1p31;
  require(least <= input.low && input.low <= input.high && input.high <= most,
          "'low' and 'high' must be in order, from ", fmt::format("{} to {}", least, most));
  int64_t elements = 1;
  for (const int64_t dim : input.shape) {
    require(dim >= 1 && dim <= kMostElements / elements, "the shape ", input.shape,
            " must have from 1 to ", kMostElements, " elements");
    elements *= dim;
  }
  return input;
}

// On one line, as an inline table needs it.
std::string as_toml(const toml::node& node) {
  std::ostringstream out;
  out << toml::toml_formatter(node);
  std::string written = out.str();
  std::ranges::replace(written, '\n', ' ');
  return written;
}

Example read_example(const std::string& line) {
  toml::table parsed;
  try {
    parsed = toml::parse(text("example = { ", line, " }"));
  } catch (const toml::parse_error& error) {
    fail(TENON_ERROR_INPUT, "not valid TOML: ", error.description());
  }
  Example example;
  for (const auto& [key, value] : *parsed["example"].as_table()) {
    if (key == "inputs" && value.is_array()) {
      for (const toml::node& input : *value.as_array()) example.inputs.push_back(read_input(input));
    } else if (key == "options" && value.is_table()) {
      for (const auto& [name, option] : *value.as_table()) {
        example.options.emplace(name.str(), as_toml(option));
      }
    } else {
      require(key == "exact_gradient" && value.is_boolean(), "'", key.str(),
              "' is none of inputs = [...], options = {...} and exact_gradient = false");
      example.exact_gradient = value.as_boolean()->get();
    }
  }
  return example;
}

std::vector<std::vector<Input>> usual_inputs(const Component& component) {
  const std::string& kind = component.kind;
  const Input vectors{{kSamples, kWidth}};
  const auto numbers = [](const Shape& shape) { return Input{shape, 0, kWidth, TENON_I32, true}; };
  const Input images{{kSamples, 8, 8, 3}, 0, 1};
  // No vector or block divides it, so a kernel's last elements get a path of their own.
  const Input odd{{7, 151}};
  if (kind == "op") return {{odd}, {odd, odd}, {odd, odd, odd}, {images}};
  if (kind == "layer")
    return {{vectors}, {{{kSamples, 5, kWidth}}}, {images}, {numbers({kSamples, 5})}};
  if (component.takes_targets()) return {{vectors, numbers({kSamples})}, {vectors, vectors}};
  if (kind == "optimizer") return {{vectors}, {{{kWidth}}}, {{{4, 3, 3, 2}}}};
  return {{}};
}

double within(const OptionFacts& option, double wanted) {
  return std::min(std::max(wanted, option.minimum.value_or(wanted)),
                  option.maximum.value_or(wanted));
}

std::string quoted(const std::string& word) { return as_toml(toml::value<std::string>(word)); }

std::string guess(const OptionFacts& option) {
  if (option.kind.starts_with("int")) return fmt::format("{:.0f}", within(option, 3));
  if (option.kind.starts_with("real")) return fmt::format("{}", within(option, 0.5));
  if (option.kind == "bool") return "true";
  if (option.kind == "layers") return R"([{ type = "tanh" }])";
  return quoted(option.choices.empty() ? "" : option.choices.front());
}

// Values that may switch on another path through the component.
std::vector<std::string> alternatives(const OptionFacts& option) {
  if (option.kind == "bool") return {option.fallback == "false" ? "true" : "false"};
  if (option.kind == "real" && option.fallback == "0.0")
    return {fmt::format("{}", within(option, 0.1))};
  std::vector<std::string> others;
  for (const std::string& choice : option.choices) {
    if (option.fallback != text("\"", choice, "\"")) others.push_back(quoted(choice));
  }
  return others;
}

// A layer's sequences with lengths if it reads or needs them, and without unless it needs them.
std::vector<Example> with_lengths_too(const Component& component, const Example& example,
                                      const Build& build) {
  if (component.kind != "layer" || example.inputs.size() != 1 ||
      example.inputs[0].shape.size() != 3) {
    return {example};
  }
  Example padded = example;
  padded.padded = true;
  bool reads_lengths = false;
  if (guard([&] { reads_lengths = build(padded); }) == TENON_ERROR_INPUT) return {example};
  if (guard([&] { build(example); }) == TENON_ERROR_INPUT) return {padded};
  return reads_lengths ? std::vector{padded, example} : std::vector{example};
}

// Fails as bad input if the component refuses them all.
std::vector<Example> guesses(const Component& component, Example base, bool every_input,
                             const Build& build) {
  std::vector<Example> taken;
  std::optional<Example> unsupported;
  std::string first_refusal;
  for (std::vector<Input>& inputs : usual_inputs(component)) {
    base.inputs = std::move(inputs);
    for (const Example& example : with_lengths_too(component, base, build)) {
      if (!every_input && !taken.empty() && !example.padded) continue;
      const tenon_status status = guard([&] { build(example); });
      if (status == TENON_ERROR_INPUT) {
        if (first_refusal.empty()) first_refusal = host->last_error();
      } else if (status == TENON_ERROR_UNSUPPORTED) {
        if (!unsupported) unsupported = example;
      } else {
        taken.push_back(example);  // any other error is reported when it is tried
      }
    }
  }
  // Trying it lists the component as not checked, with the reason.
  if (taken.empty() && unsupported) return {*unsupported};
  require(!taken.empty(),
          "no example names its inputs, and it takes none of the usual ones: ", first_refusal);
  return taken;
}

std::vector<Example> guessed_examples(const Component& component, bool every_input,
                                      const Build& build) {
  Example base;
  for (const OptionFacts& option : component.options) {
    if (option.required) base.options[option.name] = guess(option);
  }
  std::vector<Example> examples;
  if (guard([&] { examples = guesses(component, base, every_input, build); }) != TENON_OK) {
    fail(TENON_ERROR_UNSUPPORTED, host->last_error());
  }
  for (const OptionFacts& option : component.options) {
    for (const std::string& value : alternatives(option)) {
      Example varied = examples.front();
      varied.options[option.name] = value;
      if (guard([&] { build(varied); }) != TENON_ERROR_INPUT) examples.push_back(varied);
    }
  }
  return examples;
}

}  // namespace

std::string Example::title() const {
  std::string title;
  const auto add = [&](const std::string& part) { title += (title.empty() ? "" : ", ") + part; };
  for (const Input& input : inputs) add(text(dtype_name(input.dtype), " ", input.shape));
  if (padded) add("lengths");
  for (const auto& [name, value] : options) add(text(name, " = ", value));
  return title;
}

std::string Example::entry(const std::string& type) const {
  std::string table = "{ type = " + quoted(type);
  for (const auto& [name, value] : options) table += text(", ", quoted(name), " = ", value);
  return table + " }";
}

Attrs Example::attrs() const {
  Attrs attrs;
  for (const auto& [name, written] : options) {
    const toml::table parsed = toml::parse("value = " + written);
    const toml::node& value = *parsed.get("value");
    const auto holds = [&](toml::node_type type) {
      if (!value.is_array()) return value.type() == type;
      return std::ranges::count(*value.as_array(), type, &toml::node::type) > 0;
    };
    if (value.is_string()) {
      attrs.emplace_back(name.c_str(), std::string_view(value.as_string()->get()));
    } else if (holds(toml::node_type::string)) {
      attrs.emplace_back(name.c_str(), list_of<std::string>(value, name));
    } else if (holds(toml::node_type::floating_point)) {
      attrs.emplace_back(name.c_str(), list_of<double>(value, name));
    } else {
      attrs.emplace_back(name.c_str(), list_of<int64_t>(value, name));
    }
  }
  return attrs;
}

StateValues Example::values() const {
  StateValues values;
  for (size_t i = 0; i < inputs.size(); ++i) values[text("input ", i)] = inputs[i].make(i + 1);
  return values;
}

std::vector<Example> examples_for(const Component& component, bool every_input,
                                  const Build& build) {
  std::vector<Example> examples;
  std::istringstream lines(component.examples);
  int64_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      const Example example = read_example(line);
      const std::vector<Example> whole = example.inputs.empty() && component.kind != "op"
                                             ? guesses(component, example, every_input, build)
                                             : with_lengths_too(component, example, build);
      examples.insert(examples.end(), whole.begin(), whole.end());
    } catch (const Error& error) {
      fail(TENON_ERROR_INPUT, "line ", number, " of its examples: ", error.what());
    }
  }
  return examples.empty() ? guessed_examples(component, every_input, build) : examples;
}

}  // namespace tenon::conformance
