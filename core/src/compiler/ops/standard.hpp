// The ops of docs/ops.md, which every context registers as it would a plugin.
#pragma once

#include "tenon/plugin.h"

namespace tenon {

tenon_status standard_ops_entry(const tenon_host* table, tenon_registrar* registrar);

}  // namespace tenon
