// What config.json says of a transformer, in terms that all families share.
#pragma once

#include <map>

#include "config.hpp"

namespace tenon::pretrained {

enum class Kind { kTextEncoder, kImageEncoder, kDecoder };

// From the name of a layer or of one variable to the checkpoint's name for it. That follows the
// family's prefix, unless it starts with '/'.
using Renaming = std::map<std::string, std::string>;

struct Architecture;

struct Family {
  const char* type;    // config.json's "model_type"
  const char* prefix;  // of the weights' names in a model that has a head
  const char* stem;    // of transformers' class names
  Kind kind;
  void (*read)(const Config&, Architecture&);
  const char* blocks;  // what a block's number follows
  Renaming in_block;
  Renaming outside;
};

struct Dropout {
  double embeddings = 0;
  double attention = 0;  // of its weights
  double after_attention = 0;
  double after_feed_forward = 0;
  double before_head = 0;
  double in_head = 0;
};

struct Architecture {
  const Family* family = nullptr;
  int64_t width = 0;
  int64_t blocks = 0;
  int64_t heads = 0;
  int64_t units = 0;     // of the feed-forward network
  std::string function;  // its activation
  double epsilon = 0;
  bool norms_first = true;  // each branch starts with a norm; else one follows each sum
  bool has_rms_norm = false;
  bool has_layer_scale = false;
  std::string attention_keys;  // more options of those two layers, in TOML, each after a comma
  std::string feed_forward_keys;
  Dropout dropout;

  int64_t vocabulary = 0;
  int64_t longest = 0;    // the most tokens
  int64_t positions = 0;  // rows of the learned table; 0 if there is none
  int64_t position_offset = 0;
  int64_t segments = 0;
  std::optional<int64_t> end_token;

  int64_t patch = 0;
  int64_t channels = 0;

  std::string head_function;        // the activation of a classifier's hidden layer, if it has one
  bool head_reads_patches = false;  // their mean, beside the class token
  bool has_tied_head = false;
  bool has_transposed_blocks = false;  // their matrices are stored as [inputs, outputs]

  bool is(Kind kind) const { return family->kind == kind; }
};

// Refuses another family, and any setting that would change the results.
Architecture read_architecture(const Config& config);

}  // namespace tenon::pretrained
