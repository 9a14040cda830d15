// Private training's norms and clipped sums for a batch, against one sample at a time.
#include <cmath>
#include <span>

#include "check/batch.hpp"
#include "check/compare.hpp"

namespace tenon::conformance {
namespace {

constexpr double kTolerance = 1e-3;

class NormChecks {
 public:
  // Fails as bad input where private training would.
  NormChecks(const Bench& bench, const Usage& usage, int64_t count) : count_(count) {
    const OwnedGraph graph(bench.context());
    const PrivateBatch batch = build_batch(graph, usage, count);
    sample_names_ = batch.sample_names;
    parameter_names_ = batch.parameter_names;
    const auto [norms, sums] = emit_clipping(batch, TENON_PRECISION_FP32);
    assign("norms", norms);
    for (size_t i = 0; i < sums.size(); ++i) assign(sum_state(i), sums[i]);
    states_ = states_of(graph);
    together_.emplace(bench, graph);
  }

  void add_single(const Bench& bench, const Usage& usage) {
    const OwnedGraph graph(bench.context());
    const PrivateBatch one = build_batch(graph, usage, 1);
    const Values gradients = differentiate(one.losses, full_like(one.losses, 1), one.parameters);
    for (size_t i = 0; i < gradients.size(); ++i) assign(sum_state(i), gradients[i]);
    alone_.emplace(bench, graph);
  }

  void run(StateValues start, const Notes& notes) {
    start[kCountsState] = {{count_}, std::vector<double>(count_, 1)};
    for (const std::string& name : parameter_names_) {
      start.try_emplace(name, random_tensor(states_.at(name).shape, 7, 1, 1));
    }
    StateValues expected{{"norms", {{count_}, std::vector<double>(count_)}}};
    for (int64_t row = 0; row < count_; ++row) add_sample(start, row, expected);
    const StateValues got = together_->examine(start, notes);
    for (const auto& [name, tensor] : expected) {
      const std::string fault = mismatch(got.at(name), tensor, kTolerance);
      if (fault.empty()) continue;
      return notes.judge("norms",
                         text("the batch's ", name, " against one sample at a time: ", fault));
    }
    notes.judge("norms", "");
  }

 private:
  std::string sum_state(size_t parameter) const { return "sum for " + parameter_names_[parameter]; }

  // Also scales the sample's loss, so that about half of the samples are clipped.
  void add_sample(StateValues& start, int64_t row, StateValues& expected) {
    StateValues one = start;
    for (const std::string& name : sample_names_) {
      const std::span<double> values = row_of(start.at(name), row);
      one.at(name).values.assign(values.begin(), values.end());
      one.at(name).shape[0] = 1;
    }
    const StateValues gradients = alone_->run(one);
    double squares = 0;
    for (size_t i = 0; i < parameter_names_.size(); ++i) {
      for (const double value : gradients.at(sum_state(i)).values) squares += value * value;
    }
    const double wanted = kMaxNorm * (0.4 + 0.3 * static_cast<double>(row % 6));
    const double scale = squares > 1e-8 ? wanted / std::sqrt(squares) : 1;
    for (const std::string& name : sample_names_) {
      if (!name.starts_with("seed ")) continue;
      for (double& value : row_of(start.at(name), row)) value *= scale;
    }
    const double norm = expected.at("norms").values[row] = scale * std::sqrt(squares);
    for (size_t i = 0; i < parameter_names_.size(); ++i) {
      const Tensor& gradient = gradients.at(sum_state(i));
      Tensor& total = expected[sum_state(i)];
      total.values.resize(gradient.values.size());
      for (size_t k = 0; k < total.values.size(); ++k) {
        total.values[k] += gradient.values[k] * scale * std::min(1.0, kMaxNorm / norm);
      }
    }
  }

  int64_t count_;
  std::vector<std::string> sample_names_;
  std::vector<std::string> parameter_names_;
  StateValues states_;
  std::optional<Trial> together_;
  std::optional<Trial> alone_;
};

}  // namespace

std::function<void(const StateValues&)> prepare_norms(const Bench& bench, const Usage& usage,
                                                      const Notes& notes) {
  const Shape& first = usage.example().inputs.at(0).shape;
  std::shared_ptr<NormChecks> checks;
  try {
    require(!first.empty() && first[0] > 1, "its first input needs two or more samples");
    checks = std::make_shared<NormChecks>(bench, usage, first[0]);
    checks->add_single(bench, usage);
  } catch (const Error& error) {
    if (!is_refusal(error)) throw;
    notes.cannot("norms",
                 text(checks ? "it refuses a batch of one: " : "it cannot be trained privately: ",
                      error.what()));
    return [](const StateValues&) {};
  }
  return [=](const StateValues& start) { checks->run(start, notes); };
}

}  // namespace tenon::conformance
