// Moving a model's parameters and buffers between a session and files in PyTorch's order.
#pragma once

#include "model/variables.hpp"
#include "model/weight_store.hpp"
#include "recipe/patterns.hpp"
#include "tenon/session.hpp"

namespace tenon::model {

// A store whose tensors are matched with a model's variables. Each is converted only when it is
// used, so the host never holds them all.
class GivenWeights {
 public:
  // The store must fit, as for match_tensors. Marks the variables that are `skipped`.
  GivenWeights(WeightStore store, Variables& variables, const recipe::Patterns& skipped = {});
  // For a store that has only a run's constants. A checkpoint gives the other variables.
  static GivenWeights of_constants(WeightStore store, const Variables& variables);

  // Marks the frozen variables that it gives as constants, and as narrow where that loses nothing
  // or where the job's products would round them anyway.
  void mark_constants(Variables& variables, tenon_precision precision) const;
  // As they are stored, under the variables' names.
  std::vector<files::Tensor> constants(const Variables& variables) const;

  // In the order of the variable's own axes.
  std::vector<float> read(const Variable& variable) const;
  void upload(const Session& session, const Variables& variables) const;

 private:
  explicit GivenWeights(WeightStore store) : store_(std::move(store)) {}

  WeightStore store_;
  std::map<std::string, std::string> stored_names_;  // by variable
};

// By state, and in the order of the variables' own axes.
using Weights = std::map<std::string, std::vector<float>>;

std::vector<float> in_file_order(const Variable& variable, const std::vector<float>& values);

// Those that a file holds, but for the constants. It reuses the memory that `weights` has.
void download_weights(const Session& session, const Variables& variables, Weights& weights);
// The bytes of a safetensors file of those.
std::string encode_weights(const Weights& weights, const Variables& variables);

// Writes the whole model: such bytes, and the constants.
void write_model(const std::string& path, std::string encoded, std::vector<files::Tensor> constants,
                 const Variables& variables, const files::Metadata& metadata);

}  // namespace tenon::model
