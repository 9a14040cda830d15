// The values of a run's "status".
#pragma once

#include <string_view>

namespace tenon::runs {

constexpr std::string_view kRunning = "running";
constexpr std::string_view kFinished = "finished";
constexpr std::string_view kStoppedEarly = "stopped_early";
constexpr std::string_view kInterrupted = "interrupted";
constexpr std::string_view kDiverged = "diverged";
constexpr std::string_view kFailed = "failed";

inline bool is_complete(std::string_view status) {
  return status == kFinished || status == kStoppedEarly;
}

}  // namespace tenon::runs
