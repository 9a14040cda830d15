// Poisson sampling on the device: each row joins each step independently, with one probability.
//
// An epoch is one long run of such trials, step after step and row after row. The gaps between its
// successes are geometric, so drawing the gaps costs time for the chosen rows only.
#pragma once

#include "tenon/ops.hpp"
#include "tenon/session.hpp"

namespace tenon::training {

class PoissonSampler {
 public:
  // A step's rows come in micro-batches of `slots`.
  PoissonSampler(int64_t rows, double rate, int64_t steps, int64_t slots);

  int64_t slots() const { return slots_; }

  // Once, before the first epoch.
  void upload(const Session& session) const;
  // Draws an epoch. No two epochs may share the key and the nonce.
  void build_draw(Value key, Value nonce) const;
  // The size of each step of the epoch that was drawn last.
  std::vector<int64_t> read_sizes(const Session& session) const;
  // Skips to that step of the epoch that was drawn last.
  void seek(const Session& session, int64_t step) const;
  // The slots of every micro-batch of `count` of its steps, from `first`, as `ready` gives them.
  std::vector<int32_t> read_rows(const Session& session, std::span<const int64_t> sizes,
                                 int64_t first, int64_t count) const;
  // At least one, since an empty step is still a step.
  int64_t micro_batches(int64_t size) const {
    return std::max<int64_t>(1, (size + slots_ - 1) / slots_);
  }

  struct MicroBatch {
    Value rows;       // I32 [slots]; -1 in the slots that the step does not fill
    Value place;      // an I32 scalar that tells it from the step's other micro-batches
    Value ends_step;  // an I32 scalar: 1 in the step's last micro-batch, else 0
  };
  MicroBatch ready(Graph graph) const;
  // Makes the next one ready. `ends_step` is a scalar that is zero where the ready one's is.
  void advance(Value ends_step) const;

 private:
  Value by_slot(Graph graph, const char* name) const;
  Value gaps(Value key, Value nonce) const;
  void move_to(Value step, Value places, Value starts, Value drawn) const;

  int64_t rows_;
  int64_t steps_;
  int64_t slots_;
  int64_t draws_;
  // A gap's binary digit is 1 if a random I64 is below the digit's threshold.
  std::vector<int64_t> thresholds_;
};

}  // namespace tenon::training
