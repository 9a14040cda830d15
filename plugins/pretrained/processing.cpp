#include "processing.hpp"

namespace tenon::pretrained {
namespace {

// A size is a number, or an object with a height and a width.
int64_t square_side(const Config& config, const char* key) {
  if (!config.has(key) || !config.json().at(key).is_object()) return config.count(key);
  const Config size = config.part(key);
  if (size.count("height") != size.count("width")) config.refuse(key, "squares");
  return size.count("height");
}

std::string pooling_layer(const Config& config) {
  struct Mode {
    const char* flag;
    const char* name;
    const char* layer;
  };
  constexpr std::array<Mode, 4> kModes{{{"pooling_mode_mean_tokens", "mean", "mean_tokens"},
                                        {"pooling_mode_cls_token", "cls", "first_token"},
                                        {"pooling_mode_max_tokens", "max", "max_tokens"},
                                        {"pooling_mode_lasttoken", "lasttoken", "last_token"}}};
  config.expect("pooling_mode_mean_sqrt_len_tokens", false);
  config.expect("pooling_mode_weightedmean_tokens", false);
  std::vector<std::string> chosen;
  for (const Mode& mode : kModes) {
    if (config.flag(mode.flag, false) || config.word("pooling_mode", "") == mode.name) {
      chosen.emplace_back(mode.layer);
    }
  }
  require(chosen.size() == 1, config.place(),
          " must choose one pooling mode, of mean, cls, max and lasttoken");
  return chosen[0];
}

}  // namespace

ImageProcessor read_image_processor(const Config& config, const Architecture& model) {
  constexpr int64_t kBilinear = 2;  // Pillow's numbers
  constexpr int64_t kBicubic = 3;
  config.expect("do_resize", true);
  config.expect("do_rescale", true);
  if (std::abs(config.real("rescale_factor", 1.0 / 255) * 255 - 1) > 1e-6) {
    config.refuse("rescale_factor", "1/255");
  }
  ImageProcessor processor;
  // DINOv2's processor has other defaults than ViT's.
  const bool is_bit = config.word("image_processor_type", "").starts_with("Bit");
  if (config.flag("do_center_crop", is_bit)) {
    processor.side = square_side(config, "crop_size");
    processor.shortest = is_bit && config.json().value("size", Json()).is_number()
                             ? config.count("size")
                             : config.part("size").count("shortest_edge");
    if (processor.shortest < processor.side) config.refuse("crop_size", "crops within the image");
  } else {
    processor.side = square_side(config, "size");
  }
  const int64_t filter = config.index("resample", is_bit ? kBicubic : kBilinear);
  if (filter != kBilinear && filter != kBicubic) {
    config.refuse("resample", "2 (bilinear) and 3 (bicubic)");
  }
  processor.filter = filter == kBicubic ? "bicubic" : "bilinear";
  const bool normalizes = config.flag("do_normalize", true);
  const size_t channels = model.channels;
  processor.mean = normalizes ? config.reals("image_mean", channels) : std::vector(channels, 0.0);
  processor.deviation =
      normalizes ? config.reals("image_std", channels) : std::vector(channels, 1.0);
  return processor;
}

std::optional<SentenceModules> read_sentence_modules(const Path& folder) {
  if (!exists(folder / kModulesFile)) return {};
  const Config list(folder / kModulesFile);
  require(list.json().is_array(), list.place(), " must be a list of modules");
  SentenceModules modules;
  constexpr std::array kOrder{".Transformer", ".Pooling", ".Normalize"};
  for (size_t i = 0; i < list.json().size(); ++i) {
    const Config module(list.json()[i], text(list.place(), ", module ", i));
    if (i >= kOrder.size() || !module.word("type").ends_with(kOrder[i])) {
      module.refuse("type",
                    "Transformer, Pooling and Normalize, in that order. With modules = false "
                    "under [model], a recipe takes the encoder alone");
    }
    if (i == 0) module.expect("path", "");
    if (i == 2) modules.normalizes = true;
    if (i != 1) continue;
    const std::string path = module.word("path");
    if (path.find('/') != std::string::npos || path == "..") module.refuse("path", "a subfolder");
    modules.pooling_config = folder / path / "config.json";
    modules.pooling = pooling_layer(Config(modules.pooling_config));
  }
  require(!modules.pooling.empty(), list.place(), " lists no Pooling module");
  if (exists(folder / kSentenceConfigFile)) {
    const Config config(folder / kSentenceConfigFile);
    config.expect("do_lower_case", false);
    modules.longest = config.index("max_seq_length", 0);
  }
  return modules;
}

}  // namespace tenon::pretrained
