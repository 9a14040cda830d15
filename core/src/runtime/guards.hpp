// Finding kernels that write where they should not.
#pragma once

#include "compiler/graph/graph.hpp"
#include "registry/loading/open_device.hpp"

namespace tenon {

// A kernel that runs `inner` with its outputs and its workspace between guard bytes, and waits for
// it. It fails with TENON_ERROR_MEMORY if they change. `inner` and the nodes must outlive it.
tenon_kernel guarded_kernel(const tenon_device& device, const NodeList& nodes,
                            const tenon_kernel& inner);

}  // namespace tenon
