// The arrays of a .npz file or a folder, and which of them are inputs and targets.
#pragma once

#include <list>
#include <optional>

#include "decode/decode.hpp"
#include "tables/npy.hpp"

namespace tenon::data {

// A .npy or .npz file, or how many of a folder's .npy files are named as inputs.
size_t count_arrays(const std::string& path);

class NamedArrays {
 public:
  struct Pair {
    const NpyFile* inputs;
    const NpyFile* targets;  // null unless they are wanted
  };

  NamedArrays(const std::string& path, bool with_targets, Discretion discretion);

  // The training split, then the test split if there is one.
  const std::vector<Pair>& splits() const { return splits_; }

 private:
  struct Source {
    std::string name;    // without ".npy"
    std::string origin;  // a path, unless it is in a .npz file
  };

  const NpyFile& open(const Source& source);

  std::optional<MappedFile> archive_;
  std::list<MappedFile> files_;
  std::list<ZipMember> members_;
  std::list<NpyFile> arrays_;
  std::vector<Pair> splits_;
  std::string path_;
  Discretion discretion_;
};

}  // namespace tenon::data
