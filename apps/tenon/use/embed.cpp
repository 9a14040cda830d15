// The command embed.
#include "bench/csv.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "points/npy_writer.hpp"
#include "use/setup.hpp"

namespace tenon::app {
namespace {

void write_names(const std::string& path, const Arguments& arguments,
                 const std::vector<Samples>& inputs) {
  std::string lines = "row\n";
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (int64_t row = 0; row < inputs[i].count(); ++row) {
      lines += csv_text(row_name(arguments, inputs, i, row)) + '\n';
    }
  }
  PendingFile file(path);
  file.write_at(0, lines);
  file.publish(arguments.has("overwrite"));
}

void embed(const Arguments& arguments) {
  const OutputFile out(arguments, "embeddings.npy", "embed");
  const Words files{out.path(), out.claim_beside("-rows.csv")};
  const OpenModel model(arguments);
  const std::vector<Samples> inputs = model.read_inputs(arguments);

  Shape shape{count_rows(inputs), 0};
  std::optional<NpyWriter> array;
  int64_t done = 0;
  for (const Samples& samples : inputs) {
    model->embed(samples, arguments.string("layer"),
                 [&](int64_t first, int64_t columns, std::span<const float> values) {
                   shape[1] = columns;
                   if (!array) array.emplace(files[0], "<f4", shape);
                   array->write((done + first) * columns, values);
                 });
    done += samples.count();
  }
  array->publish(out.replaces());
  write_names(files[1], arguments, inputs);

  print_line(text("wrote   ", files[0], ": ", format_count(shape[0]), " x ", format_count(shape[1]),
                  ", and the rows' names in ", files[1]));
  Json report = model.report();
  report.update({{"rows", shape[0]}, {"columns", shape[1]}, {"files", files}});
  if (arguments.has("json")) print_json(report);
  finish(0);
}

}  // namespace

Command embed_command() {
  return {"embed",
          "RUN INPUT...",
          "Write a layer's outputs for new files",
          "Writes embeddings.npy, with a row for each sample, and the rows' names beside it.\n"
          "The default layer is that of the recipe's [embeddings], else the input of the last\n"
          "layer with parameters. INPUT is read as the training data was. In place of a run, RUN\n"
          "may be a pretrained model: a Hugging Face folder, or OWNER/NAME on the hub.\n\n"
          "  tenon embed sentence-transformers/all-MiniLM-L6-v2 notes.txt --out notes.npy\n"
          "  tenon embed runs/pets photos --out photos.npy && tenon cluster photos.npy -k 10",
          model_flags({{"layer", "NAME", "the layer, by its name or its position from 0"},
                       {"out", "PATH", "a .npy file or a folder; by default a new folder"},
                       kOverwriteFlag}),
          embed};
}

}  // namespace tenon::app
