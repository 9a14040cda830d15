#include "projection.hpp"

namespace tenon::layers {
namespace {

// Hu et al. 2021: rows A^T B^T alpha / rank. B starts at zero, so the model starts unchanged.
Value low_rank_update(Scope scope, Options options, Value rows, int64_t units) {
  const int64_t rank = options.integer("lora_rank");
  const Shape down{rank, rows.dim(1)};
  const Value a = scope.parameter("lora_a", pytorch_uniform(hash(scope.key(), 2), down, down));
  const Value b = scope.parameter("lora_b", constant(scope.graph(), TENON_F32, {units, rank}, 0));
  const double scale =
      options.has("lora_alpha") ? options.real("lora_alpha") / static_cast<double>(rank) : 1;
  return matmul(matmul(rows, a, false, true) * scale, b, false, true);
}

}  // namespace

std::vector<Option> with_lora(std::vector<Option> options) {
  options.push_back({"lora_rank", TENON_OPTION_INT, "",
                     "Freeze the weights, and learn an update of this rank (LoRA)", 1, 4096});
  options.push_back({"lora_alpha", TENON_OPTION_REAL, "",
                     "That update is multiplied by this over the rank; the rank if absent", 1e-6,
                     1e6});
  return options;
}

Value pytorch_uniform(Value key, const Shape& shape, const Shape& weight) {
  const double bound = 1 / std::sqrt(nn::fan_in(weight));
  return nn::uniform(key, shape, -bound, bound);
}

Value project(Scope scope, Options options, Value input, Value weight, Value bias) {
  const bool has_lora = options.has("lora_rank");
  require(has_lora || !options.has("lora_alpha"), "'lora_alpha' needs 'lora_rank'");
  const auto declare = [&](const char* name, Value initial) {
    return has_lora ? scope.frozen_parameter(name, initial) : scope.parameter(name, initial);
  };
  const Value matrix = declare("weight", weight);
  const Value rows = reshape(input, {-1, input.dim(-1)});
  Value output = matmul(rows, matrix, false, true);
  if (bias) output = output + declare("bias", bias);
  if (has_lora) output = output + low_rank_update(scope, options, rows, weight.dim(0));
  Shape shape = input.shape();
  shape.back() = weight.dim(0);
  return reshape(output, shape);
}

Value project(Scope scope, Options options, const char* name, Value input, int64_t units,
              bool has_bias) {
  const Scope own = scope.child(name);
  const Shape shape{units, input.dim(-1)};
  return project(own, options, input, pytorch_uniform(hash(own.key(), 0), shape, shape),
                 has_bias ? pytorch_uniform(hash(own.key(), 1), {units}, shape) : Value());
}

}  // namespace tenon::layers
