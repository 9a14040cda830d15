#include "initial_weights.hpp"

#include "projection.hpp"

namespace tenon::layers {
namespace {

// Each output that has an input of its number in its group copies that input, from the kernel's
// centre.
Value with_identity(Value weight, int64_t groups) {
  const auto along = [&](int64_t axis) {
    return iota(weight.graph(), TENON_I32, weight.shape(), axis);
  };
  const Value output = along(0) % (weight.dim(0) / groups);
  Value copies = equal(output, along(weight.rank() - 1));
  for (int64_t axis = 1; axis + 1 < weight.rank(); ++axis) {
    copies = copies * equal(along(axis), weight.dim(axis) / 2);
  }
  return select(less(output, weight.dim(-1)), cast(copies, TENON_F32), weight);
}

}  // namespace

Value initial_weight(Scope scope, Options options, const Shape& shape, int64_t groups) {
  const Value key = hash(scope.key(), 0);
  const std::string init = options.string("init");
  if (init == "he") return nn::kaiming_normal(key, shape);
  if (init == "glorot") return nn::xavier_uniform(key, shape);
  if (init == "zeros") return constant(scope.graph(), TENON_F32, shape, 0);
  if (init == "normal") return random_normal(key, shape);
  const Value weight = pytorch_uniform(key, shape, shape);
  return init == "identity" ? with_identity(weight, groups) : weight;
}

Value initial_bias(Scope scope, Options options, const Shape& weight, int64_t outputs) {
  if (!options.flag("bias")) return {};
  const Shape shape{outputs};
  return options.string("init") == "pytorch" ? pytorch_uniform(hash(scope.key(), 1), shape, weight)
                                             : constant(scope.graph(), TENON_F32, shape, 0);
}

}  // namespace tenon::layers
