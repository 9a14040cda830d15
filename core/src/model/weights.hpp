// Moving a model's parameters and buffers between a session and files in PyTorch's order.
#pragma once

#include <set>

#include "model/variables.hpp"
#include "model/weight_store.hpp"
#include "recipe/patterns.hpp"
#include "recipe/pretrained.hpp"
#include "tenon/session.hpp"

namespace tenon::model {

// By state, and in the order of the variables' own axes.
using Weights = std::map<std::string, std::vector<float>>;

// A store whose tensors are matched with a model's variables. Each is converted only when it is
// used, so the host never holds them all.
class GivenWeights {
 public:
  // The store must fit, as for match_tensors. Marks the variables that are `skipped`.
  GivenWeights(WeightStore store, Variables& variables, const recipe::Patterns& skipped = {});
  // The same for a pretrained model, whose store may hold more.
  GivenWeights(WeightStore store, Variables& variables, const recipe::Pretrained& model);
  // For a store that has only a run's constants. A checkpoint gives the other variables.
  static GivenWeights of_constants(WeightStore store, const Variables& variables);

  // Marks the frozen variables that it gives as constants, and as narrow where that loses nothing
  // or where the job's products would round them anyway.
  void mark_constants(Variables& variables, tenon_precision precision) const;
  // As they are stored, under the variables' names.
  std::vector<files::Tensor> constants(const Variables& variables) const;

  Weights read_all(const Variables& variables) const;
  void upload(const Session& session, const Variables& variables) const;

 private:
  explicit GivenWeights(WeightStore store) : store_(std::move(store)) {}

  // In the order of the variable's own axes.
  std::vector<float> read(const Variable& variable) const;
  void mark_skipped(Variables& variables) const;

  WeightStore store_;
  std::map<std::string, std::string> stored_names_;  // by variable
  std::set<std::string> transposed_;  // the variables that the store has the other way round
};

// A run keeps no copy of its pretrained model's files and frozen weights, but this hash of them.
// The key is that of the run's weights files.
std::string base_hash(const recipe::Pretrained& model, std::vector<files::Tensor> constants);
constexpr const char* kBaseHashKey = "base_hash";

std::vector<float> transposed(const std::vector<float>& values, int64_t rows);
std::vector<float> in_file_order(const Variable& variable, const std::vector<float>& values);

// Those that a file holds, but for the constants. It reuses the memory that `weights` has.
void download_weights(const Session& session, const Variables& variables, Weights& weights);
// The bytes of a safetensors file of those.
std::string encode_weights(const Weights& weights, const Variables& variables);

// Writes the whole model: such bytes, and the constants.
void write_model(const std::string& path, std::string encoded, std::vector<files::Tensor> constants,
                 const Variables& variables, const files::Metadata& metadata);

}  // namespace tenon::model
