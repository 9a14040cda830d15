// What the references of single ops are written with.
#pragma once

#include <map>

#include "check/reference/reference.hpp"

namespace tenon::conformance {

struct Call : Evaluation {
  AttrsView attrs;
  const std::vector<const Tensor*>& inputs;
  const Tensor* seed;

  const Shape& shape(size_t input = 0) const { return inputs[input]->shape; }
  double at(size_t input, int64_t place) const { return inputs[input]->values[place]; }
  void declare(const Shape& result, tenon_dtype dtype = 0) {
    results.emplace_back(result, dtype != 0 ? dtype : inputs[0]->dtype);
  }

  // The result's element `to` changes by `slope` with this element of an input.
  void depends(int64_t to, size_t input, int64_t from, double slope, double size = 0) {
    if (seed == nullptr) return;
    gradients[input].add(from, seed->values[to] * slope, std::abs(seed->values[to]) * size);
  }
  void add(int64_t to, size_t input, int64_t from, double weight = 1) {
    results[0].add(to, at(input, from) * weight);
    depends(to, input, from, weight);
  }
  void add_product(int64_t to, int64_t first, int64_t second) {
    results[0].add(to, at(0, first) * at(1, second));
    depends(to, 0, first, at(1, second));
    depends(to, 1, second, at(0, first));
  }
};

using Reference = std::function<void(Call&)>;
using Places = std::vector<int64_t>;

using References = std::map<std::string, Reference>;

References pointwise_references();
References shape_references();
References reduction_references();
References window_references();
References resampling_references();
References secure_references();
References similarity_references();
References recurrent_references();
References attention_references();

// In row-major order, with each point's place.
void each_point(const Shape& shape, const std::function<void(int64_t, Shape)>& visit);
int64_t place_of(const Shape& point, const Shape& shape);

inline double truth(bool condition) { return condition ? 1 : 0; }

// For each element of a result, the places of the input that it is made from.
struct Groups {
  Shape shape;
  std::vector<Places> members;  // in row-major order
};

void add_sums(Call& call, const Groups& groups, double weight);
size_t first_largest(const Call& call, const Places& places);
void add_maxima(Call& call, const Groups& groups);

}  // namespace tenon::conformance
