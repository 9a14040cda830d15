// Poisson sampling on the device: each row joins each step independently, with one probability.
//
// An epoch is one long run of such trials, step after step and row after row. The gaps between its
// successes are geometric, so drawing the gaps costs time for the chosen rows only.
//
// All ranks make the same draw, and each success goes to one of them at random. Ranks may round
// differently, so a row's rank must not depend on how many rows came before it.
//
// Where a job has units, the trials are over those, and each success also draws its unit's rows.
#pragma once

#include <functional>

#include "privacy/noise/tables.hpp"
#include "runtime/ranks/division.hpp"
#include "tenon/ops.hpp"
#include "tenon/session.hpp"

namespace tenon::privacy {

// What a drawn sample puts into its slot of a micro-batch: `rows` rows, each `copies` times.
struct Group {
  int64_t rows = 1;
  int64_t copies = 1;
  // For units, as draw_unit_rows. Without it, a sample is a row.
  std::function<Value(Value units, Value keys)> draw_rows{};

  int64_t size() const { return rows * copies; }
};

class PoissonSampler {
 public:
  // This rank's rows of a step come in micro-batches of `slots`. There may be no rows. An audit's
  // `canaries` are drawn like rows, and take slots.
  PoissonSampler(int64_t rows, double rate, int64_t steps, int64_t slots,
                 const ranks::Division& division, Group group = {}, int64_t canaries = 0);

  // The device memory that follows the number of rows, were there that many.
  uint64_t state_bytes(int64_t rows) const;
  uint64_t most_temporary_bytes(int64_t rows) const;

  int64_t slots() const { return slots_; }

  // Once, before the first epoch.
  void upload(const Session& session) const;
  // Draws an epoch. No two epochs may share the keys and the nonce.
  void build_draw(Value key, Value layers_key, Value nonce) const;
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
    // I32 [slots x the group's size]; -1 in the slots that the step does not fill. Where a unit
    // has too few rows, its first stands in for the rest, so that layers see only real values.
    Value rows;
    Value is_own;     // likewise: 0 for -1 and for a row that stands in, else 1
    Value secrets;    // I64, likewise: random bits for each copy's dropout and augmentation
    Value ends_step;  // an I32 scalar: 1 in the step's last micro-batch, else 0
    // I32 [slots]; negative but in the slots that a canary takes, which have no row.
    Value canaries;
  };
  MicroBatch ready(Graph graph) const;
  // Makes the next one ready. `ends_step` is a scalar that is zero where the ready one's is.
  void advance(Value ends_step) const;

 private:
  Value by_slot(Graph graph, const char* name) const;
  // Of the rows of that many samples.
  Shape shape_of_rows(int64_t samples) const;
  int64_t enough_draws(int64_t rows) const;
  Value own_draws(Value key, Value nonce) const;
  Value gaps(Value key, Value nonce) const;
  void move_to(Value step, Value positions, Value starts, Value drawn) const;

  int64_t canaries_;  // Among the drawn rows, canary k is -2 - k
  int64_t rows_;      // with the canaries
  double rate_;
  int64_t steps_;
  int64_t slots_;
  Group group_;
  int64_t draws_;
  std::vector<Threshold> digits_;  // of a gap
  // This rank takes the draws whose uniform number lies between these.
  double share_begin_ = 0;
  double share_end_ = 1;
};

}  // namespace tenon::privacy
