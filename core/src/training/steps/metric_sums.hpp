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
  // What `totals` gives. Without weights for the samples, the last two are zero.
  enum Total : uint8_t { kLosses, kHits, kWeights, kLabelled, kTotals };

  MetricSums(std::string name, int64_t slots, bool is_secret = false)
      : name_(std::move(name)), slots_(slots), is_secret_(is_secret) {}

  static std::vector<std::string> states(const Split& split, const Plan& plan) {
    std::vector<std::string> names;
    for (const char* what : used(plan)) names.push_back(split.name + what);
    return names;
  }

  static std::string histogram_state(const Split& split) { return split.name + kBins; }

  void clear(Graph graph, const Plan& plan) const {
    if (is_secret_) {
      return assign(name_ + kBins, constant(graph, TENON_I64, {privacy::histogram::kBins}, 0));
    }
    for (const char* what : used(plan)) {
      assign(name_ + what, constant(graph, TENON_F32, {slots_}, 0));
    }
  }

  // `hits` may be empty. Where `counts` is given, as it must be for secret rows, only those for
  // which it is not zero count. Secret rows of units have `shares`.
  void add(const Forward& pass, Value hits, Value counts = {}, Value shares = {}) const {
    const Graph graph = pass.losses.graph();
    const Naming naming(graph, "metrics");
    if (is_secret_) {
      const Value added = privacy::histogram::of(
          pass.losses, hits ? hits : full_like(pass.losses, 0), with_labels(pass, counts), shares);
      return assign(name_ + kBins, state(graph, name_ + kBins, TENON_I64, added.shape()) + added);
    }
    const std::array<Value, kTotals> terms{
        pass.weighted_losses(), hits ? pass.by_labels(hits) : hits, pass.weights, pass.labelled};
    for (size_t i = 0; i < terms.size(); ++i) {
      Value values = terms[i];
      if (!values) continue;
      if (counts) values = select(counts, values, 0);
      if (values.dim(0) < slots_) values = pad(values, 0, 0, slots_ - values.dim(0));
      assign(name_ + kNames[i], sums(graph, kNames[i]) + values);
    }
  }

  // Secret rows count alike, unless they have no label.
  static Value with_labels(const Forward& pass, Value counts) {
    return pass.labelled ? select(pass.labelled, counts, 0) : counts;
  }

  // Each is F32 [1], and zero for secret rows.
  Values totals(Graph graph, const Plan& plan) const {
    Values all(kTotals, constant(graph, TENON_F32, {1}, 0));
    for (size_t i = 0; !is_secret_ && i < used(plan).size(); ++i) {
      all[i] = sum(sums(graph, kNames[i]), {0});
    }
    return all;
  }

 private:
  static constexpr std::array kNames{"/losses", "/hits", "/weights", "/labelled"};
  static constexpr const char* kBins = "/histogram";

  static std::span<const char* const> used(const Plan& plan) {
    return std::span(kNames).first(plan.weighs_samples ? kTotals : kWeights);
  }

  Value sums(Graph graph, const char* what) const {
    return state(graph, name_ + what, TENON_F32, {slots_});
  }

  std::string name_;
  int64_t slots_;
  bool is_secret_;
};

}  // namespace tenon::training
