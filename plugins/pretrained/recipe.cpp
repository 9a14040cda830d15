#include "recipe.hpp"

#include <fmt/ranges.h>

namespace tenon::pretrained {
namespace {

using fmt::format;

// Inline tables. An empty one is left out.
using Layers = std::vector<std::string>;

std::string in_quotes(const std::string& words) { return Json(words).dump(); }

// `keys` each follow a comma.
std::string layer(const std::string& type, const std::string& name, const std::string& keys = "") {
  return format("{{ type = \"{}\"{}{} }}", type, name.empty() ? "" : ", name = " + in_quotes(name),
                keys);
}

std::string list(Layers layers) {
  std::erase(layers, "");
  return format("[\n{}]", fmt::join(layers, ",\n"));
}

std::string nest(const char* type, const char* name, const Layers& layers,
                 const std::string& keys = "") {
  return layer(type, name, format("{}, layers = {}", keys, list(layers)));
}

std::string dropout(double rate) {
  return rate > 0 ? layer("dropout", "", format(", rate = {}", rate)) : "";
}

class Writer {
 public:
  explicit Writer(const Model& model)
      : model_(model), net_(model.architecture), fixed_(model.lora ? ", frozen = true" : "") {}

  std::string layers() const {
    const std::string embeddings =
        nest("sequential", "embeddings", model_.processor ? patches(*model_.processor) : tokens());
    const std::string blocks =
        nest("sequential", "blocks", block(), text(", repeat = ", net_.blocks));
    const bool pools = model_.task != Task::kLanguage;
    return list({embeddings, blocks, net_.norms_first ? norm("norm") : "",
                 pools ? nest("sequential", kPoolingLayer, pooling()) : "",
                 model_.task != Task::kEmbed ? nest("sequential", "head", head()) : ""});
  }

 private:
  std::string norm(const std::string& name) const {
    return layer(net_.has_rms_norm ? "rms_norm" : "layer_norm", name,
                 format(", epsilon = {}{}", net_.epsilon, fixed_));
  }

  std::string positions(const std::string& keys) const {
    if (net_.positions == 0) return "";
    return layer("positions", "positions", format(", rows = {}{}{}", net_.positions, keys, fixed_));
  }

  Layers tokens() const {
    return {layer("embedding", "tokens",
                  format(", dim = {}, rows = {}{}", net_.width, net_.vocabulary, fixed_)),
            positions(text(", offset = ", net_.position_offset,
                           net_.segments > 0 ? text(", segments = ", net_.segments) : "")),
            net_.norms_first ? "" : norm("norm"), dropout(net_.dropout.embeddings)};
  }

  // Image files have the model's size by then. Arrays, such as CIFAR-10's, get it on the device.
  Layers patches(const ImageProcessor& processor) const {
    return {layer("normalize_channels", "",
                  format(", mean = {}, std = {}", processor.mean, processor.deviation)),
            layer("resize", "",
                  format(", size = {}, filter = \"{}\"", processor.side, processor.filter)),
            layer("patch_embedding", "patches",
                  format(", dim = {}, patch = {}{}", net_.width, net_.patch, fixed_)),
            layer("class_token", "class_token", fixed_),
            positions(", interpolate = true"),
            dropout(net_.dropout.embeddings),
            layer("pad_tokens", "")};
  }

  std::string adapter(bool is_target) const {
    if (!model_.lora || !is_target) return fixed_;
    return format(", lora_rank = {}, lora_alpha = {}", model_.lora->rank, model_.lora->alpha);
  }

  Layers block() const {
    Layers layers;
    const auto add = [&](const char* name, const std::string& body, double rate) {
      const std::string scale = net_.has_layer_scale ? layer("layer_scale", "scale", fixed_) : "";
      layers.push_back(nest("residual", name,
                            {net_.norms_first ? norm("norm") : "", body, dropout(rate), scale}));
      if (!net_.norms_first) layers.push_back(norm(text(name, ".norm")));
    };
    add("attention",
        layer("attention", "self",
              format(", heads = {}, dropout = {}{}{}", net_.heads, net_.dropout.attention,
                     net_.attention_keys, adapter(true))),
        net_.dropout.after_attention);
    add("feed_forward",
        layer("feed_forward", "mlp",
              format(", units = {}, function = \"{}\"{}{}", net_.units, net_.function,
                     net_.feed_forward_keys, adapter(model_.lora && model_.lora->in_feed_forward))),
        net_.dropout.after_feed_forward);
    return layers;
  }

  Layers pooling() const {
    const bool embeds = model_.task == Task::kEmbed;
    if (model_.modules) {
      // A head learns slowly from vectors as short as 1.
      return {layer(model_.modules->pooling, ""),
              embeds && model_.modules->normalizes ? layer("l2_normalize", "") : ""};
    }
    if (net_.is(Kind::kDecoder)) return {layer("last_token", "")};
    if (embeds && net_.is(Kind::kTextEncoder)) return {layer("mean_tokens", "")};
    const std::string first = layer("first_token", "");
    if (embeds || !net_.head_reads_patches) return {first};
    return {nest("concat", "", {layer("mean_tokens", "", ", skip = 1")},
                 ", shortcut = " + list({first}))};
  }

  Layers head() const {
    if (model_.task == Task::kLanguage) {
      return {net_.has_tied_head
                  ? layer("tied_head", "tokens", ", weight = \"embeddings.tokens.weight\"")
                  : layer("dense", "tokens",
                          format(", units = {}, bias = false{}", net_.vocabulary, fixed_))};
    }
    const std::string output =
        layer("dense", "output",
              format(", units = {}, bias = {}{}", std::max<size_t>(model_.stored_classes.size(), 1),
                     model_.modules || !net_.is(Kind::kDecoder),
                     model_.zeroes_head ? ", init = \"zeros\"" : ""));
    if (model_.modules || net_.head_function.empty()) return {output};
    return {dropout(net_.dropout.before_head),
            layer("dense", "hidden", text(", units = ", net_.width)), layer(net_.head_function, ""),
            dropout(net_.dropout.in_head), output};
  }

  const Model& model_;
  const Architecture& net_;
  std::string fixed_;  // the keys of a layer that LoRA leaves alone
};

std::string target_keys(const Model& model) {
  if (model.task == Task::kLanguage) return "task = \"language\"\n";
  if (model.task == Task::kRegress) return "task = \"regression\"\n";
  return model.stored_classes.empty() ? ""
                                      : text("classes = ", Json(model.stored_classes).dump(), "\n");
}

std::string data_keys(const Model& model) {
  const std::string task = target_keys(model);
  if (const auto& processor = model.processor) {
    return format(
        "{}source = \"images\"\nstandardize = false\nsize = {}\nchannels = {}\n"
        "bits = 8\nfilter = \"{}\"\n{}",
        task, processor->side, model.architecture.channels, processor->filter,
        processor->shortest > 0 ? text("fit = \"shortest\"\nresize = ", processor->shortest, "\n")
                                : "");
  }
  const auto& end = model.architecture.end_token;
  return format("{}source = \"text_csv\"\ntokenizer = {}\nlength = {}\n{}", task,
                in_quotes(model.tokenizer()), model.length,
                model.task == Task::kLanguage && end ? text("end_token = ", *end, "\n") : "");
}

}  // namespace

std::string write_recipe(const Model& model) {
  return format("[model]\nlayers = {}\n[data]\n{}[loss]\n{}", Writer(model).layers(),
                data_keys(model), model.task == Task::kRegress ? "type = \"mse\"\n" : "");
}

}  // namespace tenon::pretrained
