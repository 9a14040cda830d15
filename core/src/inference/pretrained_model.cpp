#include "inference/pretrained_model.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "base/run_files/layout.hpp"

namespace tenon::inference {

bool is_pretrained(const Registry& registry, const std::string& name) {
  const std::filesystem::path path(name);
  if (files::exists(path / runs::kRecipeFile)) return false;
  // A name on a hub has a revision or an owner, and that is no folder here.
  const bool may_be_name = name.find_first_of("/@") != name.npos && !files::exists(*path.begin());
  return (files::exists(name) || may_be_name) &&
         recipe::find_model_source(registry, name) != nullptr;
}

recipe::Job resolve_pretrained(const Registry& registry, const std::string& name) {
  const std::string source =
      text("model = { task = 'stored', pretrained = ",
           nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
           " }\noptimizer = { type = 'sgd', lr = 1 }\ndata = { path = '.' }");
  const std::string place = files::exists(name) ? name : text("there is no folder ", name, " here");
  return recipe::resolve({name, "", recipe::parse_generated(source, place)}, registry, "");
}

Data data_facts(const recipe::Pretrained& model) {
  Data data{.class_names = model.classes, .is_for_pretrained = true};
  Shape shape = model.input_shape;
  shape.insert(shape.begin(), 1);
  const std::string origin = "the model's input";
  data.train.inputs =
      model.vocabulary > 0
          ? Column{kInputs, TENON_KIND_TOKENS, TENON_I32, shape, origin, model.vocabulary}
          : Column{kInputs, TENON_KIND_PIXELS, TENON_U8, shape, origin};
  if (!model.classes.empty()) {
    data.train.targets = {kTargets, TENON_KIND_CLASSES, TENON_I32, {1}, origin};
  } else if (model.outputs > 0) {
    data.train.targets = {kTargets, TENON_KIND_NUMBERS, TENON_F32, {1, model.outputs}, origin};
  }
  return data;
}

}  // namespace tenon::inference
