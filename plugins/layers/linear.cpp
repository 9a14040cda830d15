// Dense and convolutional layers, and how their weights start.
#include <cmath>

#include "layers.hpp"

namespace tenon::layers {
namespace {

constexpr Option kInit{.name = "init",
                       .kind = TENON_OPTION_TEXT,
                       .fallback = "\"pytorch\"",
                       .help = "How the weights start",
                       .choices = "pytorch|glorot|he|normal|identity"};

Value pytorch_uniform(Value key, const Shape& shape, const Shape& weight) {
  const double bound = 1 / std::sqrt(nn::fan_in(weight));
  return nn::uniform(key, shape, -bound, bound);
}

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

Value add_bias(Scope scope, Options options, Value output, const Shape& weight) {
  if (!options.flag("bias")) return output;
  const Shape shape{weight.front()};
  const Value initial = options.string("init") == "pytorch"
                            ? pytorch_uniform(hash(scope.key(), 1), shape, weight)
                            : constant(scope.graph(), TENON_F32, shape, 0);
  return output + scope.parameter("bias", initial);
}

Value dense(Scope scope, Options options, Value input) {
  require(input.rank() == 2 || input.rank() == 3, "it needs vectors or sequences, but gets ",
          describe(input), "; add { type = \"flatten\" } before it");
  const Shape shape{options.integer("units"), input.dim(-1)};
  const Value weight = scope.parameter("weight", initial_weight(scope, options, shape));
  const Value rows = reshape(input, {-1, shape[1]});
  Shape result = input.shape();
  result.back() = shape[0];
  return reshape(add_bias(scope, options, matmul(rows, weight, false, true), shape), result);
}

Value conv2d(Scope scope, Options options, Value input) {
  const Window window = read_window(options, input);
  const Shape shape{options.integer("channels"), window.kernel[0], window.kernel[1], input.dim(3)};
  const Shape pytorch_axes{0, 3, 1, 2};
  const Value weight =
      scope.parameter("weight", initial_weight(scope, options, shape), pytorch_axes);
  const Value output = emit("tenon.conv2d", {input, weight},
                            {{"stride", window.stride}, {"padding", window.padding}});
  return add_bias(scope, options, output, shape);
}

}  // namespace

void offer_linear(const Registrar& registrar) {
  offer_on_reals(registrar,
                 {"dense",
                  "A fully connected layer, on vectors or on each step of a sequence",
                  {{"units", TENON_OPTION_INT, nullptr, "Values in each output", 1, kMaxOutputs},
                   kBias,
                   kInit}},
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
