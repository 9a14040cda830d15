// A reporter that writes down all that it is given, and an exporter of two files. WITNESS_FAULT
// makes them fail: "throw", "once" (as the second epoch is logged) or "stray" (write elsewhere).
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tenon/export.hpp"
#include "tenon/report.hpp"

namespace tenon {
namespace {

constexpr const char* kSeenFile = "seen.jsonl";

bool has_fault(std::string_view name) {
  const char* chosen = std::getenv("WITNESS_FAULT");
  return chosen != nullptr && chosen == name;
}

void note(RunReport run) {
  const bool is_second = run->summary == nullptr && run->epoch_count == 2;
  if (has_fault("throw") || (has_fault("once") && is_second)) throw std::runtime_error("planted");
  if (has_fault("stray")) run.write("model.safetensors", "");
  nlohmann::json seen{{"recipe", run->recipe},
                      {"epochs", nlohmann::json::array()},
                      {"logged", run->logged_count},
                      {"time", run->time},
                      {"confusion", run->confusion != nullptr},
                      {"embeddings", run->embeddings != nullptr}};
  for (const char* line : run.epochs()) seen["epochs"].push_back(nlohmann::json::parse(line));
  if (run->summary != nullptr) seen["summary"] = nlohmann::json::parse(run->summary);
  run.append(kSeenFile, seen.dump() + '\n');
}

std::string draw(const tenon_clustering_report& clustering) {
  require(!has_fault("throw"), "planted");
  return text("<p>", clustering.rows, " rows in ", clustering.clusters, " clusters");
}

void write_pair(ExportJob job) {
  job.write("first", job->description);
  require(!has_fault("throw"), "planted");
  job.write(has_fault("stray") ? "../second" : "part/second", "2");
}

void offer(const Registrar& registrar) {
  offer_reporter(registrar, {"test.witness", "Notes what it is given"},
                 {kSeenFile, note, note, draw});
  offer_exporter(registrar, {"test.pair", "Two files"}, "-pair/", write_pair);
}

}  // namespace
}  // namespace tenon

TENON_PLUGIN("witness", "1", tenon::offer)
