// A usage as a private step sees it: a batch of samples, each with a loss of its own.
#pragma once

#include <span>

#include "check/usage.hpp"

namespace tenon::conformance {

constexpr double kMaxNorm = 1;
constexpr const char* kCountsState = "counts";

struct PrivateBatch {
  Value losses;
  Values outputs;
  Values samples;  // the states that have a row for each
  std::vector<std::string> sample_names;
  Values scaled;  // those of the samples' states that have a gradient
  Values parameters;
  std::vector<std::string> parameter_names;
};

// A parameter scales each input, so that even an op without any has a share in the norms. Each
// sample's loss weighs its results with numbers of its own, the states "seed 0" onward.
PrivateBatch build_batch(Graph graph, const Usage& usage, int64_t count);

struct Clipped {
  Value norms;
  Values sums;  // by parameter
};

// Reads kCountsState. Fails as bad input where private training would.
Clipped emit_clipping(const PrivateBatch& batch, tenon_precision precision);

// Whether that is how a graph says that it cannot be built or run.
inline bool is_refusal(const Error& error) {
  return error.status() == TENON_ERROR_INPUT || error.status() == TENON_ERROR_UNSUPPORTED;
}

std::span<double> row_of(Tensor& tensor, int64_t row);

}  // namespace tenon::conformance
