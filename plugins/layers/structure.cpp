// Layers that rearrange values or hold other layers.
#include "layers.hpp"

namespace tenon::layers {
namespace {

Value flatten(Scope scope, Options, Value input) {
  if (is_padded(scope, input)) input = zero_padding(scope, input);
  // PyTorch's order is channels first. With one channel or one pixel, the two orders are the same.
  const bool reorder = input.rank() == 4 && input.dim(3) > 1 && input.dim(1) * input.dim(2) > 1;
  return reshape(reorder ? transpose(input, {0, 3, 1, 2}) : input, {input.dim(0), -1});
}

struct Branches {
  Value main;
  Value shortcut;
  bool projected;  // the shortcut has layers
};

Branches branches(Scope scope, Options options, Value input) {
  require(options.integer("layers") > 0, "'layers' is empty; give it at least one layer");
  const bool projected = options.has("shortcut") && options.integer("shortcut") > 0;
  return {scope.apply("layers", input), projected ? scope.apply("shortcut", input) : input,
          projected};
}

// A position of the result is real where it is in both branches. If a branch has lost its lengths,
// that is an error only for a later layer that needs them.
Value with_common_lengths(Scope scope, Value result, Value branch, Value shortcut) {
  Value first;
  Value second;
  const auto ask = [&] {
    first = scope.lengths(branch);
    second = scope.lengths(shortcut);
  };
  if (result.rank() != 3 || guard(ask) != TENON_OK || !(first || second)) return result;
  if (!first || !second) return scope.with_lengths(result, first ? first : second);
  return scope.with_lengths(result, first.get() == second.get() ? first : minimum(first, second));
}

Value joined(Scope scope, Options options, Value input) {
  const auto [branch, shortcut, projected] = branches(scope, options, input);
  Shape wanted = shortcut.shape();
  wanted.back() = branch.dim(-1);
  require(branch.rank() > 1 && branch.shape() == wanted, "its layers give ", describe(branch),
          ", which cannot be joined to its ", projected ? "shortcut's " : "input, ",
          describe(shortcut), "; the two may differ only in their channels");
  return with_common_lengths(scope, concat({shortcut, branch}, -1), branch, shortcut);
}

Value residual(Scope scope, Options options, Value input) {
  const auto [branch, shortcut, projected] = branches(scope, options, input);
  require(branch.shape() == shortcut.shape(), "its layers give ", describe(branch),
          ", which cannot be added to its ", projected ? "shortcut's " : "input, ",
          describe(shortcut),
          projected ? "; make the two agree"
                    : "; keep the shape, or add a 'shortcut' that changes it in the same way");
  return with_common_lengths(scope, branch + shortcut, branch, shortcut);
}

}  // namespace

void offer_structure(const Registrar& registrar) {
  offer_on_reals(registrar,
                 {"flatten", "Makes each sample a vector, in the order channel, row, column"},
                 flatten);
  const std::vector<Option> two_branches{
      {"layers", TENON_OPTION_LAYERS, nullptr, "The main branch"},
      {"shortcut", TENON_OPTION_LAYERS, "", "The other branch; x itself if absent"}};
  registrar.layer({"residual", "layers(x) + shortcut(x)", two_branches}, residual);
  registrar.layer({"concat", "The channels of shortcut(x), then those of layers(x)", two_branches},
                  joined);
}

}  // namespace tenon::layers
