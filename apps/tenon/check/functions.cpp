// Ops, layers, losses and metrics: their values against float64, and their gradients against finite
// differences.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "check/usage.hpp"

namespace tenon::conformance {
namespace {

using Numbers = std::vector<double>;

double dot(const Numbers& a, const Numbers& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// How slopes are measured. The sizes of the gradient and of the sum scale the two tolerances.
struct Differences {
  std::function<StateValues(const StateValues&)> evaluate;
  double step;
  double tolerance;
  double rounding;
  bool by_element;
};

// Random signs reach every element at once. A step that f32 can take would then cross many kinks.
std::vector<Numbers> directions(const Shape& shape, bool by_element) {
  constexpr int64_t kMostElements = 96;
  const int64_t count = element_count(shape);
  std::vector<Numbers> all;
  if (by_element) {
    const int64_t tried = std::min(count, kMostElements);
    for (int64_t i = 0; i < tried; ++i) {
      all.emplace_back(count)[i * (count - 1) / std::max<int64_t>(1, tried - 1)] = 1;
    }
    return all;
  }
  for (const uint64_t seed : {11, 12, 13}) {
    for (double& sign : all.emplace_back(random_tensor(shape, seed).values)) {
      sign = std::copysign(1, sign);
    }
  }
  return all;
}

class FunctionChecks {
 public:
  FunctionChecks(Bench& bench, const Usage& usage, const Notes& notes)
      : usage_(usage), notes_(notes), initialiser_(bench, usage) {
    training_.emplace(
        bench,
        [&](Graph graph) {
          if (usage.is_op()) route_ = bench.note_route(usage.emit_op(graph, usage.inputs(graph)));
          outputs_ = forward(graph, TENON_PURPOSE_TRAIN);
        },
        [&](Graph graph) {
          if (usage.component().kind != "metric") add_gradients(graph);
        });
    const auto evaluate = [&](Graph graph) { forward(graph, TENON_PURPOSE_EVALUATE); };
    if (!usage.is_op()) other_.emplace(bench, evaluate);
    if (route_ == TENON_ROUTE_KERNEL) {
      try {
        other_.emplace(bench, evaluate, nullptr, TENON_PRECISION_BF16);
      } catch (const Error& error) {
        if (error.status() != TENON_ERROR_UNSUPPORTED) throw;
        notes.cannot("runs", text("at bf16: ", error.what()));
      }
    }
    if (varied_.empty()) return;
    norms_ = prepare_norms(bench, usage, notes);
    slots_ = prepare_slots(bench, usage, notes);
  }

  void run() {
    StateValues start = initialiser_.run(usage_.start());
    // Zeros and ones, as many parameters begin, would hide a wrong factor.
    uint64_t seed = 100;
    for (const std::string& name : usage_.parameters()) {
      Tensor& parameter = start.at(name);
      const Tensor nudge = random_tensor(parameter.shape, ++seed, -0.1, 0.1);
      for (size_t i = 0; i < nudge.values.size(); ++i) {
        parameter.values[i] = round_to(TENON_F32, parameter.values[i] + nudge.values[i]);
      }
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      start[text("seed ", i)] = random_tensor(outputs_[i].shape(), ++seed);
    }

    const StateValues got = training_->trial().examine(start, notes_);
    training_->judge(start, got, notes_);
    if (usage_.example().padded) check_padding(training_->trial(), start, got, notes_);
    if (other_) {
      StateValues narrow = start;
      for (auto& [name, tensor] : narrow) {
        if (!usage_.is_op() || tensor.dtype != TENON_F32) continue;
        for (double& value : tensor.values) value = round_to(TENON_BF16, value);
      }
      const StateValues evaluated = other_->trial().examine(narrow, notes_);
      other_->judge(narrow, evaluated, notes_);
      if (usage_.example().padded) check_padding(other_->trial(), narrow, evaluated, notes_);
    }
    if (varied_.empty()) return;
    if (!std::isfinite(weighted_sum(start, got))) {
      for (const char* check : {"gradients", "norms", "slots"}) {
        notes_.cannot(check, text("its results are not finite with ", notes_.title,
                                  "; name an example with another range"));
      }
      return;
    }
    check_gradients(start, got);
    norms_(start);
    slots_(start);
  }

 private:
  Values forward(Graph graph, tenon_purpose purpose) const {
    Values outputs = usage_.emit(graph, usage_.inputs(graph), purpose);
    for (size_t i = 0; i < outputs.size(); ++i) assign(text("result ", i), outputs[i]);
    return outputs;
  }

  void add_gradients(Graph graph) {
    Value total;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!is_real(outputs_[i].dtype())) continue;
      const Value seed = state(graph, text("seed ", i), TENON_F32, outputs_[i].shape());
      const Value part = sum(cast(outputs_[i], TENON_F32) * seed);
      total = total ? total + part : part;
    }
    std::vector<std::string> names = usage_.parameters();
    // A loss's targets need no gradient.
    const std::vector<Input>& inputs = usage_.example().inputs;
    for (size_t i = 0; i < (usage_.is_op() ? inputs.size() : 1); ++i) {
      if (is_real(inputs[i].dtype)) names.push_back(text("input ", i));
    }
    if (!total || names.empty()) return;

    const StateValues states = states_of(graph);
    Values values;
    for (const std::string& name : names) {
      values.push_back(state(graph, name, states.at(name).dtype, states.at(name).shape));
    }
    try {
      const Values gradients = differentiate(total, full_like(total, 1), values);
      for (size_t i = 0; i < names.size(); ++i) assign("gradient of " + names[i], gradients[i]);
      varied_ = names;
    } catch (const Error& error) {
      if (error.status() != TENON_ERROR_UNSUPPORTED) return notes_.judge("gradients", error.what());
      notes_.cannot("gradients", error.what());
    }
  }

  double weighted_sum(const StateValues& start, const StateValues& results) const {
    double total = 0;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!is_real(outputs_[i].dtype())) continue;
      total += dot(results.at(text("result ", i)).values, start.at(text("seed ", i)).values);
    }
    return total;
  }

  void check_gradients(const StateValues& start, const StateValues& got) {
    if (!usage_.example().exact_gradient) {
      return notes_.cannot("gradients", "its example says that it is not the derivative");
    }
    const Interpreter& interpreter = training_->interpreter();
    const bool narrow = std::ranges::any_of(
        got, [](const auto& state) { return state.second.dtype == TENON_BF16; });
    Differences differences{[&](const auto& moved) { return interpreter.run_nearby(moved); }, 1e-7,
                            narrow ? 0x1p-5 : 1e-3, 1e-5, false};
    if (!interpreter.obstacle().empty()) {
      if (narrow) return notes_.cannot("gradients", "bf16 is too coarse for finite differences");
      differences = {[&](const auto& moved) { return training_->trial().run(moved); }, 0x1p-8, 2e-3,
                     2e-4, true};
    }
    const double middle = weighted_sum(start, differences.evaluate(start));
    std::string fault;
    for (const std::string& name : varied_) {
      if (fault.empty()) fault = compare_slopes(differences, start, middle, name, got);
    }
    notes_.judge("gradients", fault);
  }

  // At a kink, anything between the slopes on its two sides is right.
  std::string compare_slopes(const Differences& differences, const StateValues& start,
                             double middle, const std::string& name, const StateValues& got) const {
    const Numbers& gradient = got.at("gradient of " + name).values;
    const Tensor& base = start.at(name);
    const auto [least, most] = std::ranges::minmax(gradient);
    const double size =
        differences.by_element ? std::max(-least, most) : std::sqrt(dot(gradient, gradient));
    const double allowed =
        differences.tolerance * size + differences.rounding * (1 + std::abs(middle));
    StateValues moved = start;
    for (const Numbers& direction : directions(base.shape, differences.by_element)) {
      const auto slope = [&](double step) {
        Numbers& values = moved.at(name).values;
        for (size_t i = 0; i < values.size(); ++i) values[i] = base.values[i] + step * direction[i];
        return (weighted_sum(start, differences.evaluate(moved)) - middle) / step;
      };
      const auto [low, high] = std::minmax({slope(differences.step), slope(-differences.step)});
      const double claimed = dot(gradient, direction);
      if (std::isfinite(claimed) && claimed >= low - allowed && claimed <= high + allowed) continue;
      return fmt::format(
          "the gradient of {} gives a slope of {:.6g}, but finite differences give {:.6g}", name,
          claimed, (low + high) / 2);
    }
    return "";
  }

  Usage usage_;
  Notes notes_;
  Initialiser initialiser_;
  tenon_route route_ = 0;
  Values outputs_;
  std::vector<std::string> varied_;  // the states that have a gradient
  std::optional<Comparison> training_;
  std::optional<Comparison> other_;  // a component in evaluation, or an op's kernel under bf16
  std::function<void(const StateValues&)> norms_;
  std::function<void(const StateValues&)> slots_;
};

}  // namespace

Bench::Job prepare_function(Bench& bench, const Usage& usage, const Notes& notes) {
  return [checks = std::make_shared<FunctionChecks>(bench, usage, notes)] { checks->run(); };
}

}  // namespace tenon::conformance
