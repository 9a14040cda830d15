#include "families.hpp"

#include <fmt/format.h>

namespace tenon::pretrained {
namespace {

std::string function_of(const Config& config, const char* key, const char* fallback) {
  std::string name = config.word(key, fallback);
  if (name == "gelu" || name == "relu" || name == "silu") return name;
  if (name == "swish") return "silu";
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast") return "gelu_tanh";
  config.refuse(key, "gelu, gelu_new, gelu_pytorch_tanh, gelu_fast, relu, silu and swish");
}

void read_sizes(const Config& config, Architecture& model, const char* function) {
  model.width = config.count("hidden_size");
  model.blocks = config.count("num_hidden_layers");
  model.heads = config.count("num_attention_heads");
  model.function = function_of(config, "hidden_act", function);
}

void read_encoder(const Config& config, Architecture& model, double epsilon, double dropout) {
  read_sizes(config, model, "gelu");
  model.epsilon = config.real("layer_norm_eps", epsilon);
  const double hidden = config.real("hidden_dropout_prob", dropout);
  model.dropout = {hidden, config.real("attention_probs_dropout_prob", dropout), hidden, hidden};
}

void read_bert(const Config& config, Architecture& model) {
  config.expect("position_embedding_type", "absolute");
  config.expect("is_decoder", false);
  read_encoder(config, model, 1e-12, 0.1);
  model.units = config.count("intermediate_size");
  model.norms_first = false;
  model.longest = model.positions = config.count("max_position_embeddings");
  model.segments = config.count("type_vocab_size", 2);
  model.head_function = "tanh";
  model.dropout.in_head = config.real("classifier_dropout", model.dropout.embeddings);
}

void read_roberta(const Config& config, Architecture& model) {
  read_bert(config, model);
  model.position_offset = config.index("pad_token_id", 1) + 1;
  model.longest -= model.position_offset;
  model.dropout.before_head = model.dropout.in_head;
}

void read_distilbert(const Config& config, Architecture& model) {
  model.width = config.count("dim");
  model.blocks = config.count("n_layers");
  model.heads = config.count("n_heads");
  model.units = config.count("hidden_dim");
  model.function = function_of(config, "activation", "gelu");
  model.epsilon = 1e-12;
  model.norms_first = false;
  model.longest = model.positions = config.count("max_position_embeddings");
  model.head_function = "relu";
  model.dropout = {.embeddings = config.real("dropout", 0.1),
                   .attention = config.real("attention_dropout", 0.1),
                   .after_feed_forward = config.real("dropout", 0.1),
                   .in_head = config.real("seq_classif_dropout", 0.2)};
}

void read_image_encoder(const Config& config, Architecture& model, double epsilon) {
  read_encoder(config, model, epsilon, 0);
  model.patch = config.count("patch_size");
  model.channels = config.count("num_channels", 3);
  if (model.channels != 1 && model.channels != 3) config.refuse("num_channels", "1 or 3");
  const int64_t side = config.count("image_size") / model.patch;
  model.positions = side * side + 1;
  model.attention_keys = fmt::format(", qkv_bias = {}", config.flag("qkv_bias", true));
}

void read_vit(const Config& config, Architecture& model) {
  read_image_encoder(config, model, 1e-12);
  model.units = config.count("intermediate_size");
}

void read_dinov2(const Config& config, Architecture& model) {
  config.expect("use_swiglu_ffn", false);
  config.expect("drop_path_rate", 0);
  read_image_encoder(config, model, 1e-6);
  const double units = static_cast<double>(model.width) * config.real("mlp_ratio", 4);
  model.units = static_cast<int64_t>(std::clamp(units, 0.0, 1e9));
  model.has_layer_scale = model.head_reads_patches = true;
  model.dropout.after_feed_forward = 0;
}

void read_gpt2(const Config& config, Architecture& model) {
  config.expect("scale_attn_weights", true);
  config.expect("scale_attn_by_inverse_layer_idx", false);
  model.width = config.count("n_embd");
  model.blocks = config.count("n_layer");
  model.heads = config.count("n_head");
  model.units = config.count("n_inner", 4 * model.width);
  model.function = function_of(config, "activation_function", "gelu_new");
  model.epsilon = config.real("layer_norm_epsilon", 1e-5);
  model.longest = model.positions = config.count("n_positions");
  model.attention_keys = ", causal = true, fused = true";
  const double residual = config.real("resid_pdrop", 0.1);
  model.dropout = {config.real("embd_pdrop", 0.1), config.real("attn_pdrop", 0.1), residual,
                   residual};
  model.has_tied_head = config.flag("tie_word_embeddings", true);
  model.has_transposed_blocks = true;
}

// Transformers 4 has "rope_theta" and "rope_scaling", and transformers 5 has one object for both.
std::string rotary_keys(const Config& config) {
  const char* key = config.has("rope_parameters") ? "rope_parameters" : "rope_scaling";
  const Config rope = config.has(key) ? config.part(key) : Config(Json::object(), config.place());
  for (const Config* one : {&config, &rope}) one->expect("partial_rotary_factor", 1);
  std::string keys =
      fmt::format(", rotary_base = {}", rope.real("rope_theta", config.real("rope_theta", 1e4)));
  const char* type = rope.has("rope_type") ? "rope_type" : "type";
  if (rope.word(type, "default") == "default") return keys;
  if (rope.word(type) != "llama3") rope.refuse(type, "default and llama3");
  return fmt::format("{}, rotary_scaling = [{}, {}, {}, {}]", keys, rope.real("factor"),
                     rope.real("low_freq_factor"), rope.real("high_freq_factor"),
                     rope.real("original_max_position_embeddings"));
}

void read_llama(const Config& config, Architecture& model) {
  read_sizes(config, model, "silu");
  model.units = config.count("intermediate_size");
  model.epsilon = config.real("rms_norm_eps", 1e-6);
  model.has_rms_norm = true;
  model.longest = config.count("max_position_embeddings", 2048);
  model.attention_keys = fmt::format(", causal = true, kv_heads = {}, head_dim = {}, bias = {}{}",
                                     config.count("num_key_value_heads", model.heads),
                                     config.count("head_dim", model.width / model.heads),
                                     config.flag("attention_bias", false), rotary_keys(config));
  model.feed_forward_keys =
      fmt::format(", gated = true, bias = {}", config.flag("mlp_bias", false));
  model.dropout.attention = config.real("attention_dropout", 0);
  model.has_tied_head = config.flag("tie_word_embeddings", false);
}

Renaming joined(Renaming first, Renaming second) {
  first.merge(second);
  return first;
}

std::vector<Family> list_families() {
  const Renaming bert_block{{"attention.self.query", "attention.self.query"},
                            {"attention.self.key", "attention.self.key"},
                            {"attention.self.value", "attention.self.value"},
                            {"attention.self.output", "attention.output.dense"},
                            {"attention.norm", "attention.output.LayerNorm"},
                            {"feed_forward.mlp.up", "intermediate.dense"},
                            {"feed_forward.mlp.down", "output.dense"},
                            {"feed_forward.norm", "output.LayerNorm"}};
  const Renaming bert{{"embeddings.tokens", "embeddings.word_embeddings"},
                      {"embeddings.positions", "embeddings.position_embeddings"},
                      {"embeddings.positions.segments", "embeddings.token_type_embeddings.weight"},
                      {"embeddings.norm", "embeddings.LayerNorm"}};
  const Renaming vit_attention{{"attention.self.query", "attention.attention.query"},
                               {"attention.self.key", "attention.attention.key"},
                               {"attention.self.value", "attention.attention.value"},
                               {"attention.self.output", "attention.output.dense"}};
  const Renaming vit{{"embeddings.patches", "embeddings.patch_embeddings.projection"},
                     {"embeddings.class_token.weight", "embeddings.cls_token"},
                     {"embeddings.positions.weight", "embeddings.position_embeddings"},
                     {"norm", "layernorm"},
                     {"head.output", "/classifier"}};
  const Renaming decoder{{"head.output", "/score"}, {"head.tokens", "/lm_head"}};
  return {
      {"bert", "bert", "Bert", Kind::kTextEncoder, read_bert, "encoder.layer", bert_block,
       joined(bert, {{"head.hidden", "pooler.dense"}, {"head.output", "/classifier"}})},
      {"roberta", "roberta", "Roberta", Kind::kTextEncoder, read_roberta, "encoder.layer",
       bert_block,
       joined(bert,
              {{"head.hidden", "/classifier.dense"}, {"head.output", "/classifier.out_proj"}})},
      {"distilbert", "distilbert", "DistilBert", Kind::kTextEncoder, read_distilbert,
       "transformer.layer",
       Renaming{{"attention.self.query", "attention.q_lin"},
                {"attention.self.key", "attention.k_lin"},
                {"attention.self.value", "attention.v_lin"},
                {"attention.self.output", "attention.out_lin"},
                {"attention.norm", "sa_layer_norm"},
                {"feed_forward.mlp.up", "ffn.lin1"},
                {"feed_forward.mlp.down", "ffn.lin2"},
                {"feed_forward.norm", "output_layer_norm"}},
       joined(bert, {{"head.hidden", "/pre_classifier"}, {"head.output", "/classifier"}})},
      {"vit", "vit", "ViT", Kind::kImageEncoder, read_vit, "encoder.layer",
       joined(vit_attention, {{"attention.norm", "layernorm_before"},
                              {"feed_forward.norm", "layernorm_after"},
                              {"feed_forward.mlp.up", "intermediate.dense"},
                              {"feed_forward.mlp.down", "output.dense"}}),
       vit},
      {"dinov2", "dinov2", "Dinov2", Kind::kImageEncoder, read_dinov2, "encoder.layer",
       joined(vit_attention, {{"attention.norm", "norm1"},
                              {"attention.scale.weight", "layer_scale1.lambda1"},
                              {"feed_forward.norm", "norm2"},
                              {"feed_forward.mlp.up", "mlp.fc1"},
                              {"feed_forward.mlp.down", "mlp.fc2"},
                              {"feed_forward.scale.weight", "layer_scale2.lambda1"}}),
       vit},
      {"gpt2", "transformer", "GPT2", Kind::kDecoder, read_gpt2, "h",
       Renaming{{"attention.norm", "ln_1"},
                {"attention.self.qkv", "attn.c_attn"},
                {"attention.self.output", "attn.c_proj"},
                {"feed_forward.norm", "ln_2"},
                {"feed_forward.mlp.up", "mlp.c_fc"},
                {"feed_forward.mlp.down", "mlp.c_proj"}},
       joined(decoder,
              {{"embeddings.tokens", "wte"}, {"embeddings.positions", "wpe"}, {"norm", "ln_f"}})},
      {"llama", "model", "Llama", Kind::kDecoder, read_llama, "layers",
       Renaming{{"attention.norm", "input_layernorm"},
                {"attention.self.query", "self_attn.q_proj"},
                {"attention.self.key", "self_attn.k_proj"},
                {"attention.self.value", "self_attn.v_proj"},
                {"attention.self.output", "self_attn.o_proj"},
                {"feed_forward.norm", "post_attention_layernorm"},
                {"feed_forward.mlp.gate", "mlp.gate_proj"},
                {"feed_forward.mlp.up", "mlp.up_proj"},
                {"feed_forward.mlp.down", "mlp.down_proj"}},
       joined(decoder, {{"embeddings.tokens", "embed_tokens"}, {"norm", "norm"}})}};
}

const Family& find_family(const Config& config) {
  static const std::vector<Family> families = list_families();
  const std::string type = config.word("model_type");
  std::string known;
  for (const Family& family : families) {
    if (type == family.type) return family;
    known += text(known.empty() ? "" : ", ", family.type);
  }
  config.refuse("model_type", known);
}

// Some chat models list several, of which the first ends a plain text.
std::optional<int64_t> end_token_of(const Config& config) {
  if (!config.has("eos_token_id")) return {};
  const Json& given = config.json().at("eos_token_id");
  const Json first = given.is_array() && !given.empty() ? given[0] : given;
  return Config({{"eos_token_id", first}}, config.place()).index("eos_token_id", 0);
}

}  // namespace

Architecture read_architecture(const Config& config) {
  constexpr int64_t kMostBlocks = 256;
  Architecture model{.family = &find_family(config)};
  // The first asks for the checkpoint's own code, which is never run.
  for (const char* key : {"auto_map", "quantization_config"}) config.expect(key, nullptr);
  config.expect("add_cross_attention", false);
  config.expect("pruned_heads", Json::object());
  model.family->read(config, model);
  require(model.blocks <= kMostBlocks, config.place(), ": a model may have at most ", kMostBlocks,
          " blocks");
  if (!model.is(Kind::kImageEncoder)) model.vocabulary = config.count("vocab_size");
  if (model.is(Kind::kDecoder)) model.end_token = end_token_of(config);
  return model;
}

}  // namespace tenon::pretrained
