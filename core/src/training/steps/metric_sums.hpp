// An epoch's losses and right answers, added up on the device.
#pragma once

#include "compiler/graph/naming.hpp"
#include "privacy/step/histogram.hpp"
#include "training/steps/batches.hpp"

namespace tenon::training {

// Each slot of a batch has sums of its own, so that adding a batch needs no reduction. Secret rows
// go into a histogram in place of those.
class MetricSums {
 public:
  MetricSums(std::string name, int64_t slots, bool is_secret = false)
      : name_(std::move(name)), slots_(slots), is_secret_(is_secret) {}

  static std::vector<std::string> states(const Split& split) {
    return {split.name + kLosses, split.name + kHits};
  }

  static std::string histogram_state(const Split& split) { return split.name + kBins; }

  void clear(Graph graph) const {
    if (is_secret_) {
      return assign(name_ + kBins, constant(graph, TENON_I64, {privacy::histogram::kBins}, 0));
    }
    for (const char* what : {kLosses, kHits}) {
      assign(name_ + what, constant(graph, TENON_F32, {slots_}, 0));
    }
  }

  // `hits` may be empty. Where `counts` is given, as it must be for secret rows, only those for
  // which it is not zero count.
  void add(Value losses, Value hits, Value counts = {}) const {
    const Graph graph = losses.graph();
    const Naming naming(graph, "metrics");
    if (is_secret_) {
      const Value added =
          privacy::histogram::of(losses, hits ? hits : full_like(losses, 0), counts);
      return assign(name_ + kBins, state(graph, name_ + kBins, TENON_I64, added.shape()) + added);
    }
    const auto accumulate = [&](const char* what, Value values) {
      if (counts) values = select(counts, values, 0);
      if (values.dim(0) < slots_) values = pad(values, 0, 0, slots_ - values.dim(0));
      assign(name_ + what, sums(graph, what) + values);
    };
    accumulate(kLosses, losses);
    if (hits) accumulate(kHits, hits);
  }

  // Each is F32 [1], and zero for secret rows.
  Value total_loss(Graph graph) const { return total(graph, kLosses); }
  Value total_hits(Graph graph) const { return total(graph, kHits); }

 private:
  static constexpr const char* kLosses = "/losses";
  static constexpr const char* kHits = "/hits";
  static constexpr const char* kBins = "/histogram";

  Value sums(Graph graph, const char* what) const {
    return state(graph, name_ + what, TENON_F32, {slots_});
  }

  Value total(Graph graph, const char* what) const {
    return is_secret_ ? constant(graph, TENON_F32, {1}, 0) : sum(sums(graph, what), {0});
  }

  std::string name_;
  int64_t slots_;
  bool is_secret_;
};

}  // namespace tenon::training
