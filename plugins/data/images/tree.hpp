// Finding the image files of a folder, and their classes.
#pragma once

#include <tuple>

#include "discretion.hpp"
#include "text/labels.hpp"

namespace tenon::data {

struct ImageFiles {
  std::string origin;
  std::vector<std::string> paths{};
  LabelSet classes{};
  std::vector<int32_t> labels{};  // positions in `classes`

  // Stands for a private image's path: its position in its class's folder, if the recipe lists
  // that, and else in `origin`.
  std::string position_of(size_t row) const;
  // Where it is not empty, a row's file is in memory, and its path only names it.
  std::vector<std::string_view> contents{};
  // For each folder of a listed class, its path, its first row and the row after its last.
  std::vector<std::tuple<std::string, size_t, size_t>> listed_folders{};
};

// Whether it is named as an image file, or is a folder with one at any depth.
bool holds_images(const std::string& path);

// The training split, then the test split if there is one. Each has a folder for each class.
std::vector<ImageFiles> find_labelled_images(const std::string& folder, Options options,
                                             Dataset dataset);

// The file itself, or all in the folder at any depth.
ImageFiles find_images(const std::string& path);

}  // namespace tenon::data
