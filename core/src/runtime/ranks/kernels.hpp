// The kernels of the ops that exchange tensors between ranks, for any backend.
#pragma once

#include "registry/loading/open_device.hpp"
#include "tenon/backend.hpp"

namespace tenon::ranks {

// With a link it only begins the exchange. Without one it waits for the device and goes through
// the host, so it cannot be recorded.
tenon_kernel exchange_kernel(const tenon_device& device, Node node);

// Finishes all that a link has begun.
tenon_kernel finishing_kernel(const tenon_link& link);

}  // namespace tenon::ranks
