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

// In rows.
struct Sizes {
  int64_t batch;        // of an update; in a private job, the divisor
  int64_t micro_batch;  // that the device takes at once
  int64_t chunk;        // the most that are evaluated at once
};

// Gives them no memory yet.
Programs compile_programs(const Target& target, Workload& work, const Sizes& sizes);

// Checks the labels and `weights`, which may be null, against the model; compiles; allocates; and
// moves to the device the data that fits there.
Programs prepare_programs(const Target& target, Workload& work,
                          const files::SafetensorsFile* weights);

uint64_t variable_bytes(const Workload& work);
uint64_t gradient_sum_bytes(const Programs& programs);
// The device memory that a step works in: the model, the optimizer's state, sums of
// gradients and temporaries, but not the data set.
uint64_t step_bytes(const Programs& programs, const Workload& work);

}  // namespace tenon::training
