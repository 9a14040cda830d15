// The command export.
#include "commands.hpp"
#include "console.hpp"
#include "use/setup.hpp"

namespace tenon::app {
namespace {

void export_model(const Arguments& arguments) {
  const std::string& run = arguments.operands()[0];
  const Context context = load_plugins(arguments);
  auto options = sized<tenon_model_options>();
  options.best = arguments.has("best") ? 1 : 0;
  const Model model(context, run, options);
  require(arguments.has("out") || std::filesystem::exists(std::filesystem::path(run) / "run.json"),
          run, " is no run's folder, so give --out");
  const std::string format = arguments.string("format");
  const std::string name = model.export_name(format);
  std::optional<OutputFile> file;
  if (!name.ends_with('/')) file.emplace(arguments, name, "export", run);
  const std::string path =
      file ? file->path() : arguments.string("out", std::filesystem::path(run) / name);
  model.export_as(format, path, arguments.string("layer"), arguments.has("overwrite"));

  Json report = Json::parse(model.describe());
  report["files"] = Words{path};
  print_line(text("wrote   ", path, ", from ", report.value("weights_file", "")));
  if (arguments.has("json")) print_json(report);
}

}  // namespace

Command export_command() {
  return {
      "export",
      "RUN",
      "Write a trained model as ONNX, for transformers, or in a plugin's format",
      "Writes RUN/model.onnx, for batches of any size. Images go in as [N, C, H, W] from 0 to 1,\n"
      "and the graph applies the recipe's mean and std.\n\n"
      "  tenon export runs/pets --best --out pets.onnx\n"
      "  tenon export runs/notes --format transformers --out tuned",
      {{"format", "NAME", "onnx (the default), transformers, peft, or a plugin's"},
       {"out", "PATH", "a file, such as an .onnx, or a folder; by default the run's folder"},
       kOverwriteFlag,
       kBestFlag,
       {"layer", "NAME", "end at this layer's embeddings, as 'tenon embed' gives them"}},
      export_model};
}

}  // namespace tenon::app
