#include "training/planning/slots.hpp"

#include <cmath>
#include <numeric>

#include "model/chunks.hpp"

namespace tenon::training {
namespace {

// With the batch's size taken to be normal.
double expected_micro_batches(double batch, int64_t slots) {
  double count = 1;
  const double largest = batch + 6 * std::sqrt(batch);
  for (int64_t filled = slots; static_cast<double>(filled) < largest; filled += slots) {
    count += std::erfc((static_cast<double>(filled) + 0.5 - batch) / std::sqrt(2 * batch)) / 2;
  }
  return count;
}

}  // namespace

int64_t best_slots(AttrsView device, const Task& task, const Plan& plan, const ModelFacts& model) {
  if (const int64_t given = task.job.privacy->micro_batch)
    return std::clamp(given, privacy::kFewestSlots, privacy::kMostSlots);
  constexpr int64_t kDefaultGrain = 1 << 14;
  // Memory grows with the slots, so a little time is given for fewer, and those beyond a plain
  // batch's may add only a small share to its memory.
  constexpr double kTolerance = 1.06;
  constexpr double kMostExtra = 0.2;
  const double batch = std::min<double>(task.mechanism->expected_batch * plan.division.fraction(),
                                        64 * privacy::kMostSlots);
  // What a micro-batch costs beyond its samples, in samples.
  const int64_t grain = device.has("grain") ? device.integer("grain") : kDefaultGrain;
  const int64_t products = device.has("product_rate")
                               ? model.sample_multiplications / device.integer("product_rate")
                               : 0;
  const int64_t group = task.mechanism->rows_per_sample();
  const int64_t width = group * model.widest_sample;
  const double overhead = static_cast<double>(grain + model.parameters + model.frozen_parameters) /
                          (width + group * products);
  // Threads take whole samples.
  const int64_t threads = device.has("threads") ? device.integer("threads") : 1;
  const auto cost = [&](int64_t slots) {
    const int64_t taken = (slots + threads - 1) / threads * threads;
    return (overhead + taken) * expected_micro_batches(batch, slots);
  };

  const int64_t unit = batch < 64 ? 1 : 8 / std::gcd(group, 8);
  const int64_t fewest = std::max(unit, privacy::kFewestSlots);
  const double weights_in_samples = static_cast<double>(model.parameters) / width;
  const double extra = kMostExtra * (batch + weights_in_samples / 4);
  int64_t most =
      std::max(fewest, std::min(static_cast<int64_t>(batch + extra), task.mechanism->most_slots));
  most = std::min(most, privacy::kMostSlots / group);
  // Staying in the cache gains nothing where the weights alone overflow it.
  if (device.has("cache_bytes")) {
    most = std::min(most, std::max(model::best_chunk(device, model.widest_sample) / group,
                                   static_cast<int64_t>(weights_in_samples)));
  }
  double least = cost(fewest);
  for (int64_t slots = fewest; slots <= most; slots += unit) least = std::min(least, cost(slots));
  int64_t slots = fewest;
  while (cost(slots) > kTolerance * least) slots += unit;
  return slots;
}

}  // namespace tenon::training
