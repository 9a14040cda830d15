// The arrays of a .npz file or a folder, and which of them are inputs, targets and extras.
#pragma once

#include <list>

#include "tables/npy.hpp"

namespace tenon::data {

// A .npy or .npz file, or how many of a folder's .npy files are named as inputs.
size_t count_arrays(const std::string& path);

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

 private:
  struct Source {
    std::string name;    // without ".npy"
    std::string origin;  // a path, unless it is in a .npz file
  };

  const NpyFile& open(const Source& source);

  std::shared_ptr<const MappedFile> archive_;
  std::list<NpyFile> arrays_;
  std::vector<Split> splits_;
  std::string path_;
  Discretion discretion_;
};

}  // namespace tenon::data
