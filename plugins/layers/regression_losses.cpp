// Losses of the difference between the outputs and their targets.
#include "losses.hpp"

namespace tenon::layers {
namespace {

Value output_errors(Value output, Value target) {
  if (target.dtype() != TENON_I32) return output - like_output(output, target);
  require(target.rank() == 1,
          "it cannot take a class for each token or pixel; use the loss \"cross_entropy\"");
  return output - one_hot(output, target);
}

Value mse(Scope, Options, Value output, Value target) {
  return mean_by_sample(nn::square(reshape(output_errors(output, target), {output.dim(0), -1})));
}

Value l1(Scope, Options, Value output, Value target) {
  return mean_by_sample(abs(output_errors(output, target)));
}

Value huber(Scope, Options options, Value output, Value target) {
  const double delta = options.real("delta");
  const Value errors = output_errors(output, target);
  const Value sizes = abs(errors);
  return mean_by_sample(
      select(less(sizes, delta), errors * errors * 0.5, (sizes - delta / 2) * delta));
}

}  // namespace

void offer_regression_losses(const Registrar& registrar) {
  registrar.loss({"mse", "Mean squared error; a class becomes a one-hot vector"}, mse);
  registrar.loss({"l1", "Mean absolute error"}, l1);
  registrar.loss(
      {"huber",
       "Half the squared error up to delta, and a straight line beyond it",
       {{"delta", TENON_OPTION_REAL, "1.0", "The error at which the line starts", 1e-12, 1e12}}},
      huber);
}

}  // namespace tenon::layers
