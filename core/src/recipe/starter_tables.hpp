// The starters, as TOML. None has a batch norm, so each can be trained privately too. The last
// layer and the batches are sized later, and `epochs` is the most.
#pragma once

namespace tenon::recipe {

constexpr const char* kStarterTables = R"(
[numbers]
optimizer = { type = "adamw", lr = 0.002, weight_decay = 0.1 }
schedule.type = "cosine"
train.epochs = 60
model.layers = [
  { type = "flatten" },
  { type = "dense", units = 128, activation = "relu" },
  { type = "dropout", rate = 0.1 },
  { type = "dense", units = 64, activation = "relu" },
  { type = "dense" },
]

[texts]
optimizer = { type = "adamw", lr = 0.02, weight_decay = 0.1 }
schedule.type = "cosine"
train.epochs = 15
model.layers = [
  { type = "embedding", dim = 32 },
  { type = "mean_tokens" },
  { type = "dense", units = 32, activation = "relu" },
  { type = "dense" },
]

[images]
optimizer = { type = "adamw", lr = 0.003, weight_decay = 0.05 }
schedule.type = "cosine"
train.epochs = 30
model.layers = [
  { type = "conv2d", channels = 32, kernel = 3, padding = 1, activation = "relu" },
  { type = "conv2d", channels = 32, kernel = 3, stride = 2, padding = 1, activation = "relu" },
  { type = "conv2d", channels = 64, kernel = 3, stride = 2, padding = 1, activation = "relu" },
  { type = "conv2d", channels = 64, kernel = 3, stride = 2, padding = 1, activation = "relu" },
  { type = "flatten" },
  { type = "dropout", rate = 0.3 },
  { type = "dense" },
]
)";

// The first layer for large images. It leaves a quarter of each side.
constexpr const char* kShrinkingLayer =
    R"({ type = "conv2d", channels = 32, kernel = 7, stride = 4, padding = 3, activation = "relu" })";

}  // namespace tenon::recipe
