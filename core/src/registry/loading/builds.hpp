// A backend may be installed in several builds, such as one for each version of a driver:
// libtenon_NAME.so, and any number of libtenon_NAME-LABEL.so.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace tenon {

// The files of each backend in a folder: the one without a label, then the labels from the last.
std::map<std::string, std::vector<std::string>> find_builds(const std::string& folder);

// The first that can describe a device. If none can, the last that loads, which will say why.
std::string choose_build(const std::string& name, const std::vector<std::string>& files);

}  // namespace tenon
