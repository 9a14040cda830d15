// The parts of the plugin.
#pragma once

#include "model.hpp"
#include "tenon/plugin.hpp"

namespace tenon::pretrained {

void offer_source(const Registrar& registrar);
void offer_exporters(const Registrar& registrar);

// From the source's options, by their names.
Request read_request(const Json& options);

}  // namespace tenon::pretrained
