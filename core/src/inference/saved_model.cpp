#include "inference/saved_model.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/attrs_json.hpp"
#include "base/run_files/layout.hpp"
#include "base/run_files/status.hpp"
#include "base/run_files/summary.hpp"
#include "inference/pretrained_model.hpp"
#include "inference/trace.hpp"
#include "model/column_types.hpp"
#include "model/table_parts.hpp"
#include "recipe/graph_file.hpp"
#include "registry/context.hpp"

namespace tenon::inference {
namespace {

namespace fs = std::filesystem;

void read_data_facts(SavedModel& saved) {
  const nlohmann::json summary = runs::read_summary(saved.folder);
  try {
    const nlohmann::json& data = summary.at("data");
    saved.trained.train = model::parse_columns(data, !saved.job.is_self_supervised());
    saved.trained.is_for_pretrained = saved.job.pretrained.has_value();
    saved.trained.class_names = data.at("classes");
    saved.data_hash = data.value("hash", "");
    saved.private_reading = data.value("private_reading", false);
    const std::string status = summary.at("status");
    if (saved.weights_file.ends_with(runs::kModelFile) && !runs::is_complete(status)) {
      host->log(
          TENON_LOG_WARNING,
          text(saved.weights_file, " is from before the run was extended, and its status is now '",
               status, "'; resume it for the later weights")
              .c_str());
    }
  } catch (const std::exception& error) {
    fail(TENON_ERROR_INPUT, saved.folder, runs::kSummaryFile,
         " does not describe the run's data: ", error.what());
  }
}

void require_files(const SavedModel& saved, const std::string& run, bool best) {
  require(files::exists(run), "there is no run folder '", run, "'");
  require(fs::is_directory(run), run, " is a file; give the run's folder, as for train's --out");
  require(files::exists(saved.folder + runs::kRecipeFile), run,
          " is not a run's folder: it has no ", runs::kRecipeFile);
  if (files::exists(saved.weights_file)) return;
  const bool has_best = files::exists(saved.folder + runs::kBestFile);
  fail(TENON_ERROR_INPUT, "there is no ", saved.weights_file,
       best       ? "; this run has kept no best epoch, so leave out --best"
       : has_best ? ", since the run has not ended; resume it, or give --best"
                  : ", since the run has not ended; resume it first");
}

void survey(SavedModel& saved) {
  // Variables are declared as for training, where a layer may need several samples.
  constexpr int64_t kRows = 2;
  const Trace declaring(saved, kRows, saved.inputs().dtype, &saved.variables);
  Trace trace(saved, kRows, saved.inputs().dtype);
  const Value output = trace.output();
  const Shape shape = output.shape();
  saved.output_shape = channels_first({shape.begin() + 1, shape.end()});
  saved.widest_sample = trace.widest_sample();
  if (!saved.is_classifier()) return;
  saved.gives_logits =
      saved.job.has_binary_loss() ||
      std::ranges::any_of(ancestors({trace.losses().get()->node}), [&](const tenon_node* node) {
        return node->op == "tenon.softmax_cross_entropy" && node->inputs[0] == output.get();
      });
}

void take_guarantee(SavedModel& saved, const files::SafetensorsFile& file) {
  for (const char* key :
       {"private", "epsilon", "delta", "unit", "initial_weights", "older_steps"}) {
    if (file.metadata().contains(key)) saved.guarantee[key] = file.metadata().at(key);
  }
}

// Gives the hash of what it took.
std::string take_from_base(SavedModel& saved, const recipe::Pretrained& base,
                           model::Variables variables) {
  const model::WeightStore store(base.weights);
  const model::GivenWeights given(store, variables, base);
  for (auto& [name, variable] : variables) {
    require(!variable.skipped, saved.weights_file, " has no weights for '", name, "'");
    variable.is_constant = true;
  }
  saved.weights.merge(given.read_all(variables));
  if (saved.is_run) return model::base_hash(base, given.constants(variables));
  if (!store.files().empty() && store.files()[0].is_tenons())
    take_guarantee(saved, store.files()[0]);
  return {};
}

void read_run_weights(SavedModel& saved) {
  const files::SafetensorsFile file(saved.weights_file);
  model::Variables own = saved.variables;
  if (const auto& base = saved.job.pretrained) {
    model::Variables frozen;
    for (const auto& [name, variable] : saved.variables) {
      if (!file.entries().contains(name)) frozen.insert(own.extract(name));
    }
    const auto hash = file.metadata().find(model::kBaseHashKey);
    require(hash != file.metadata().end() && hash->second == take_from_base(saved, *base, frozen),
            base->place, ": the pretrained model has changed. The files in ", base->folder,
            " are not those that ", saved.weights_file, " was trained from");
  }
  saved.weights.merge(model::GivenWeights(model::WeightStore(file), own).read_all(own));
  take_guarantee(saved, file);
}

}  // namespace

SavedModel::SavedModel(tenon_context* context, const std::string& run, bool best)
    : context(context),
      folder(fs::path(run) / ""),
      weights_file(folder + (best ? runs::kBestFile : runs::kModelFile)),
      is_run(!is_pretrained(registry_of(context), run)) {
  if (is_run) {
    require_files(*this, run, best);
    job = resolve("");
    read_data_facts(*this);
    settle_ignored_labels(job, trained);
    survey(*this);
    read_run_weights(*this);
    return;
  }
  require(!best, run, " is a pretrained model and no run, so leave out --best");
  job = resolve_pretrained(registry_of(context), run);
  const recipe::Pretrained& base = job.pretrained.value();
  weights_file = base.weights;
  trained = data_facts(base);
  survey(*this);
  take_from_base(*this, base, variables);
}

recipe::Job SavedModel::resolve(const std::string& data) const {
  const std::string path = folder + runs::kRecipeFile;
  return recipe::resolve({path, folder, recipe::parse_file(path)}, registry_of(context), data);
}

bool SavedModel::gives_binary_logits() const {
  if (!is_supervised() || !job.has_binary_loss()) return false;
  return !trained.has_labels() ||
         element_count(output_shape) == element_count(targets().sample_shape());
}

std::vector<std::string> SavedModel::class_names() const {
  std::vector<std::string> names = trained.class_names;
  const int64_t outputs =
      is_classifier() && gives_binary_logits() ? 2 : element_count(output_shape);
  while (std::ssize(names) < outputs) names.push_back(text(names.size()));
  names.resize(outputs);
  return names;
}

std::string SavedModel::describe() const {
  nlohmann::ordered_json facts{{"weights_file", weights_file},
                               {"input_dtype", dtype_name(inputs().dtype)},
                               {"input_shape", channels_first(inputs().sample_shape())},
                               {"output_shape", output_shape},
                               {"vocabulary", inputs().vocabulary},
                               {"task", is_supervised() ? "regression" : "embedding"}};
  if (is_supervised() && trained.has_labels()) facts["task"] = "position_classification";
  if (is_classifier()) {
    facts.update(
        {{"task", "classification"}, {"classes", class_names()}, {"probabilities", gives_logits}});
  }
  if (gives_binary_logits()) {
    if (!trained.has_labels()) facts["task"] = "multilabel_classification";
    if (!trained.has_labels() && output_shape.size() == 1) facts["labels"] = class_names();
    facts.update({{"probabilities", true}, {"sigmoid", true}});
  }
  if (const auto offset = model::target_offset(job.data); !offset.empty()) {
    facts["target_offset"] = offset;
  }
  if (job.graph) {
    for (const auto& input : job.graph->inputs) facts["input_names"].push_back(input.name);
  }
  if (const AttrsView keys(&job.data.source.options); keys.has("columns")) {
    facts["table"] = {{"columns", keys.strings("columns")},
                      {"has_names", !keys.has("header") || keys.flag("header")},
                      {"has_extras", keys.has("extra_columns")},
                      {"is_encoded", inputs().kind == TENON_KIND_ENCODED}};
  }
  if (const auto& base = job.pretrained) {
    facts["pretrained"] = {{"name", base->name},
                           {"source", base->source},
                           {"folder", base->folder},
                           {"options", describe_attrs(base->options)}};
    if (!base->revision.empty()) facts["pretrained"]["revision"] = base->revision;
  }
  // The file holds texts, of which all but the unit spell JSON.
  for (const auto& [key, value] : guarantee) {
    const auto parsed = nlohmann::ordered_json::parse(value, nullptr, false);
    facts["privacy"][key] =
        key == "unit" || parsed.is_discarded() ? nlohmann::ordered_json(value) : parsed;
  }
  return facts.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace tenon::inference
