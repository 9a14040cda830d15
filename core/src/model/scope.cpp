#include "model/scope.hpp"

#include <numeric>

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

Value present(Value value) {
  if (!value) fail(TENON_ERROR_UNSUPPORTED, "it asks for a value that this job does not have");
  return value;
}

}  // namespace

Value Builder::Scope::variable(const tenon_variable& declared, Value initial) {
  const bool is_frozen = declared.role == TENON_VARIABLE_FROZEN;
  Variable variable{.name = full_name(declared.name),
                    .role = is_frozen ? TENON_VARIABLE_PARAMETER : declared.role,
                    .dtype = initial.dtype(),
                    .shape = initial.shape(),
                    .file_axes = file_axes_of(declared, initial.rank()),
                    .owner = &use_,
                    .position = builder_.variables_->size()};
  variable.frozen = use_.frozen || is_frozen ||
                    (declared.role == TENON_VARIABLE_PARAMETER &&
                     recipe::any_matches(builder_.frozen_, variable.name));
  require(!variable.is_saved() || variable.dtype == TENON_F32, "'", declared.name,
          "' is saved with the model, so it must be f32");
  return builder_.declare(variable, initial);
}

Value Builder::Scope::shared_variable(const std::string& name) {
  const auto is_offered = [&](const std::string& one) {
    return builder_.declared_.contains(one) && builder_.variables_->at(one).is_saved();
  };
  if (!is_offered(name)) {
    recipe::Names names = recipe::names_of(builder_.declared_);
    std::erase_if(names, std::not_fn(is_offered));
    fail(builder_.absence_, "it shares '", name, "', which no earlier layer has",
         names.empty() ? "" : text("; the nearest is '", recipe::nearest(name, names), "'"));
  }
  ++builder_.variable_uses_;
  return builder_.declared_.at(name);
}

void Builder::Scope::assign(const std::string& name, Value value) {
  const auto found = builder_.variables_->find(full_name(name));
  require(found != builder_.variables_->end() && found->second.owner == &use_, "it assigns '", name,
          "', which it has not declared");
  require(found->second.role != TENON_VARIABLE_PARAMETER, "it assigns the parameter '", name,
          "', which only the optimizer may change");
  if (!use_.frozen) builder_.assign(found->second, value, title_);
}

tenon_scope* Builder::Scope::child(const std::string& name) {
  children_.push_back(
      std::make_unique<Scope>(builder_, use_, full_name(name), title_, input_, first_node_));
  return children_.back().get();
}

Value Builder::Scope::job_value(tenon_job_value which) {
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
      return in_filled_slots(input_.known_lengths());
    default:
      return present({});
  }
}

Value Builder::Scope::by_row(Value key) const {
  const Value keys = hash(key, cast(present(builder_.job_.rows), TENON_I64));
  const int64_t views = builder_.views_;
  if (views == 0) return keys;
  return reshape(hash(keys, iota(graph(), TENON_I64, {views, 1})), {views * keys.elements()});
}

Value Builder::Scope::column(const std::string& name) {
  const auto& columns = builder_.columns_;
  if (columns.contains(name)) return columns.at(name);
  fail(builder_.absence_, "it reads the column '", name, "', which the data does not have",
       columns.empty() ? "; list it in 'extra_columns' under [data]"
                       : recipe::suggest(name, recipe::names_of(columns)));
}

Sequence Builder::Scope::sequence_of(Value value) const {
  const auto known = builder_.sequences_.find(value.get());
  return known != builder_.sequences_.end() ? known->second
                                            : input_.followed(value, first_node_, title_);
}

Value Builder::Scope::lengths(Value sequence) {
  return in_filled_slots(sequence_of(sequence).known_lengths());
}

Value Builder::Scope::in_filled_slots(Value lengths) const {
  const Value filled = builder_.job_.filled;
  if (!lengths || !filled || lengths.shape() != filled.shape()) return lengths;
  // A layer may have passed on the lengths that it was given.
  const tenon_node& node = *lengths.get()->node;
  if (node.op == "tenon.select" && node.inputs[0] == filled.get()) return lengths;
  return select(filled, lengths, 0);
}

void Builder::Scope::set_lengths(Value sequence, Value lengths) {
  require(sequence.rank() >= 2, "only a sequence [N, T, ...] has lengths, not ", sequence.shape());
  require_type(lengths, TENON_I32, {sequence.dim(0)}, "the lengths");
  builder_.set_sequence(sequence, {lengths, sequence.dim(1), sequence_of(sequence).vocabulary});
}

Value Builder::Scope::apply(const std::string& option, Value input) {
  const auto found = use_.layers.find(option);
  require(found != use_.layers.end(), "it has no list of layers called '", option, "'");
  builder_.set_sequence(input, sequence_of(input));
  return builder_.layers(found->second, input);
}

}  // namespace tenon::model
