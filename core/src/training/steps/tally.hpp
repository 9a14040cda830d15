// An epoch's losses and right answers, added up on the device.
#pragma once

#include "training/steps/forward.hpp"

namespace tenon::training {

// Each place in a batch has sums of its own, so that adding a batch needs no reduction.
class Tally {
 public:
  Tally(const Split& split, int64_t slots) : name_(split.name), slots_(slots) {}

  static std::vector<std::string> states(const Split& split) {
    return {split.name + kLosses, split.name + kHits};
  }

  void clear(Graph graph) const {
    for (const char* what : {kLosses, kHits}) {
      assign(name_ + what, constant(graph, TENON_F32, {slots_}, 0));
    }
  }

  // Where `counts` is given, only the samples for which it is not zero count.
  void add(const Forward& batch, Value counts = {}) const {
    const auto accumulate = [&](const char* what, Value values) {
      if (counts) values = select(counts, values, 0);
      if (values.dim(0) < slots_) values = pad(values, 0, 0, slots_ - values.dim(0));
      assign(name_ + what, sums(values.graph(), what) + values);
    };
    accumulate(kLosses, batch.losses);
    if (!batch.targets || batch.targets.dtype() != TENON_I32) return;
    const Value answers = reshape(argmax(batch.output, {1}), batch.targets.shape());
    accumulate(kHits, cast(equal(answers, batch.targets), TENON_F32));
  }

  // Each is F32 [1].
  Value total_loss(Graph graph) const { return sum(sums(graph, kLosses), {0}); }
  Value total_hits(Graph graph) const { return sum(sums(graph, kHits), {0}); }

 private:
  static constexpr const char* kLosses = "/losses";
  static constexpr const char* kHits = "/hits";

  Value sums(Graph graph, const char* what) const {
    return state(graph, name_ + what, TENON_F32, {slots_});
  }

  std::string name_;
  int64_t slots_;
};

}  // namespace tenon::training
