#pragma once

#include <tenon/backend.hpp>

// The kernel for a "tenon.loop" node.
std::unique_ptr<tenon::Kernel> prepare_loop(tenon::Node node);
