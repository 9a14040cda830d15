// Loads and launches the kernels of codegen/.
#pragma once

#include "codegen/target.hpp"
#include "compiler/compiler.hpp"
#include "tenon/backend.hpp"

namespace tenon::cuda {

class Module;

// One that may take a number too: see `Arguments::turn`.
class KernelWithTurns : public Kernel {
 public:
  void enqueue(const tenon_launch& launch) final { enqueue_turn(launch, 0); }
  virtual void enqueue_turn(const tenon_launch& launch, int64_t turn) = 0;
};

class GeneratedKernels {
 public:
  GeneratedKernels(const Target& target, int threads)
      : target_(target), compiler_(target.own_architecture, threads) {}

  // The kernel can be enqueued after the next `finish_preparing`.
  std::unique_ptr<KernelWithTurns> prepare(const Task& task);
  void finish_preparing();

 private:
  Target target_;
  Compiler compiler_;
  std::unordered_map<const Binary*, std::shared_ptr<Module>> modules_;
};

}  // namespace tenon::cuda
