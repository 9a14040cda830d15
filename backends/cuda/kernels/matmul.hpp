// Large matrix products, through cuBLASLt.
#pragma once

#include "tenon/backend.hpp"

struct cublasLtContext;  // NOLINT(readability-identifier-naming)

namespace tenon::cuda {

class Matmuls {
 public:
  std::unique_ptr<Kernel> prepare(const Task& task);
  // For any one step of f32 sequences [rows, steps, depth]. Its first buffer is that step's start.
  std::unique_ptr<Kernel> prepare_step(const Shape& series, Value weights, bool turns_weights,
                                       tenon_precision precision);

 private:
  const std::shared_ptr<cublasLtContext>& handle();

  std::shared_ptr<cublasLtContext> handle_;
};

std::string cublas_version();

}  // namespace tenon::cuda
