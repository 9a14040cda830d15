// Calls components to build one program's graph, and gives each of them its scope.
#pragma once

#include <functional>
#include <span>

#include "model/assignments.hpp"
#include "model/authors.hpp"
#include "model/job_values.hpp"
#include "model/sequence.hpp"

namespace tenon::model {

// Checks what a component gave.
void require_type(Value value, tenon_dtype dtype, const Shape& shape, const std::string& what);

struct Parameter {
  const Variable* variable;
  Value value;
};

Values values_of(const std::vector<Parameter>& parameters);
// Those that are trained, in the order of their declarations, for a program that runs no layer.
std::vector<Parameter> trained_parameters(Graph graph, const Variables& variables);

class Builder {
 public:
  enum class Purpose { kInitialise, kTrain, kEvaluate };

  // For programs that use the variables. Assignments go to `deferred`, or else into the graph.
  Builder(Purpose purpose, const Variables& variables, JobValues job,
          Assignments* deferred = nullptr);
  // For the program that finds the variables and gives them their initial values. Components build
  // as for training, but their assignments are dropped. With `given_weights`, what a weights file
  // holds is left as the host wrote it. The parameters that `frozen` matches are not trained.
  static Builder initialising(Variables& variables, JobValues job, bool given_weights,
                              recipe::Patterns frozen = {});

  // For a component outside any job: asking for a column or another's variable is unsupported.
  void stand_alone() { absence_ = TENON_ERROR_UNSUPPORTED; }
  void offer_column(const std::string& name, Value rows) { columns_[name] = rows; }
  void set_sequence(Value value, Sequence sequence) {
    sequences_[value.get()] = std::move(sequence);
  }
  Sequence sequence_of(Value value) const;
  // Tells the layers that the batch holds this many views of each row, view after view.
  void set_views(int64_t views) { views_ = views; }

  Value layers(std::span<const recipe::LayerUse> uses, Value input);
  // F32 [N].
  Value losses(const recipe::UseOf<tenon_loss>& use, Value output, Value target);
  // The factors and the weights. Both are empty where a batch's loss is the plain mean.
  std::pair<Value, Value> loss_weights(const recipe::UseOf<tenon_loss>& use, Value output,
                                       Value target);
  // F32 [N, S]: those that are added up or, with `kept`, the rows that the metric keeps.
  Value statistics(const recipe::MetricUse& use, Value output, Value target, bool kept = false);
  // Where `total_steps` is given, the schedule takes the run to be that long.
  Value rate_factor(const recipe::UseOf<tenon_schedule>& use, Value total_steps = {});
  // Where the scalar `learns` is given and zero, the parameter keeps its value.
  void update(const recipe::UseOf<tenon_optimizer>& use, const Parameter& parameter, Value gradient,
              Value rate, Value learns = {});
  // Runs `work` in a scope at `path`, whose input is `input`. Its errors start with `title`.
  Author& in_scope(const recipe::Use& use, const std::string& path, const std::string& title,
                   const std::function<void(tenon_scope*)>& work, Value input = {});

  const tenon_share& share() const { return job_.share; }
  // The variables so far, by name.
  const std::map<std::string, Value>& declared() const { return declared_; }
  // Those of them that are trained, in order.
  const std::vector<Parameter>& parameters() const { return parameters_; }
  // The title of the innermost component that emitted this node; empty if none did.
  std::string author(const tenon_node& node) const;
  const Authors& authors() const { return authors_; }
  // What each layer, block and named entry gave, by name.
  const std::map<std::string, Value>& outputs() const { return outputs_; }
  // What the last layer with variables got.
  Value head_input() const { return head_input_; }
  // The most elements that one sample has had, between layers or inside one.
  int64_t widest_sample() const { return widest_sample_; }

 private:
  class Scope;

  // The model of `use.graph`. `whole` is the scope of `use`.
  Value converted(const recipe::LayerUse& use, tenon_scope& whole, Value input);
  Value declare(const Variable& variable, Value initial);
  void assign(const Variable& variable, Value value, const std::string& author);
  void note_widths(Value input, size_t first_node);

  Purpose purpose_;
  const Variables* variables_;
  JobValues job_;
  Assignments* deferred_;
  // While initialising.
  Variables* found_ = nullptr;
  bool given_weights_ = false;
  recipe::Patterns frozen_;

  std::map<std::string, Value> columns_;
  std::map<const tenon_value*, Sequence> sequences_;
  int64_t views_ = 0;
  tenon_status absence_ = TENON_ERROR_INPUT;

  std::map<std::string, Value> declared_;
  std::vector<Parameter> parameters_;
  size_t variable_uses_ = 0;  // first declarations, and reads of shared ones
  std::map<std::string, Value> outputs_;
  Value head_input_;
  int64_t widest_sample_ = 1;
  Authors authors_;
  bool blamed_ = false;  // the error on its way up names a component already
};

}  // namespace tenon::model
