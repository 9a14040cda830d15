// Where a command's arrays go.
#pragma once

#include <filesystem>

#include "arguments.hpp"

namespace tenon::app {

class OutputFolder {
 public:
  // Makes `given`; if that is empty, a new folder that is named after the input and the command.
  OutputFolder(const Arguments& arguments, const std::string& given, const std::string& command);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  // A folder that was made for nothing goes again.
  ~OutputFolder();

  // The path for a file, which may be taken only under --overwrite, and never by one of `inputs`.
  std::string claim(const std::string& name, const Words& inputs) const;
  bool has(const std::string& name) const { return std::filesystem::exists(folder_ / name); }
  bool replaces() const { return replaces_; }

 private:
  std::filesystem::path folder_;
  bool replaces_;
  bool made_ = false;
};

}  // namespace tenon::app
