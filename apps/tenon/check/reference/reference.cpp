#include "check/reference/call.hpp"

namespace tenon::conformance {

void each_point(const Shape& shape, const std::function<void(int64_t, Shape)>& visit) {
  Shape point(shape.size());
  for (int64_t place = 0; place < element_count(shape); ++place) {
    visit(place, point);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++point[axis] < shape[axis]) break;
      point[axis] = 0;
    }
  }
}

int64_t place_of(const Shape& point, const Shape& shape) {
  int64_t place = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) place = place * shape[axis] + point[axis];
  return place;
}

namespace {

const References& references() {
  static const References kReferences = [] {
    References all = pointwise_references();
    for (auto family : {secure_references, shape_references, reduction_references,
                        window_references, resampling_references})
      all.merge(family());
    all.merge(recurrent_references());
    all.merge(attention_references());
    all.merge(similarity_references());
    return all;
  }();
  return kReferences;
}

}  // namespace

bool has_reference(const std::string& op) { return references().contains(op); }

Evaluation evaluate_reference(const std::string& op, AttrsView attrs,
                              const std::vector<const Tensor*>& inputs, const Tensor* seed) {
  Call call{{}, attrs, inputs, seed};
  if (seed != nullptr) {
    for (const Tensor* input : inputs) call.gradients.emplace_back(input->shape, input->dtype);
  }
  references().at(op)(call);
  return {std::move(call.results), std::move(call.gradients)};
}

}  // namespace tenon::conformance
