// The command eval.
#include <fmt/format.h>

#include "commands.hpp"
#include "console.hpp"
#include "use/setup.hpp"

namespace tenon::app {
namespace {

void evaluate(const Arguments& arguments) {
  const OpenModel model(arguments);
  Json report = model.report();
  report.update(Json::parse(model->evaluate(arguments.string("data"), arguments.string("test"))));
  print_line(text("data    ", format_count(report.at("test_samples")), " test samples",
                  report.value("held_out", false) ? ", held out by the run's seed" : ""));
  // JSON has null for what is not finite.
  const auto number = [&](const char* key) {
    return report.at(key).is_null() ? NAN : report.at(key).get<double>();
  };
  const double accuracy = number("test_accuracy");
  std::string line =
      text("result  test ",
           std::isnan(accuracy) ? "" : fmt::format("accuracy {:.2f}%, ", accuracy * 100),
           fmt::format("loss {:.4f}", number("test_loss")));
  for (const auto& [key, value] : report.items()) {
    const bool is_listed = key.starts_with("test_") && key != "test_loss" &&
                           key != "test_accuracy" && key != "test_samples";
    if (is_listed) line += fmt::format(", {} {:.4f}", key.substr(5), number(key.c_str()));
  }
  print_line(line);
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
