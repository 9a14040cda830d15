// The names of the files in a run's folder: see docs/runs.md. Reporters and exporters name their
// own, which RunFolder knows.
#pragma once

#include <array>
#include <string_view>

namespace tenon::runs {

constexpr const char* kRecipeFile = "recipe.toml";
constexpr const char* kGraphFile = "tenon-graph.json";  // of a converted model
constexpr const char* kModelFile = "model.safetensors";
constexpr const char* kBestFile = "best.safetensors";
constexpr const char* kCheckpointFile = "checkpoint.tenon";
constexpr const char* kFrozenFile = "frozen.safetensors";
constexpr const char* kMetricsFile = "metrics.jsonl";
constexpr const char* kSummaryFile = "run.json";
constexpr const char* kLedgerFile = "privacy-ledger.json";
constexpr const char* kStatementFile = "privacy-statement.md";
// What --profile adds.
constexpr const char* kTraceFile = "trace.json";
constexpr const char* kLockFile = ".lock";

// In the order of their removal: the ledger outlasts all that it covers, and run.json marks the
// folder as a run's to the end.
constexpr std::array kCoreFiles{kTraceFile,   kStatementFile,  kModelFile,  kBestFile,
                                kMetricsFile, kCheckpointFile, kFrozenFile, kLedgerFile,
                                kGraphFile,   kRecipeFile,     kSummaryFile};

// Without the '/' that ends a folder's name.
constexpr std::string_view entry_name(std::string_view name) {
  return name.ends_with('/') ? name.substr(0, name.size() - 1) : name;
}

}  // namespace tenon::runs
