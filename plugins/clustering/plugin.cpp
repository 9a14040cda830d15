#include "restarts.hpp"

namespace tenon::clustering {
namespace {

void offer(const Registrar& registrar) {
  offer_kmeans(registrar);
  offer_minibatch_kmeans(registrar);
}

}  // namespace
}  // namespace tenon::clustering

TENON_PLUGIN("clustering", TENON_VERSION, tenon::clustering::offer)
