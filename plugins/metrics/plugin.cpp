// The shipped metrics.
#include "metrics.hpp"

namespace tenon::metrics {
namespace {

void offer(const Registrar& registrar) {
  offer_answers(registrar);
  offer_ranking(registrar);
  offer_calibration(registrar);
  offer_regression(registrar);
}

}  // namespace
}  // namespace tenon::metrics

TENON_PLUGIN("metrics", TENON_VERSION, tenon::metrics::offer)
