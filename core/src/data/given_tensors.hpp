// A program's tensors as a data set, or as new rows. Inputs on the device stay there.
#pragma once

#include "data/dataset.hpp"
#include "runtime/tensors/sweep.hpp"
#include "tenon/train.h"

namespace tenon {

inline bool gives_rows(const tenon_trainer_options& options) {
  return options.inputs != nullptr || options.texts != nullptr;
}

// The splits as a source would give them.
Data read_tensors(const tenon_trainer_options& options, const recipe::Job& job,
                  const tensors::Site& site);

// Copies the tensor to the host. `like` is the column that a model was trained on, if any.
void add_extra_column(Split& split, const std::string& name, tensors::Borrowed tensor,
                      const Column* like = nullptr);
void add_extra_columns(Data& data, const tenon_trainer_options& options, const tensors::Site& site);

// As inputs for a model that was trained on `trained`.
Column read_new_inputs(const tensors::Borrowed& tensor, const Data& trained);
// Likewise, but no value is read or checked. Even a tensor on the host is the column's `on_device`.
Column view_new_inputs(tensors::Borrowed tensor, const Data& trained);
// Not zero where a chunk of a tensor holds what that column may not.
Value input_faults(Value chunk, const Column& column);

// The rest is for a column that is `on_device`. This gives its rows in the column's own layout.
tensors::Sweep converter_of(const Column& column);
// Its rows in the tensor.
std::vector<int32_t> tensor_rows(const Column& column);

// For each channel of the split's inputs, the sums of the offsets from `origin`, which is the first
// row's first value there, and of their squares.
struct Moments {
  std::vector<double> origin;
  std::vector<double> sums;
  std::vector<double> squares;
};
Moments moments_on_device(const Split& split);

// Stands for the values in the data's hash. It is blind to changes below 2^-24.
std::string digest_on_device(const tensors::Borrowed& tensor);

}  // namespace tenon
