// What the host does to keep the ranks' copies of a run alike. Every rank calls each of these; in a
// job of one rank they do nothing.
#pragma once

#include "training/run/trainer.hpp"

namespace tenon::training {

// Each fails on all ranks.
void require_same_recipe(const tenon_trainer& trainer);
void require_same_data(const tenon_trainer& trainer);

// Gives the other ranks the checkpoint that rank 0 has found, and what it had spent.
void share_checkpoint(tenon_trainer& trainer, privacy::Spent& spent);

// Gives every rank the variables of rank 0, since devices round initial values differently.
void share_variables(const Session& session, const Plan& plan);

// Moves the running sums of the epoch's losses and right answers to rank 0, for its checkpoint.
void collect_sums(const Session& session, const Task& task, const Plan& plan);

// Of each rank's model, in hex. It warns if they differ.
std::vector<std::string> compare_models(const Session& session, const Plan& plan);

}  // namespace tenon::training
