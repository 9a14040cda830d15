// The files of a Hugging Face model, in a folder and on the hub.
#pragma once

#include <array>

namespace tenon::pretrained {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kGenerationConfigFile = "generation_config.json";
constexpr const char* kAdapterConfigFile = "adapter_config.json";

constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kIndexFile = "model.safetensors.index.json";
constexpr std::array kPickleFiles{"pytorch_model.bin", "pytorch_model.bin.index.json"};

constexpr const char* kTokenizerFile = "tokenizer.json";
constexpr const char* kTokenListFile = "vocab.txt";  // all that some BERT models have
constexpr const char* kTokenizerConfigFile = "tokenizer_config.json";
constexpr const char* kSpecialTokensFile = "special_tokens_map.json";
constexpr const char* kAddedTokensFile = "added_tokens.json";

constexpr const char* kProcessorFile = "preprocessor_config.json";
constexpr const char* kModulesFile = "modules.json";
constexpr const char* kSentenceConfigFile = "sentence_bert_config.json";

}  // namespace tenon::pretrained
