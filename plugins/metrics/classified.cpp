#include "metrics.hpp"

namespace tenon::metrics {

Classified::Classified(Value output, Value target)
    : is_multilabel_(target.shape() == output.shape()) {
  const Shape shape = output.shape();
  require(target.dtype() == TENON_I32 && output.rank() > 1 &&
              (is_multilabel_ || Shape(shape.begin(), shape.end() - 1) == target.shape()),
          "it needs class numbers as targets, and a score for each class, not ",
          dtype_name(target.dtype()), " ", target.shape(), " and ", shape,
          is_real(target.dtype())
              ? "; for targets of 0 and 1, use the loss \"binary_cross_entropy\""
              : "");
  scores_ = reshape(output, {shape.front(), -1, shape.back()});
  labels_ = reshape(target, {shape.front(), scores_.dim(1), -1});
}

Value Classified::answers() const {
  return is_multilabel_ ? cast(less(0, scores_), TENON_I32) : argmax(scores_, {2});
}

Value Classified::as_marks(Value labels) const {
  if (is_multilabel_) return labels;
  return equal(labels, iota(labels.graph(), TENON_I32, {scores_.dim(2)}));
}

Value Classified::mean_of_positions(Value x) const {
  const int64_t samples = x.dim(0);
  x = reshape(cast(x, TENON_F32), {samples, x.dim(1), -1});
  if (is_multilabel_) return reshape(mean(x, {1}), {samples, -1});
  const Value labelled = cast(less(-1, labels_), TENON_F32);
  const Value own = select(labelled, x, 0);
  return reshape(x.dim(1) == 1 ? own : sum(own, {1}) / maximum(sum(labelled, {1}), 1),
                 {samples, -1});
}

}  // namespace tenon::metrics
