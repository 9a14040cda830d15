// Loads and launches the kernels of codegen/.
#pragma once

#include "codegen/target.hpp"
#include "compiler/compiler.hpp"
#include "tenon/backend.hpp"

namespace tenon::cuda {

class Module;

class GeneratedKernels {
 public:
  GeneratedKernels(const Target& target, int threads)
      : target_(target), compiler_(target.own_architecture, threads) {}

  // The kernel can be enqueued after the next `finish_preparing`.
  std::unique_ptr<Kernel> prepare(const Task& task);
  void finish_preparing();

 private:
  Target target_;
  Compiler compiler_;
  std::unordered_map<const Binary*, std::shared_ptr<Module>> modules_;
};

}  // namespace tenon::cuda
