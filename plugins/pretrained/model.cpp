#include "model.hpp"

#include <set>

namespace tenon::pretrained {
namespace {

// Longer texts are seldom worth their padding, so a recipe has to ask for them.
constexpr int64_t kUsualLength = 512;

bool stores_classifier(const Config& config) {
  const Json classes = config.json().value("architectures", Json::array());
  return std::any_of(classes.begin(), classes.end(), [](const Json& one) {
    const std::string name = one.is_string() ? one.get<std::string>() : "";
    return name.ends_with("ForSequenceClassification") || name.ends_with("ForImageClassification");
  });
}

std::vector<std::string> classes_of(const Config& config) {
  if (!config.has("id2label")) return {"LABEL_0", "LABEL_1"};
  const Config labels = config.part("id2label");
  std::vector<std::string> names(labels.json().size());
  std::set<std::string> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    names[i] = labels.word(text(i).c_str());
    // ImageNet has a bird and a machine that are both called "crane".
    if (!seen.insert(names[i]).second) names[i] += text(" (", i, ")");
  }
  return names;
}

void choose_task(Model& model, const std::string& name) {
  if (name == "classify") model.task = Task::kClassify;
  if (name == "regress") model.task = Task::kRegress;
  if (name == "language") model.task = Task::kLanguage;
  require(model.task != Task::kLanguage || model.architecture.is(Kind::kDecoder), "a ",
          model.architecture.family->type,
          " model cannot predict next tokens; task = \"language\" needs gpt2 or llama");
  if (name != "stored" || model.modules || !stores_classifier(model.config)) return;
  const std::string problem = model.config.word("problem_type", "");
  model.stored_classes = classes_of(model.config);
  // Scores for several labels at once are no softmax, so they are given as numbers.
  const bool has_one_class =
      model.stored_classes.size() > 1 && (problem.empty() || problem.starts_with("single"));
  model.task = has_one_class ? Task::kClassify : Task::kRegress;
}

}  // namespace

Model::Model(Path where, const Request& request)
    : folder(std::move(where)),
      config(folder / kConfigFile),
      architecture(read_architecture(config)),
      lora(request.lora),
      zeroes_head(request.zeroes_head) {
  if (architecture.is(Kind::kImageEncoder)) {
    processor = read_image_processor(Config(folder / kProcessorFile), architecture);
  } else if (request.follows_modules && request.task != "language") {
    modules = read_sentence_modules(folder);
  }
  choose_task(*this, request.task);
  length = std::min(architecture.longest,
                    modules && modules->longest > 0 ? modules->longest : kUsualLength);
  if (!request.dropout) return;
  Dropout& rates = architecture.dropout;
  const double rate = *request.dropout;
  rates = {
      rate, rate, rate, rate, std::min(rate, rates.before_head), std::min(rate, rates.in_head)};
}

Path Model::tokenizer() const {
  const bool has_only_list = !exists(folder / kTokenizerFile) && exists(folder / kTokenListFile);
  return folder / (has_only_list ? kTokenListFile : kTokenizerFile);
}

std::map<std::string, StoredName> stored_names(const Model& model, bool with_prefix) {
  const Family& family = *model.architecture.family;
  const std::string prefix = with_prefix ? text(family.prefix, ".") : "";
  std::map<std::string, StoredName> names;
  const auto add = [&](const std::string& own, StoredName stored) {
    stored.name = stored.name.starts_with('/') ? stored.name.substr(1) : prefix + stored.name;
    if (own.ends_with(".weight") || own.ends_with(".segments")) {
      names[own] = stored;
      return;
    }
    names[own + ".weight"] = {stored.name + ".weight", stored.is_transposed, stored.is_optional};
    names[own + ".bias"] = {stored.name + ".bias", false, stored.is_optional};
  };
  for (const auto& [own, stored] : family.outside) {
    const bool is_classifiers = own == "head.hidden" || own == "head.output";
    if (is_classifiers && model.modules) continue;
    add(own, {stored, false, is_classifiers && model.stored_classes.empty()});
  }
  for (int64_t block = 0; block < model.architecture.blocks; ++block) {
    for (const auto& [own, stored] : family.in_block) {
      add(text("blocks.", block, ".", own),
          {text(family.blocks, ".", block, ".", stored),
           model.architecture.has_transposed_blocks && !own.ends_with("norm")});
    }
  }
  return names;
}

}  // namespace tenon::pretrained
