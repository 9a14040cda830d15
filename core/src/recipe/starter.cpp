#include "recipe/starter.hpp"

#include <bit>

#include "recipe/starter_tables.hpp"

namespace tenon::recipe {
namespace {

// Small sets get small batches, and large ones fewer epochs.
void pace(Setting& root, std::optional<int64_t> rows) {
  constexpr int64_t kSteps = 3000;
  constexpr int64_t kLeastEpochs = 5;
  constexpr int64_t kLargestBatch = 128;
  int64_t batch = kLargestBatch;
  int64_t epochs = 2 * kLeastEpochs;
  if (rows) {
    batch = std::clamp<int64_t>(std::bit_floor<uint64_t>(*rows / 32), 16, kLargestBatch);
    batch = std::min(batch, *rows);
    epochs = std::clamp(kSteps * batch / *rows, kLeastEpochs,
                        root.find("train")->find("epochs")->integer);
  }
  override_setting(root, "train.batch_size", text(batch));
  override_setting(root, "train.epochs", text(epochs));
}

Setting open_starter(const Starter& starter) {
  Setting root = *parse_generated(kStarterTables, "the starter").find(starter.name);
  if (starter.has_large_images) override_setting(root, "model.layers.0", kShrinkingLayer);
  const size_t last = root.find("model")->find("layers")->items.size() - 1;
  override_setting(root, text("model.layers.", last, ".units"), text(starter.outputs));
  if (!starter.loss.empty()) override_setting(root, "loss.type", starter.loss);
  pace(root, starter.rows);
  return root;
}

}  // namespace

bool needs_starter(const tenon_recipe& recipe) { return recipe.root.find("model") == nullptr; }

tenon_recipe with_starter(tenon_recipe recipe, const Starter& starter) {
  for (const Setting& table : open_starter(starter).items) {
    const auto own = std::ranges::find(recipe.root.items, table.key, &Setting::key);
    if (own == recipe.root.items.end()) {
      recipe.root.items.push_back(table);
    } else if (own->kind == Setting::Kind::kTable && own->find("type") == nullptr) {
      for (const Setting& item : table.items) {
        if (own->find(item.key) == nullptr) own->items.push_back(item);
      }
    }
  }
  return recipe;
}

}  // namespace tenon::recipe
