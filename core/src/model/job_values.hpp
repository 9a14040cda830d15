// The numbers of a job that components may ask for, which lie on the device.
#pragma once

#include "tenon/ops.hpp"

namespace tenon::model {

// I64 scalars, and the batch's row numbers. One that the job lacks is empty.
struct JobValues {
  Value seed;
  Value step{};
  Value steps_per_epoch{};
  Value total_steps{};
  Value rows{};
  // I64 [batch]: where given, sample keys come from these and not from the seed.
  Value secrets{};
  tenon_share share{};  // which of the batch `rows` are, where ranks divide it
  Value filled{};  // [batch]: where given, the sequences of the slots that have zero here are empty
};

// The host writes these once. As constants they would make new kernels for every seed.
constexpr const char* kSeedState = "job/seed";
constexpr const char* kStepsPerEpochState = "job/steps_per_epoch";
constexpr const char* kTotalStepsState = "job/total_steps";

constexpr const char* kStepState = "job/step";

inline JobValues job_values(Graph graph) {
  const auto scalar = [&](const char* name) { return state(graph, name, TENON_I64, {}); };
  return {scalar(kSeedState), scalar(kStepState), scalar(kStepsPerEpochState),
          scalar(kTotalStepsState)};
}

// A random key for one purpose, such as a layer's path.
inline Value derive_key(Value seed, std::string_view purpose) {
  // FNV-1a, because std::hash differs from one standard library to the next.
  uint64_t digest = 0xCBF29CE484222325;
  for (const char letter : purpose) {
    digest = (digest ^ static_cast<uint8_t>(letter)) * 0x100000001B3;
  }
  return hash(seed, static_cast<int64_t>(digest >> 1));
}

}  // namespace tenon::model
