// From what the host tells of a run to what its page and its event file show.
#pragma once

#include "page.hpp"
#include "tenon/report.hpp"

namespace tenon::reports {

// From lines of metrics.jsonl.
std::vector<Epoch> epochs_of(std::span<const char* const> lines);
Page page_of(RunReport run);

}  // namespace tenon::reports
