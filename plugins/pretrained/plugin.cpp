#include "parts.hpp"

namespace tenon::pretrained {
namespace {

void offer(const Registrar& registrar) {
  offer_source(registrar);
  offer_exporters(registrar);
}

}  // namespace
}  // namespace tenon::pretrained

TENON_PLUGIN("pretrained", TENON_VERSION, tenon::pretrained::offer)
