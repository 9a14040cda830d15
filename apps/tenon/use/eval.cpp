// The command eval.
#include "commands.hpp"
#include "console.hpp"
#include "progress.hpp"
#include "use/setup.hpp"

namespace tenon::app {
namespace {

void evaluate(const Arguments& arguments) {
  const OpenModel model(arguments);
  Json report = model.report();
  report.update(Json::parse(model->evaluate(arguments.string("data"), arguments.string("test"))));
  print_line(text("data    ", format_count(report.at("test_samples")), " test samples",
                  report.value("held_out", false) ? ", held out by the run's seed" : ""));
  print_line("result  " + format_test_scores(report));
  if (arguments.has("json")) print_json(report);
  finish(0);
}

}  // namespace

Command eval_command() {
  return {
      "eval",
      "RUN",
      "Score a trained model on a test set",
      "Prints the loss and accuracy of the model in the folder RUN, by default on the run's own\n"
      "test set.\n\n"
      "  tenon eval runs/pets --best\n"
      "  tenon eval runs/pets --test more-photos",
      model_flags({{"data", "PATH", "where the run's data is now; it is split as in training"},
                   {"test", "PATH", "other labelled files, all of which are scored"}}),
      evaluate};
}

}  // namespace tenon::app
