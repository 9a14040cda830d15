// Compiling a job's programs, and counting the memory that they need.
#pragma once

#include "training/programs/programs.hpp"

namespace tenon::training {

struct Target {
  tenon_context* context;
  tenon_device* device;
  tenon_session_options options;
  bool dry_run = false;   // compile, but give the programs no memory
  bool has_page = false;  // the run has a folder
};

// In rows, but the first two of a private job are in samples, which may have several.
struct Sizes {
  int64_t batch;        // of an update; in a private job, the divisor
  int64_t micro_batch;  // that the device takes at once
  int64_t chunk;        // the most that are evaluated at once
};

// Gives them no memory yet. With `gives_up`, it stops after the step if that and the model's states
// do not fit, and says by how much in the programs' `excess_bytes`.
Programs compile_programs(const Target& target, const Task& task, const Plan& plan,
                          const Sizes& sizes, bool gives_up = false);

// Where the variables' first values come from, if not from the seed.
struct Start {
  std::optional<model::WeightStore> weights;
  bool has_only_constants = false;  // a checkpoint has the rest
};

// Checks the labels and the weights against the model; compiles; allocates; and moves to the device
// the data that fits there.
Programs prepare_programs(const Target& target, Task& task, Start start);

uint64_t variable_bytes(const Plan& plan);
uint64_t gradient_sum_bytes(const Programs& programs);
// The device memory that a step works in: the model, the optimizer's state, sums of
// gradients and temporaries, but not the data set.
uint64_t step_bytes(const Programs& programs);

}  // namespace tenon::training
