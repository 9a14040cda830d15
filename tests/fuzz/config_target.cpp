// The JSON files of a pretrained model's folder.
#include "fuzz/targets.hpp"
#include "recipe.hpp"

namespace tenon::fuzz {
namespace {

Seeds config_seeds() {
  const std::string sizes = R"("hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2,
    "intermediate_size": 4, "max_position_embeddings": 9, "vocab_size": 5, )";
  const std::string modules = R"([{"type": "a.Transformer", "path": ""},
    {"type": "a.Pooling", "path": "pool"}, {"type": "a.Normalize"}])";
  return {"{" + sizes + R"("model_type": "roberta", "hidden_act": "relu"})" + kNextFile + modules +
              kNextFile + R"({"pooling_mode_cls_token": true})",
          "{" + sizes + R"("model_type": "llama", "eos_token_id": [2, 3], "id2label": {"0": "a"},
            "architectures": ["LlamaForSequenceClassification"], "rope_scaling": {"factor": 8.0,
            "rope_type": "llama3", "low_freq_factor": 1, "high_freq_factor": 4,
            "original_max_position_embeddings": 8}})",
          "{" + sizes + R"("model_type": "dinov2", "image_size": 8, "patch_size": 2})" + kNextFile +
              kNextFile + R"({"do_center_crop": true, "crop_size": {"height": 4, "width": 4},
            "size": {"shortest_edge": 6}, "image_mean": [0.4, 0.5, 0.6], "image_std": 0.5})"};
}

void read_config(const std::string& input, const fs::path& folder) {
  const std::vector<std::string> files = split_files(input, 3);
  write(folder / pretrained::kConfigFile, files[0]);
  if (!files[1].empty()) write(folder / pretrained::kModulesFile, files[1]);
  fs::create_directory(folder / "pool");
  write(folder / "pool/config.json", files[2]);
  write(folder / pretrained::kProcessorFile, files[2]);
  const pretrained::Model model(folder, {.task = "stored"});
  expect(!stored_names(model, true).empty(), "a model has weights");
  expect(write_recipe(model).find("\"attention\"") != std::string::npos, "a model has attention");
}

}  // namespace

Target config_target() { return {"config", config_seeds, read_config}; }

}  // namespace tenon::fuzz
