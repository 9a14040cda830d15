// A large recurrent layer, as a product by cuBLAS and a generated kernel for each step.
#pragma once

#include "kernels/generated.hpp"
#include "kernels/matmul.hpp"

namespace tenon::cuda {

std::unique_ptr<Kernel> prepare_stepwise(const Task& task, GeneratedKernels& generated,
                                         Matmuls& matmuls);

}  // namespace tenon::cuda
