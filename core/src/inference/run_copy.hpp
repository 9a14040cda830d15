// A run's files as they were when its model was opened, to be written elsewhere. They are mapped,
// so they outlast their folder and cost no memory.
#pragma once

#include <map>

#include "inference/saved_model.hpp"

namespace tenon::inference {

class RunCopy {
 public:
  explicit RunCopy(const SavedModel& saved);

  // As tenon_model_save.
  void write(const std::string& folder, bool overwrite) const;

 private:
  std::map<std::string, files::MappedFile> files_;  // by their new names
};

}  // namespace tenon::inference
