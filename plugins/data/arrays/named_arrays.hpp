// The arrays of a file or a folder, and which of them are inputs, targets and extras.
#pragma once

#include "arrays/bundle.hpp"

namespace tenon::data {

// A file of arrays, or how many of a folder's .npy files are named as inputs.
size_t count_arrays(const std::string& path);

// Whether it is a name such as "x" or "train_images", or for targets "y" or "labels".
bool names_inputs(const std::string& name);
bool names_targets(const std::string& name);

class NamedArrays {
 public:
  struct Split {
    const NpyFile* inputs;
    const NpyFile* targets = nullptr;  // null unless they are wanted
    std::vector<const NpyFile*> extras{};
  };

  NamedArrays(const std::string& path, bool with_targets, const std::vector<std::string>& extras,
              Discretion discretion);

  // The training split, then the test split if there is one.
  const std::vector<Split>& splits() const { return splits_; }
  // The name of test inputs that lack the targets that were wanted; else empty.
  const std::string& unlabelled_test() const { return unlabelled_test_; }

 private:
  const NpyFile& open(const Bundle::value_type& source);

  std::vector<std::unique_ptr<NpyFile>> arrays_;
  std::vector<Split> splits_;
  std::string unlabelled_test_;
};

}  // namespace tenon::data
