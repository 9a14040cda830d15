#include "model/weights.hpp"

#include "model/finite.hpp"
#include "model/matching.hpp"

namespace tenon::model {
namespace {

// Calls visit(place in the file, place in the variable) for each element.
template <class Visit>
void for_each_element(const Variable& variable, Visit visit) {
  const Shape shape = variable.in_file_order(variable.shape);
  const Shape strides = variable.in_file_order(row_major_strides(variable.shape));
  const int64_t count = element_count(shape);
  Shape index(shape.size());
  int64_t place = 0;
  for (int64_t in_file = 0; in_file < count; ++in_file) {
    visit(in_file, place);
    for (size_t axis = shape.size(); axis-- > 0;) {
      place += strides[axis];
      if (++index[axis] < shape[axis]) break;
      place -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

template <class StoredValues>
std::string encode(const Variables& variables, const StoredValues& stored_values) {
  std::vector<files::Tensor> tensors;
  for (const auto& [name, variable] : variables) {
    if (!variable.is_saved()) continue;
    tensors.push_back({name, variable.in_file_order(variable.shape), stored_values(variable)});
  }
  std::ranges::sort(
      tensors, {}, [&](const files::Tensor& tensor) { return variables.at(tensor.name).position; });
  return files::encode_safetensors(tensors);
}

}  // namespace

Weights read_weights(const files::SafetensorsFile& file, Variables& variables,
                     const recipe::Patterns& skipped) {
  const auto stored_names = match_tensors(file, variables, skipped);
  Weights weights;
  for (auto& [name, variable] : variables) {
    variable.skipped = variable.is_saved() && !stored_names.contains(name);
    if (!variable.is_given()) continue;
    const std::vector<float> stored = file.read(stored_names.at(name));
    require(all_finite(stored), file.path(), ": the tensor '", name, "' holds NaN or infinity");
    std::vector<float>& values = weights[variable.state()];
    values.resize(stored.size());
    for_each_element(variable, [&](int64_t from, int64_t to) { values[to] = stored[from]; });
  }
  return weights;
}

std::vector<float> in_file_order(const Variable& variable, const std::vector<float>& values) {
  std::vector<float> stored(values.size());
  for_each_element(variable, [&](int64_t to, int64_t from) { stored[to] = values[from]; });
  return stored;
}

void download_weights(const Session& session, const Variables& variables, Weights& weights) {
  for (const auto& [name, variable] : variables) {
    if (!variable.is_saved()) continue;
    const std::string state = variable.state();
    std::vector<float>& values = weights[state];
    values.resize(element_count(variable.shape));
    check(tenon_session_read(session.get(), state.c_str(), values.data(),
                             values.size() * sizeof(float)));
  }
}

std::string encode_weights(const Weights& weights, const Variables& variables) {
  return encode(variables, [&](const Variable& variable) {
    return in_file_order(variable, weights.at(variable.state()));
  });
}

std::string encode_weights(const Session& session, const Variables& variables) {
  return encode(variables, [&](const Variable& variable) {
    return in_file_order(variable,
                         session.read<float>(variable.state(), element_count(variable.shape)));
  });
}

}  // namespace tenon::model
