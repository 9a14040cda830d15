// What a component sees of the model during one callback.
#pragma once

#include "model/builder.hpp"
#include "registry/callbacks.hpp"

namespace tenon::model {

class Builder::Scope final : public tenon_scope {
 public:
  // `input` is the sequence that the component is given, if any.
  Scope(Builder& builder, const recipe::Use& use, std::string path, const std::string& title,
        Sequence input, size_t first_node)
      : builder_(builder),
        use_(use),
        path_(std::move(path)),
        title_(title),
        input_(std::move(input)),
        first_node_(first_node) {}

  Graph graph() const override { return builder_.job_.seed.graph(); }
  bool training() const override { return builder_.purpose_ != Purpose::kEvaluate && !use_.frozen; }
  int64_t vocabulary() const override { return input_.vocabulary; }
  tenon_share share() const override { return builder_.share(); }

  Value variable(const tenon_variable& declared, Value initial) override;
  Value shared_variable(const std::string& name) override;
  void assign(const std::string& name, Value value) override;
  tenon_scope* child(const std::string& name) override;
  Value job_value(tenon_job_value which) override;
  Value column(const std::string& name) override;
  Value lengths(Value sequence) override;
  void set_lengths(Value sequence, Value lengths) override;
  Value apply(const std::string& option, Value input) override;

 private:
  std::string full_name(const std::string& name) const {
    return path_.empty() ? name : text(path_, ".", name);
  }
  Value in_filled_slots(Value lengths) const;
  Value by_row(Value key) const;
  Sequence sequence_of(Value value) const;

  Builder& builder_;
  const recipe::Use& use_;
  std::string path_;
  const std::string& title_;
  Sequence input_;
  size_t first_node_;
  std::vector<std::unique_ptr<Scope>> children_;
};

}  // namespace tenon::model
