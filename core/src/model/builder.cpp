#include "model/builder.hpp"

#include <numeric>

#include "compiler/graph/graph.hpp"
#include "compiler/graph/naming.hpp"
#include "registry/callbacks.hpp"

namespace tenon::model {
namespace {

Shape file_axes_of(const tenon_variable& variable, int64_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (variable.file_axes == nullptr) return axes;
  require(std::is_permutation(axes.begin(), axes.end(), variable.file_axes), "the file axes of '",
          variable.name, "' must name each of its axes once");
  return {variable.file_axes, variable.file_axes + rank};
}

}  // namespace

class Builder::Scope final : public tenon_scope {
 public:
  Scope(Builder& builder, const recipe::Use& use, std::string path)
      : builder_(builder), use_(use), path_(std::move(path)) {}

  Graph graph() const override { return builder_.job_.seed.graph(); }
  bool training() const override { return builder_.purpose_ != Purpose::kEvaluate && !use_.frozen; }

  Value variable(const tenon_variable& declared, Value initial) override {
    Variable variable{.name = full_name(declared.name),
                      .role = declared.role,
                      .dtype = initial.dtype(),
                      .shape = initial.shape(),
                      .file_axes = file_axes_of(declared, initial.rank()),
                      .owner = &use_,
                      .position = builder_.variables_->size(),
                      .frozen = use_.frozen};
    variable.averaged = builder_.averages_ && variable.is_saved() && !variable.frozen;
    require(!variable.is_saved() || variable.dtype == TENON_F32, "'", declared.name,
            "' is saved with the model, so it must be f32");
    return builder_.declare(variable, initial);
  }

  void assign(const std::string& name, Value value) override {
    const auto found = builder_.variables_->find(full_name(name));
    require(found != builder_.variables_->end() && found->second.owner == &use_, "it assigns '",
            name, "', which it has not declared");
    require(found->second.role != TENON_VARIABLE_PARAMETER, "it assigns the parameter '", name,
            "', which only the optimizer may change");
    if (!use_.frozen) builder_.assign(found->second, value);
  }

  Value job_value(tenon_job_value which) override {
    const JobValues& job = builder_.job_;
    switch (which) {
      case TENON_JOB_KEY:
        return derive_key(job.seed, path_);
      case TENON_JOB_SAMPLE_KEYS:
        if (job.secrets) return derive_key(job.secrets, path_);
        return by_row(hash(derive_key(job.seed, path_ + "/samples"), present(job.step)));
      case TENON_JOB_ROW_KEYS:
        if (job.secrets) return derive_key(job.secrets, path_);
        return by_row(derive_key(job.seed, path_ + "/rows"));
      case TENON_JOB_STEP:
        return present(job.step);
      case TENON_JOB_STEPS_PER_EPOCH:
        return present(job.steps_per_epoch);
      case TENON_JOB_TOTAL_STEPS:
        return present(job.total_steps);
      case TENON_JOB_LENGTHS:
        return builder_.lengths_;
      default:
        return present({});
    }
  }

  int64_t vocabulary() const override { return builder_.vocabulary_; }
  tenon_share share() const override { return builder_.share(); }

  Value apply(const std::string& option, Value input) override {
    const auto found = use_.layers.find(option);
    require(found != use_.layers.end(), "it has no list of layers called '", option, "'");
    return builder_.layers(found->second, input);
  }

 private:
  std::string full_name(const std::string& name) const { return text(path_, ".", name); }

  Value by_row(Value key) const {
    const Value keys = hash(key, cast(present(builder_.job_.rows), TENON_I64));
    const int64_t views = builder_.views_;
    if (views == 0) return keys;
    return reshape(hash(keys, iota(graph(), TENON_I64, {views, 1})), {views * keys.elements()});
  }

  static Value present(Value value) {
    if (!value) fail(TENON_ERROR_UNSUPPORTED, "it asks for a value that this job does not have");
    return value;
  }

  Builder& builder_;
  const recipe::Use& use_;
  std::string path_;
};

void require_type(Value value, tenon_dtype dtype, const Shape& shape, const std::string& what) {
  require(static_cast<bool>(value), what, " is missing");
  require(value.dtype() == dtype && value.shape() == shape, what, " must be ", dtype_name(dtype),
          " ", shape, ", not ", dtype_name(value.dtype()), " ", value.shape());
}

Value derive_key(Value seed, std::string_view purpose) {
  // FNV-1a, because std::hash differs from one standard library to the next.
  uint64_t digest = 0xCBF29CE484222325;
  for (const char letter : purpose)
    digest = (digest ^ static_cast<uint8_t>(letter)) * 0x100000001B3;
  return hash(seed, static_cast<int64_t>(digest >> 1));
}

Builder::Builder(Purpose purpose, const Variables& variables, JobValues job)
    : purpose_(purpose), variables_(&variables), job_(job) {}

Builder Builder::initialising(Variables& variables, JobValues job, bool given_weights,
                              bool averages) {
  Builder builder(Purpose::kInitialise, variables, job);
  builder.found_ = &variables;
  builder.given_weights_ = given_weights;
  builder.averages_ = averages;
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
  if (purpose_ == Purpose::kInitialise && !(given_weights_ && kept.is_given())) {
    tenon::assign(variable.state(), initial);
    current = initial;  // so that one initial value may depend on another
  } else {
    current = read(purpose_ == Purpose::kTrain ? kept.training_state() : kept.state(), kept);
  }
  if (found_ != nullptr && kept.averaged) {
    const Variable twin = kept.twin();
    require(found_->try_emplace(twin.name, twin).first->second.owner == kept.owner,
            "another component has a variable called '", twin.name, "' too");
    tenon::assign(twin.state(), current);
  }
  if (kept.is_trained()) parameters_.push_back({&kept, current});
  return current;
}

void Builder::declare_parameters() {
  for (const auto& [name, variable] : *variables_) {
    if (variable.is_trained()) {
      parameters_.push_back({&variable, read(variable.training_state(), variable)});
    }
  }
  std::ranges::sort(parameters_, {}, [](const Parameter& one) { return one.variable->position; });
}

Value Builder::read(const std::string& name, const Variable& like) const {
  return state(job_.seed.graph(), name, like.dtype, like.shape);
}

void Builder::store(const Variable& variable, const std::string& name, Value value) {
  if (purpose_ == Purpose::kInitialise) return;
  if (condition_) {
    value = select(condition_, value, state(value.graph(), name, value.dtype(), value.shape()));
    conditional_.insert(value.get());
  }
  assigned_[name] = value;
  holds_&& holds_(variable) ? held_.push_back(name) : tenon::assign(name, value);
}

void Builder::release(const std::function<void(Values&)>& revise) {
  holds_ = nullptr;
  const std::vector<std::string> names = std::exchange(held_, {});
  if (names.empty()) return;
  Values values;
  for (const std::string& name : names) values.push_back(assigned_.at(name));
  revise(values);
  for (size_t i = 0; i < names.size(); ++i)
    tenon::assign(names[i], assigned_[names[i]] = values[i]);
}

void Builder::assign(const Variable& variable, Value value) {
  require_type(value, variable.dtype, variable.shape, "the next value of '" + variable.name + "'");
  store(variable, variable.training_state(), value);
}

void Builder::average(Value share) {
  for (const auto& [name, variable] : *variables_) {
    if (!variable.averaged) continue;
    const auto next = assigned_.find(variable.training_state());
    const Value latest =
        next != assigned_.end() ? next->second : read(variable.training_state(), variable);
    const Value mean = read(variable.state(), variable);
    store(variable, variable.state(),
          select(less(share, 1), mean + (latest - mean) * share, latest));
  }
}

void Builder::in_scope(const recipe::Use& use, const std::string& path, const std::string& title,
                       const std::function<void(tenon_scope*)>& work) {
  Scope scope(*this, use, path);
  const Naming naming(scope.graph(), use.path, use.type);
  const auto& nodes = scope.graph().get()->nodes;
  const size_t first_node = nodes.size();
  try {
    work(&scope);
    authors_.push_back({first_node, nodes.size(), title, &use});
    blamed_ = false;
  } catch (const Error& error) {
    if (std::exchange(blamed_, true)) throw;
    fail(error.status(), title, ": ", error.what());
  }
}

bool Builder::is_conditional(const tenon_node& node) const {
  return conditional_.contains(node.inputs[0]);
}

const Authored* author_of(const Authors& authors, size_t node) {
  const auto found = std::ranges::find_if(authors, [&](const Authored& nodes) {
    return node >= nodes.first_node && node < nodes.end_node;
  });
  return found == authors.end() ? nullptr : &*found;
}

std::string Builder::author(const tenon_node& node) const {
  const Authored* found = author_of(authors_, node.id);
  return found == nullptr ? "" : found->title;
}

void Builder::set_tokens(Value tokens, int64_t vocabulary) {
  lengths_ = reshape(sum(less(-1, tokens), {1}), {tokens.dim(0)});
  vocabulary_ = vocabulary;
}

Value Builder::layers(std::span<const recipe::LayerUse> uses, Value input) {
  for (const recipe::LayerUse& use : uses) {
    tenon_value* output = nullptr;
    const int64_t batch = input.dim(0);
    const auto& nodes = input.graph().get()->nodes;
    const size_t first_node = nodes.size();
    const size_t variables = declared_.size();
    in_scope(use, use.path, text(use.title, " on ", input.shape()), [&](tenon_scope* scope) {
      call_plugin("it", [&] {
        return use.calls.build(use.self.get(), scope, &use.options, input.get(), &output);
      });
      require(output != nullptr && Value(output).rank() > 0 && Value(output).dim(0) == batch,
              "its result must have a row for each sample");
    });
    authors_.back().output = Value(output).shape();
    if (declared_.size() > variables) head_input_ = input;
    for (const std::string& name : use.ends) outputs_[name] = output;
    outputs_[use.path] = output;
    const auto count = [&](Value value) {
      if (value.rank() == 0 || value.dim(0) != batch) return;
      widest_sample_ = std::max(widest_sample_, value.elements() / batch);
    };
    count(input);
    // A recurrent layer's gates are many times as wide as its input and its output.
    for (size_t i = first_node; i < nodes.size(); ++i) {
      for (const auto& inner : nodes[i]->outputs) count(inner.get());
    }
    input = output;
  }
  return input;
}

Value Builder::losses(const recipe::UseOf<tenon_loss>& use, Value output, Value target) {
  tenon_value* losses = nullptr;
  in_scope(use, use.path, use.title, [&](tenon_scope* scope) {
    call_plugin("it", [&] {
      return use.calls.build(use.self.get(), scope, &use.options, output.get(), target.get(),
                             &losses);
    });
    require_type(losses, TENON_F32, {output.dim(0) / std::max(use.calls.views, 1)}, "its result");
  });
  return losses;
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
    assign(variable, learns ? select(learns, updated, parameter.value) : updated);
  });
}

}  // namespace tenon::model
