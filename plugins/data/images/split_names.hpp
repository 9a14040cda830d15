// Telling the folders of a data set's splits from those of its classes.
#pragma once

#include <string>
#include <vector>

namespace tenon::data {

// Paths, each empty if there is none.
struct SplitFolders {
  std::string train;
  std::string test;
  // Others whose names say that they are for training.
  std::vector<std::string> rivals{};
};

// "train" and "val" are splits by themselves. Unless `is_exact`, so are names such as
// "training_set", "TestImages" and "train2017", and "seg_train" if "seg_test" lies beside it.
SplitFolders find_split_folders(const std::vector<std::string>& folders, bool is_exact);

}  // namespace tenon::data
