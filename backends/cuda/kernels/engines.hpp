// cuDNN's engines for a convolution or one of its gradients.
#pragma once

#include <optional>

#include "libraries/cudnn.hpp"
#include "tenon/backend.hpp"

namespace tenon::cuda {

// Those that are acceptable at a precision, in the order that cuDNN guesses to be best. Without
// `transforms`, Winograd's and FFT engines are left out. `is_narrow` takes the node's tensors as
// BF16.
class Engines {
 public:
  Engines(cudnnHandle_t handle, Node node, tenon_precision precision, bool transforms,
          bool is_narrow);

  size_t size() const { return configurations_.size(); }
  // Its tensors have the numbers 0, 1 and 2. Nothing if this engine turns out not to fit.
  std::optional<Descriptor> plan(size_t engine) const;
  std::optional<Descriptor> first_plan() const;

 private:
  cudnnHandle_t handle_;
  std::vector<Descriptor> rankings_;  // which the configurations need
  std::vector<Descriptor> configurations_;
};

}  // namespace tenon::cuda
