#include "recipe/converted.hpp"

#include <fmt/ranges.h>
#include <sodium.h>

#include "base/file.hpp"
#include "base/run_files/layout.hpp"
#include "recipe/options.hpp"
#include "recipe/replay.hpp"
#include "recipe/resolver.hpp"
#include "recipe/source.hpp"
#include "tenon/ops.hpp"

namespace tenon::recipe {
namespace {

LayerUse layer_of(const GraphFile& file) {
  LayerUse whole;
  whole.type = "graph";
  whole.path = "model";
  whole.title = text("the model (", file.modules[0].type, ")");
  for (const GraphFile::Module& module : file.modules) {
    LayerUse& part = whole.layers[kModules].emplace_back();
    part.type = module.type;
    part.path = module.path;
    part.title =
        module.path.empty() ? whole.title : text("module ", module.path, " (", module.type, ")");
  }
  return whole;
}

struct ConvertedLoss {
  std::shared_ptr<const GraphFile> file;
  bool is_private;

  // Plain training takes the loss of the whole batch, as PyTorch does. All else needs each
  // sample's.
  Value build(tenon_scope& scope, Value output, Value target) const {
    const bool by_sample =
        file->sample_loss && (is_private || !scope.training() || !file->batch_loss);
    const GraphFile::Function& function = by_sample ? *file->sample_loss : *file->batch_loss;
    Replay replay(*file, function, {output, target});
    replay.emit_until(function.nodes.size(), scope);
    return broadcast(replay.value(function.output), {output.dim(0)});
  }
};

}  // namespace

void read_converted(const Setting& model, const std::string& folder, Job& job) {
  for (const char* key : {"layers", "pretrained"}) {
    if (const Setting* other = model.find(key))
      reject(*other, "give '", key, "' or 'graph', not both");
  }
  const Setting& given = *model.find("graph");
  const std::string home = path_of(given, folder);
  const std::string path = text(home, "/", runs::kGraphFile);
  if (!files::exists(path)) {
    reject(given, "'graph' names a folder that tenon.convert wrote, but there is no ", path);
  }
  check_keys(model, {"frozen", "graph", "graph_hash", "init_from"}, "[model] with 'graph'");
  job.graph = std::make_shared<GraphFile>(read_graph_file(path));
  if (const Setting* hash = model.find("graph_hash");
      hash != nullptr && !given.overridden && text_of(*hash) != hash_of(*job.graph)) {
    reject(*hash, path, " has changed, and is not the graph of this 'graph_hash'");
  }
  job.layers = {layer_of(*job.graph)};
  job.layers[0].graph = job.graph;
  job.frozen_parameters = read_patterns(model.find("frozen"));
  const Setting* weights = model.find("init_from");
  job.init_from =
      weights != nullptr ? path_of(*weights, folder) : text(home, "/", runs::kModelFile);
}

std::optional<UseOf<tenon_loss>> converted_loss(const Job& job, bool is_private,
                                                const Registry& registry) {
  if (!job.graph->loss.empty()) {
    const Setting root = parse_generated("loss = " + job.graph->loss, job.graph->path);
    return Resolver(registry).typed(table_of(root, "loss"), registry.losses, "loss", "");
  }
  if (!job.graph->batch_loss && !job.graph->sample_loss) return std::nullopt;
  require(!is_private || job.graph->sample_loss, job.layers[0].title,
          " cannot be trained privately: its loss could not be converted for one sample at a time, "
          "as torch.vmap applies it");
  UseOf<tenon_loss> use;
  use.type = "graph";
  use.path = "loss";
  use.title = job.layers[0].title + ": its loss";
  use.self = std::make_shared<ConvertedLoss>(ConvertedLoss{job.graph, is_private});
  use.calls = sized<tenon_loss>();
  use.calls.build = [](void* self, tenon_scope* scope, const tenon_attrs*, tenon_value* output,
                       tenon_value* target, tenon_value** losses) {
    return guard(
        [&] { *losses = static_cast<ConvertedLoss*>(self)->build(*scope, output, target).get(); });
  };
  return use;
}

void require_no_batch_statistics(const Job& job) {
  constexpr size_t kShown = 6;
  Names names;
  for (const size_t index : job.graph->mixing) {
    const GraphFile::Module& module = job.graph->modules[index];
    names.push_back(module.path.empty() ? module.type : text(module.path, " (", module.type, ")"));
  }
  if (names.size() > kShown + 1) {
    names[kShown] = text("and ", names.size() - kShown, " more");
    names.resize(kShown + 1);
  }
  require(
      names.empty(), job.layers[0].title,
      " cannot be trained privately, because these modules mix a batch's samples: ", join(names),
      ". Either freeze their statistics, by calling eval() on each while the model is in "
      "training mode, or replace each with torch.nn.GroupNorm");
}

std::string hash_of(const GraphFile& file) {
  if (sodium_init() < 0) fail(TENON_ERROR_FAILED, "libsodium cannot start");
  std::array<unsigned char, crypto_generichash_BYTES_MIN> digest{};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(file.content.data()),
                     file.content.size(), nullptr, 0);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace tenon::recipe
