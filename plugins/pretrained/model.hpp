// A Hugging Face folder, with what a recipe asks of it.
#pragma once

#include "processing.hpp"

namespace tenon::pretrained {

enum class Task { kClassify, kRegress, kLanguage, kEmbed };

struct Lora {
  int64_t rank = 0;
  double alpha = 0;
  bool in_feed_forward = true;
};

// The options of the model source.
struct Request {
  std::string task;
  std::optional<Lora> lora;
  std::optional<double> dropout;
  bool follows_modules = true;
  bool zeroes_head = false;
};

struct Model {
  Model(Path folder, const Request& request);

  bool has_classifier() const { return task == Task::kClassify || task == Task::kRegress; }
  Path tokenizer() const;

  Path folder;
  Config config;
  Architecture architecture;
  std::optional<ImageProcessor> processor;
  std::optional<SentenceModules> modules;
  std::optional<Lora> lora;
  bool zeroes_head;
  Task task = Task::kEmbed;
  // Unless empty, the checkpoint's own classifier is used as it is, and these are its classes.
  std::vector<std::string> stored_classes;
  int64_t length = 0;  // of a text, unless the recipe says
};

struct StoredName {
  std::string name;
  bool is_transposed = false;
  bool is_optional = false;
};

// By variable, for all that the model may have, but for LoRA's and a sentence model's head.
std::map<std::string, StoredName> stored_names(const Model& model, bool with_prefix);

}  // namespace tenon::pretrained
