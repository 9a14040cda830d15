// Dense and convolutional layers, and how their weights start.
#include "projection.hpp"

namespace tenon::layers {
namespace {

constexpr Option kInit{.name = "init",
                       .kind = TENON_OPTION_TEXT,
                       .fallback = "\"pytorch\"",
                       .help = "How the weights start",
                       .choices = "pytorch|glorot|he|normal|identity"};

// Each output that has an input of its number copies that input, from the kernel's centre.
Value with_identity(Value weight) {
  const auto along = [&](int64_t axis) {
    return iota(weight.graph(), TENON_I32, weight.shape(), axis);
  };
  Value copies = equal(along(0), along(weight.rank() - 1));
  for (int64_t axis = 1; axis + 1 < weight.rank(); ++axis) {
    copies = copies * equal(along(axis), weight.dim(axis) / 2);
  }
  return select(less(along(0), weight.dim(-1)), cast(copies, TENON_F32), weight);
}

Value initial_weight(Scope scope, Options options, const Shape& shape) {
  const Value key = hash(scope.key(), 0);
  const std::string init = options.string("init");
  if (init == "he") return nn::kaiming_normal(key, shape);
  if (init == "glorot") return nn::xavier_uniform(key, shape);
  if (init == "normal") return random_normal(key, shape);
  const Value weight = pytorch_uniform(key, shape, shape);
  return init == "identity" ? with_identity(weight) : weight;
}

// Empty if there is none.
Value initial_bias(Scope scope, Options options, const Shape& weight) {
  if (!options.flag("bias")) return {};
  const Shape shape{weight.front()};
  return options.string("init") == "pytorch" ? pytorch_uniform(hash(scope.key(), 1), shape, weight)
                                             : constant(scope.graph(), TENON_F32, shape, 0);
}

Value dense(Scope scope, Options options, Value input) {
  require_vectors_or_sequences(input);
  const Shape shape{options.integer("units"), input.dim(-1)};
  const Value weight = initial_weight(scope, options, shape);
  return project(scope, options, input, weight, initial_bias(scope, options, shape));
}

Value conv2d(Scope scope, Options options, Value input) {
  const Window window = read_window(options, input);
  const Shape shape{options.integer("channels"), window.kernel[0], window.kernel[1], input.dim(3)};
  const Shape pytorch_axes{0, 3, 1, 2};
  const Value weight =
      scope.parameter("weight", initial_weight(scope, options, shape), pytorch_axes);
  const Value output = emit("tenon.conv2d", {input, weight},
                            {{"stride", window.stride}, {"padding", window.padding}});
  const Value bias = initial_bias(scope, options, shape);
  return bias ? output + scope.parameter("bias", bias) : output;
}

}  // namespace

void offer_linear(const Registrar& registrar) {
  offer_on_reals(
      registrar,
      {"dense", "A fully connected layer, on vectors or on each step of a sequence",
       with_lora({{"units", TENON_OPTION_INT, nullptr, "Values in each output", 1, kMaxOutputs},
                  kBias,
                  kInit})},
      dense);
  offer_on_reals(
      registrar,
      {"conv2d",
       "A convolution over images",
       {{"channels", TENON_OPTION_INT, nullptr, "Channels in the output", 1, kMaxOutputs},
        {"kernel", TENON_OPTION_INTS, nullptr, "Size of the filters", 1, kMaxWindow},
        {"stride", TENON_OPTION_INTS, "1", "Distance between windows", 1, kMaxWindow},
        {"padding", TENON_OPTION_INTS, "0", "Zeros added on each side", 0, kMaxWindow},
        kBias,
        kInit}},
      conv2d);
}

}  // namespace tenon::layers
