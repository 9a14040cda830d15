// Large matrix products, through cuBLASLt.
#pragma once

#include "tenon/backend.hpp"

struct cublasLtContext;  // NOLINT(readability-identifier-naming)

namespace tenon::cuda {

class Matmuls {
 public:
  std::unique_ptr<Kernel> prepare(const Task& task);

 private:
  std::shared_ptr<cublasLtContext> handle_;
};

std::string cublas_version();

}  // namespace tenon::cuda
