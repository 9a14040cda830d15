// Convolutions and their gradients, through cuDNN.
#pragma once

#include <map>

#include "compiler/cache.hpp"
#include "tenon/backend.hpp"
#include "tenon/images.hpp"

struct cudnnContext;  // NOLINT(readability-identifier-naming)

namespace tenon::cuda {

inline bool is_convolution(Node node) {
  const auto conv = convolution_of(node);
  return conv && conv->pass != ConvolutionPass::kSampleGradients;
}

// cuDNN's fast engines count in 32 bits. A convolution's decomposition divides a larger batch.
inline bool must_be_divided(Node convolution) {
  const ConvolutionNode conv = *convolution_of(convolution);
  return conv.images[0] > 1 &&
         std::max(element_count(conv.images), element_count(conv.result)) > INT32_MAX;
}

class Engines;

class Convolutions {
 public:
  // Some shapes have no engine that is both strict and deterministic, and some groups have none.
  bool supports(Node node, tenon_precision precision);
  std::unique_ptr<Kernel> prepare(const Task& task);

 private:
  cudnnContext* handle();
  std::optional<size_t> tuned_engine(const Engines& engines, const Task& task);

  std::shared_ptr<cudnnContext> handle_;
  DiskCache cache_ = DiskCache::of_user();
  std::string machine_;
  std::map<std::string, std::optional<size_t>> choices_;
  std::map<std::string, bool> has_engine_;
};

}  // namespace tenon::cuda
