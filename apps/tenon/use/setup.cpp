#include "use/setup.hpp"

#include "commands.hpp"
#include "console.hpp"

namespace tenon::app {
namespace {

namespace fs = std::filesystem;

tenon_precision precision_of(const Arguments& arguments) {
  const Words names{"auto", "fp32", "tf32", "bf16"};
  const std::string given = arguments.string("precision", names[0]);
  const auto found = std::ranges::find(names, lower_case(given));
  require(found != names.end(), "--precision takes fp32, tf32 or bf16, not '", given, "'");
  return static_cast<tenon_precision>(found - names.begin());
}

Model open_model(const Context& context, const ChosenDevice& device, const Arguments& arguments) {
  const TrainerOptions given = trainer_options(arguments);
  auto session = sized<tenon_session_options>();
  session.precision = precision_of(arguments);
  session.max_memory = given.max_memory;
  const std::string encoding = arguments.string("encoding");
  const std::string decimal = arguments.string("decimal");
  const std::string thousands = arguments.string("thousands");
  return {context,
          arguments.operands()[0],
          {sizeof(tenon_model_options), device.get(), &session, given.threads,
           arguments.has("best") ? 1 : 0, encoding.c_str(), decimal.c_str(), thousands.c_str(), 1}};
}

bool names_file(const Arguments& arguments, const std::string& name) {
  return lower_case(fs::path(arguments.string("out")).extension()) == fs::path(name).extension();
}

std::string folder_for(const Arguments& arguments, const std::string& name,
                       const std::string& fallback) {
  const fs::path given = arguments.string("out", fallback);
  if (!names_file(arguments, name)) return given;
  return given.has_parent_path() ? given.parent_path() : ".";
}

}  // namespace

std::vector<Flag> model_flags(std::initializer_list<Flag> own) {
  std::vector<Flag> flags = own;
  flags.insert(flags.end(), kDialectFlags.begin(), kDialectFlags.end());
  flags.insert(flags.end(),
               {kBestFlag,
                {"device", "DEVICE", "auto (the default), cpu, cuda or cuda:N"},
                {"precision", "NAME", "fp32, tf32 or bf16; the run's own by default"},
                {"threads", "N", "CPU threads; by default, as many as this process is allowed"},
                {"max-memory", "SIZE", "the most device memory to use, such as 1GiB"}});
  return flags;
}

OpenModel::OpenModel(const Arguments& arguments)
    : context_(load_plugins(arguments)),
      device_(context_, arguments),
      model_(open_model(context_, device_, arguments)),
      report_(Json::parse(model_.describe())) {
  report_.update(device_.report());
  print_line(text("device  ", report_.value("device", ""), " (", report_.value("device_name", ""),
                  "), because ", report_.value("reason", "")));
  print_line("model   " + report_.value("weights_file", ""));
}

std::vector<Samples> OpenModel::read_inputs(const Arguments& arguments) const {
  std::vector<Samples> inputs;
  for (const std::string& path : std::span(arguments.operands()).subspan(1)) {
    inputs.emplace_back(model_.get(), path);
  }
  return inputs;
}

int64_t count_rows(const std::vector<Samples>& inputs) {
  int64_t rows = 0;
  for (const Samples& samples : inputs) rows += samples.count();
  return rows;
}

std::string row_name(const Arguments& arguments, const std::vector<Samples>& inputs, size_t input,
                     int64_t row) {
  std::string name = inputs[input].name(row);
  if (inputs.size() == 1 || inputs[input].have_names()) return name;
  return text(arguments.operands()[input + 1], ":", name);
}

OutputFile::OutputFile(const Arguments& arguments, const std::string& name,
                       const std::string& command, const std::string& fallback)
    : inputs_(arguments.operands()),
      folder_(arguments, folder_for(arguments, name, fallback), command),
      path_(folder_.claim(names_file(arguments, name)
                              ? fs::path(arguments.string("out")).filename().string()
                              : name,
                          inputs_)) {}

std::string OutputFile::claim_beside(const std::string& ending) const {
  return folder_.claim(fs::path(path_).stem().string() + ending, inputs_);
}

}  // namespace tenon::app
