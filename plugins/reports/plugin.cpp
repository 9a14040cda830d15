#include "cluster_page.hpp"
#include "describe.hpp"
#include "events.hpp"

namespace tenon::reports {
namespace {

constexpr const char* kPageFile = "report.html";

void offer(const Registrar& registrar) {
  offer_reporter(registrar, {"html", "A run or a clustering as one page that needs no other file"},
                 {.files = kPageFile,
                  .summarize = [](RunReport run) { run.write(kPageFile, render(page_of(run))); },
                  .draw_clustering = cluster_page});
  offer_reporter(registrar, {"tensorboard", "A run's curves as an event file for TensorBoard"},
                 {.files = kEventsFile, .log_epochs = log_events});
}

}  // namespace
}  // namespace tenon::reports

TENON_PLUGIN("reports", TENON_VERSION, tenon::reports::offer)
