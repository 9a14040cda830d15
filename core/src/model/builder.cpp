#include "model/builder.hpp"

#include "compiler/graph/naming.hpp"
#include "model/scope.hpp"

namespace tenon::model {
namespace {

Value read_variable(Graph graph, const std::string& name, const Variable& variable) {
  return cast(state(graph, name, variable.stored_dtype(), variable.shape), variable.dtype);
}

}  // namespace

void require_type(Value value, tenon_dtype dtype, const Shape& shape, const std::string& what) {
  require(static_cast<bool>(value), what, " is missing");
  require(value.dtype() == dtype && value.shape() == shape, what, " must be ", dtype_name(dtype),
          " ", shape, ", not ", dtype_name(value.dtype()), " ", value.shape());
}

Values values_of(const std::vector<Parameter>& parameters) {
  Values values(parameters.size());
  std::ranges::transform(parameters, values.begin(), &Parameter::value);
  return values;
}

std::vector<Parameter> trained_parameters(Graph graph, const Variables& variables) {
  std::vector<Parameter> parameters;
  for (const auto& [name, variable] : variables) {
    if (!variable.is_trained()) continue;
    parameters.push_back({&variable, read_variable(graph, variable.training_state(), variable)});
  }
  std::ranges::sort(parameters, {}, [](const Parameter& one) { return one.variable->position; });
  return parameters;
}

Builder::Builder(Purpose purpose, const Variables& variables, JobValues job, Assignments* deferred)
    : purpose_(purpose), variables_(&variables), job_(job), deferred_(deferred) {}

Builder Builder::initialising(Variables& variables, JobValues job, bool given_weights,
                              recipe::Patterns frozen) {
  Builder builder(Purpose::kInitialise, variables, job);
  builder.found_ = &variables;
  builder.given_weights_ = given_weights;
  builder.frozen_ = std::move(frozen);
  return builder;
}

Value Builder::declare(const Variable& variable, Value initial) {
  if (found_ != nullptr) found_->try_emplace(variable.name, variable);
  const auto known = variables_->find(variable.name);
  require(known == variables_->end() || known->second.owner == variable.owner,
          "another component has a variable called '", variable.name, "' too");
  require(known != variables_->end() && known->second.is_like(variable), "it must declare '",
          variable.name, "' every time and in the same way, whatever the batch's size");

  const Variable& kept = known->second;
  Value& current = declared_[variable.name];
  if (current) return current;
  ++variable_uses_;
  if (purpose_ == Purpose::kInitialise && !(given_weights_ && kept.is_given())) {
    tenon::assign(variable.state(), initial);
    current = initial;  // so that one initial value may depend on another
  } else {
    current =
        read_variable(job_.seed.graph(),
                      purpose_ == Purpose::kTrain ? kept.training_state() : kept.state(), kept);
  }
  if (kept.is_trained()) parameters_.push_back({&kept, current});
  return current;
}

void Builder::assign(const Variable& variable, Value value, const std::string& author) {
  require_type(value, variable.dtype, variable.shape, "the next value of '" + variable.name + "'");
  if (purpose_ == Purpose::kInitialise) return;
  if (deferred_ == nullptr) return tenon::assign(variable.training_state(), value);
  deferred_->push_back({&variable, variable.training_state(), value, author});
}

Sequence Builder::sequence_of(Value value) const {
  const auto known = sequences_.find(value.get());
  return known != sequences_.end() ? known->second : Sequence();
}

Author& Builder::in_scope(const recipe::Use& use, const std::string& path, const std::string& title,
                          const std::function<void(tenon_scope*)>& work, Value input) {
  const Graph graph = job_.seed.graph();
  const auto& nodes = graph.get()->nodes;
  const size_t first_node = nodes.size();
  Scope scope(*this, use, path, title, sequence_of(input), first_node);
  const Naming naming(graph, use.path, use.type);
  try {
    work(&scope);
  } catch (const Error& error) {
    if (std::exchange(blamed_, true)) throw;
    fail(error.status(), title, ": ", error.what());
  }
  blamed_ = false;
  return authors_.add({title, &use}, first_node, nodes.size());
}

std::string Builder::author(const tenon_node& node) const {
  const Author* found = authors_.of(node.id);
  return found == nullptr ? "" : found->title;
}

// A recurrent layer's gates are many times as wide as its input and its output.
void Builder::note_widths(Value input, size_t first_node) {
  const int64_t batch = input.dim(0);
  const auto count = [&](Value value) {
    if (value.rank() == 0 || value.dim(0) != batch) return;
    widest_sample_ = std::max(widest_sample_, value.elements() / batch);
  };
  count(input);
  for (const auto& node : std::span(input.graph().get()->nodes).subspan(first_node)) {
    for (const auto& inner : node->outputs) count(inner.get());
  }
}

Value Builder::layers(std::span<const recipe::LayerUse> uses, Value input) {
  for (const recipe::LayerUse& use : uses) {
    tenon_value* output = nullptr;
    const size_t first_node = input.graph().get()->nodes.size();
    const size_t earlier_uses = variable_uses_;
    const auto build = [&](tenon_scope* scope) {
      if (use.graph) {
        output = converted(use, *scope, input).get();
      } else {
        call_plugin("it", [&] {
          return use.calls.build(use.self.get(), scope, &use.options, input.get(), &output);
        });
      }
      require(output != nullptr && Value(output).rank() > 0 && Value(output).dim(0) == input.dim(0),
              "its result must have a row for each sample");
    };
    Author& author = in_scope(use, use.path, text(use.title, " on ", input.shape()), build, input);
    author.output = Value(output).shape();
    if (variable_uses_ > earlier_uses && !use.graph) head_input_ = input;
    for (const std::string& name : use.ends) outputs_[name] = output;
    outputs_[use.path] = output;
    note_widths(input, first_node);
    if (!sequences_.contains(output)) {
      set_sequence(output, sequence_of(input).followed(output, first_node, use.title));
    }
    input = output;
  }
  return input;
}

Value Builder::losses(const recipe::UseOf<tenon_loss>& use, Value output, Value target) {
  tenon_value* losses = nullptr;
  const auto build = [&](tenon_scope* scope) {
    call_plugin("it", [&] {
      return use.calls.build(use.self.get(), scope, &use.options, output.get(), target.get(),
                             &losses);
    });
    require_type(losses, TENON_F32, {output.dim(0) / std::max(use.calls.views, 1)}, "its result");
  };
  in_scope(use, use.path, use.title, build, output);
  return losses;
}

std::pair<Value, Value> Builder::loss_weights(const recipe::UseOf<tenon_loss>& use, Value output,
                                              Value target) {
  if (use.calls.weigh == nullptr) return {};
  tenon_value* factors = nullptr;
  tenon_value* weights = nullptr;
  const auto build = [&](tenon_scope* scope) {
    call_plugin("it", [&] {
      return use.calls.weigh(use.self.get(), scope, &use.options, output.get(), target.get(),
                             &factors, &weights);
    });
    if (factors == nullptr && weights == nullptr) return;
    require_type(factors, TENON_F32, {output.dim(0)}, "its factors");
    require_type(weights, TENON_F32, {output.dim(0)}, "its weights");
  };
  in_scope(use, use.path, use.title, build, output);
  return {factors, weights};
}

Value Builder::statistics(const recipe::MetricUse& use, Value output, Value target, bool kept) {
  const int64_t most_bits = kept ? 24 : 20;
  tenon_value* given = nullptr;
  const auto build = [&](tenon_scope* scope) {
    const size_t variables = declared_.size();
    call_plugin("it", [&] {
      return (kept ? use.calls.keep : use.calls.build)(use.self.get(), scope, &use.options,
                                                       output.get(), target.get(), &given);
    });
    require(declared_.size() == variables, "a metric may have no variables");
    const Value table = given;
    require(table && table.rank() == 2 && table.dim(1) <= int64_t{1} << most_bits,
            "its result must be [samples, statistics], with at most 2^", most_bits, " statistics");
    require_type(table, TENON_F32, {output.dim(0), table.dim(1)}, "its result");
  };
  in_scope(use, use.path, use.title, build, output);
  return given;
}

Value Builder::rate_factor(const recipe::UseOf<tenon_schedule>& use, Value total_steps) {
  const Value whole_run = job_.total_steps;
  if (total_steps) job_.total_steps = total_steps;
  tenon_value* factor = nullptr;
  in_scope(use, use.path, use.title, [&](tenon_scope* scope) {
    call_plugin("it",
                [&] { return use.calls.factor(use.self.get(), scope, &use.options, &factor); });
    require_type(factor, TENON_F32, {}, "its result");
  });
  job_.total_steps = whole_run;
  return factor;
}

void Builder::update(const recipe::UseOf<tenon_optimizer>& use, const Parameter& parameter,
                     Value gradient, Value rate, Value learns) {
  const Variable& variable = *parameter.variable;
  in_scope(use, text(use.path, ".", variable.name), use.title, [&](tenon_scope* scope) {
    tenon_value* updated = nullptr;
    call_plugin("it", [&] {
      return use.calls.update(use.self.get(), scope, &use.options, parameter.value.get(),
                              gradient.get(), rate.get(), &updated);
    });
    assign(variable, learns ? select(learns, updated, parameter.value) : updated, use.title);
  });
}

}  // namespace tenon::model
