// A fine-tuned model as a folder for transformers, or its adapters alone for PEFT.
#include "parts.hpp"
#include "recipe.hpp"
#include "safetensors.hpp"

namespace tenon::pretrained {
namespace {

std::vector<float> transposed(const std::vector<float>& values, int64_t rows, int64_t columns) {
  std::vector<float> result(values.size());
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      result[column * rows + row] = values[row * columns + column];
    }
  }
  return result;
}

std::string module_of(const std::string& name) { return name.substr(0, name.rfind('.')); }

class Export {
 public:
  explicit Export(ExportJob job)
      : job_(job),
        facts_(facts_of(job)),
        model_(facts_.at("pretrained").at("folder").get<std::string>(),
               read_request(facts_.at("pretrained").at("options"))),
        has_head_(model_.task != Task::kEmbed && !model_.modules),
        names_(stored_names(model_, has_head_)) {
    for (const tenon_export_tensor* one : job.weights()) variables_[one->name] = one;
  }

  void write_model() const {
    WeightsWriter weights(job_, "model");
    for (const auto& [name, variable] : variables_) {
      if (!names_.contains(name)) continue;
      const StoredName& stored = names_.at(name);
      Shape shape = file_shape_of(*variable);
      std::vector<float> values = merged(name);
      if (stored.is_transposed) {
        values = transposed(values, shape[0], shape[1]);
        std::swap(shape[0], shape[1]);
      }
      // The class token and the positions of images have an axis for the batch.
      if (model_.processor && name.starts_with("embeddings.") &&
          !name.starts_with("embeddings.patches")) {
        shape.insert(shape.begin(), 3 - shape.size(), 1);
      }
      weights.add(stored.name, shape, values);
    }
    weights.finish();
    write_json(kConfigFile, config());
    write_companions();
  }

  void write_adapter() const {
    require(model_.lora.has_value(),
            "the run has no adapter, since [model] has no 'lora'; export "
            "it with --format transformers");
    WeightsWriter weights(job_, "adapter_model");
    std::set<std::string> targets;
    std::set<std::string> whole;
    for (const auto& [name, variable] : variables_) {
      const auto add = [&](const std::string& stored) {
        weights.add("base_model.model." + stored, file_shape_of(*variable), job_.read(*variable));
      };
      if (name.ends_with(".lora_a") || name.ends_with(".lora_b")) {
        for (const std::string& target : module_names(module_of(name))) {
          targets.insert(target);
          add(target + (name.ends_with('a') ? ".lora_A.weight" : ".lora_B.weight"));
        }
      } else if (name.starts_with("head.") && has_head_ && model_.has_classifier()) {
        const std::string& stored = names_.at(name).name;
        // RoBERTa's classifier is one module of two layers.
        whole.insert(stored.starts_with("classifier.") ? "classifier" : module_of(stored));
        add(stored);
      }
    }
    weights.finish();
    const Json& base = facts_.at("pretrained");
    write_json(kAdapterConfigFile, {{"peft_type", "LORA"},
                                    {"task_type", peft_task()},
                                    {"base_model_name_or_path", base.at("name")},
                                    {"revision", base.value("revision", Json())},
                                    {"r", model_.lora->rank},
                                    {"lora_alpha", model_.lora->alpha},
                                    {"target_modules", targets},
                                    {"modules_to_save", whole.empty() ? Json() : Json(whole)},
                                    {"fan_in_fan_out", model_.architecture.has_transposed_blocks},
                                    {"inference_mode", true}});
    write_companions();
  }

 private:
  static Json facts_of(ExportJob job) {
    Json facts = Json::parse(job->description);
    require(facts.contains("pretrained") && facts["pretrained"].at("source") == "huggingface",
            "only a run whose [model] has 'pretrained' can be exported in this format; use onnx");
    require(job->layer == nullptr, "--layer is for the format onnx");
    return facts;
  }

  void write_json(const std::string& name, const Json& json) const {
    job_.write(name, json.dump(2) + '\n');
  }

  // PEFT goes by the modules' names in memory. Releases of transformers 5 changed those of image
  // models, and PEFT would leave out an adapter of the wrong name. So it gets both.
  std::set<std::string> module_names(const std::string& layer) const {
    const std::string in_file = module_of(names_.at(layer + ".weight").name);
    if (!model_.processor) return {in_file};
    std::string name = in_file;
    const auto rename = [&](std::string_view stored, std::string_view live) {
      if (const size_t at = name.find(stored); at != name.npos)
        name.replace(at, stored.size(), live);
    };
    rename("attention.query", "q_proj");
    rename("attention.key", "k_proj");
    rename("attention.value", "v_proj");
    rename("attention.output.dense", "attention.o_proj");
    rename("intermediate.dense", "mlp.fc1");
    rename("output.dense", "mlp.fc2");
    if (model_.config.word("model_type") == "vit") rename("encoder.layer", "layers");
    return {in_file, name};
  }

  // With its adapter, if it has one: W + B A alpha / rank.
  std::vector<float> merged(const std::string& name) const {
    std::vector<float> values = job_.read(*variables_.at(name));
    const std::string adapter = module_of(name) + ".lora_";
    if (!model_.lora || !name.ends_with(".weight") || !variables_.contains(adapter + 'a')) {
      return values;
    }
    const std::vector<float> a = job_.read(*variables_.at(adapter + 'a'));
    const std::vector<float> b = job_.read(*variables_.at(adapter + 'b'));
    const size_t rank = model_.lora->rank;
    const size_t columns = a.size() / rank;
    const double scale = model_.lora->alpha / static_cast<double>(rank);
    std::vector<double> sums(columns);
    for (size_t row = 0; row < b.size() / rank; ++row) {
      std::copy_n(&values[row * columns], columns, sums.begin());
      for (size_t k = 0; k < rank; ++k) {
        const double factor = scale * b[row * rank + k];
        for (size_t i = 0; i < columns; ++i) sums[i] += factor * a[k * columns + i];
      }
      std::ranges::transform(sums, &values[row * columns],
                             [](double x) { return static_cast<float>(x); });
    }
    return values;
  }

  std::string class_name() const {
    const Architecture& net = model_.architecture;
    const std::string stem = net.family->stem;
    if (!has_head_) return stem + "Model";
    if (model_.task == Task::kLanguage)
      return stem + (stem == "GPT2" ? "LMHeadModel" : "ForCausalLM");
    return stem + (model_.processor ? "ForImageClassification" : "ForSequenceClassification");
  }

  Json peft_task() const {
    if (model_.processor) return nullptr;
    if (!has_head_) return "FEATURE_EXTRACTION";
    return model_.task == Task::kLanguage ? "CAUSAL_LM" : "SEQ_CLS";
  }

  Json config() const {
    Json json = model_.config.json();
    for (const char* key :
         {"_name_or_path", "id2label", "label2id", "num_labels", "problem_type"}) {
      json.erase(key);
    }
    json["architectures"] = {class_name()};
    json["dtype"] = json["torch_dtype"] = "float32";
    if (json.at("model_type") == "dinov2") json["use_mask_token"] = false;
    if (!model_.has_classifier()) return json;
    const int64_t outputs = facts_.at("output_shape").at(0);
    for (int64_t i = 0; i < outputs; ++i) {
      const std::string name = facts_.contains("classes")
                                   ? facts_["classes"].at(i).get<std::string>()
                                   : text("LABEL_", i);
      json["id2label"][text(i)] = name;
      json["label2id"][name] = i;
    }
    json["problem_type"] =
        facts_.contains("classes") ? "single_label_classification" : "regression";
    // Without one, a decoder classifies only one text at a time.
    const auto& end = model_.architecture.end_token;
    if (end && !model_.config.has("pad_token_id")) json["pad_token_id"] = *end;
    return json;
  }

  void copy(const Path& from, const std::string& name) const {
    constexpr uint64_t kMostBytes = uint64_t{256} << 20;
    if (exists(from)) job_.write(name, read_bytes(from, kMostBytes));
  }

  void write_companions() const {
    for (const char* name :
         {kTokenizerFile, kTokenizerConfigFile, kSpecialTokensFile, kTokenListFile,
          kAddedTokensFile, "chat_template.jinja", kProcessorFile}) {
      copy(model_.folder / name, name);
    }
    if (model_.task == Task::kLanguage) {
      copy(model_.folder / kGenerationConfigFile, kGenerationConfigFile);
    }
    if (model_.modules) write_modules(*model_.modules);
  }

  // As sentence-transformers reads them. A head becomes a Dense module.
  void write_modules(const SentenceModules& modules) const {
    Json list = Json::array();
    const auto add = [&](const char* type) {
      const size_t place = list.size();
      list.push_back({{"idx", place},
                      {"name", text(place)},
                      {"path", place == 0 ? "" : text(place, "_", type)},
                      {"type", text("sentence_transformers.models.", type)}});
    };
    add("Transformer");
    add("Pooling");
    copy(modules.pooling_config, "1_Pooling/config.json");
    write_json(kSentenceConfigFile,
               {{"max_seq_length", facts_.at("input_shape").at(0)}, {"do_lower_case", false}});
    if (model_.has_classifier()) {
      add("Dense");
      WeightsWriter weights(job_, "2_Dense/model");
      for (const char* part : {".weight", ".bias"}) {
        const tenon_export_tensor& variable = *variables_.at(text(kHeadLayer, part));
        weights.add(text("linear", part), file_shape_of(variable), job_.read(variable));
      }
      weights.finish();
      write_json("2_Dense/config.json",
                 {{"in_features", model_.architecture.width},
                  {"out_features", facts_.at("output_shape").at(0)},
                  {"bias", true},
                  {"activation_function", "torch.nn.modules.linear.Identity"}});
    } else if (modules.normalizes) {
      add("Normalize");
    }
    write_json(kModulesFile, list);
  }

  ExportJob job_;
  Json facts_;
  Model model_;
  bool has_head_;  // one that transformers knows
  std::map<std::string, StoredName> names_;
  std::map<std::string, const tenon_export_tensor*> variables_;
};

}  // namespace

void offer_exporters(const Registrar& registrar) {
  offer_exporter(registrar,
                 {"transformers", "A fine-tuned model for from_pretrained, with adapters merged"},
                 "-transformers/", [](ExportJob job) { Export(job).write_model(); });
  offer_exporter(registrar, {"peft", "The LoRA adapters and the head of a fine-tuned model"},
                 "-peft/", [](ExportJob job) { Export(job).write_adapter(); });
}

}  // namespace tenon::pretrained
