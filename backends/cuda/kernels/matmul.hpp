// Large matrix products, through cuBLASLt.
#pragma once

#include <map>

#include "tenon/backend.hpp"

struct cublasLtContext;  // NOLINT(readability-identifier-naming)

namespace tenon::cuda {

class Matmuls {
 public:
  std::unique_ptr<Kernel> prepare(const Task& task);

 private:
  std::shared_ptr<cublasLtContext> handle_;
  // By a product's shapes and types: a maker of the kernel that passed its trial. A model's blocks,
  // and a step's programs, repeat a few products many times.
  std::map<std::string, std::function<std::unique_ptr<Kernel>()>> passed_;
};

std::string cublas_version();

}  // namespace tenon::cuda
