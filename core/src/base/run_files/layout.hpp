// The names of the files in a run's folder: see docs/runs.md.
#pragma once

namespace tenon::runs {

constexpr const char* kRecipeFile = "recipe.toml";
constexpr const char* kModelFile = "model.safetensors";
constexpr const char* kBestFile = "best.safetensors";
constexpr const char* kCheckpointFile = "checkpoint.tenon";
constexpr const char* kMetricsFile = "metrics.jsonl";
constexpr const char* kSummaryFile = "run.json";
// TensorBoard takes any name with "tfevents" in it.
constexpr const char* kEventsFile = "events.out.tfevents.tenon";
constexpr const char* kPageFile = "report.html";
constexpr const char* kLedgerFile = "privacy-ledger.json";
constexpr const char* kStatementFile = "privacy-statement.md";
// What `tenon export` adds.
constexpr const char* kExportFiles[] = {"model.onnx", "best.onnx"};
// What --profile adds.
constexpr const char* kTraceFile = "trace.json";
constexpr const char* kLockFile = ".lock";

}  // namespace tenon::runs
