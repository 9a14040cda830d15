// Chooses which nodes share a generated kernel, and writes it.
#pragma once

#include "codegen/part.hpp"

namespace tenon::cuda {

constexpr const char* kKernelName = "tenon_kernel";
// Up to here, a second pass over a row finds it in the multiprocessor's cache.
constexpr int64_t kMaxFusedReduction = 2048;

// Launches that run one after another, with the same arguments.
struct Generated {
  struct Launch {
    std::string source;
    int64_t blocks;
    int64_t shared_bytes;
    int64_t threads;
    bool is_cooperative;
  };
  std::vector<Launch> launches;
  Arguments arguments;
};

tenon_precision default_precision(const Target& target);
bool is_generated(Node node, const Target& target);
// Likewise for its first node, unless cuBLAS would do as well.
bool is_generated(const Task& task, const Target& target);
// Whether it is a product that a generated kernel or else cuBLAS can run.
bool can_multiply(Node node, tenon_precision precision, const Target& target);
// Fails if the target lacks the precision.
void merge_generated(Plan plan, tenon_precision precision, const Target& target);
Generated generate(const Task& task, const Target& target);

}  // namespace tenon::cuda
