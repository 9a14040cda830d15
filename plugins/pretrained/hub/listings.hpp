// The files that a model's own files name. A stranger wrote those, so every name is checked.
#pragma once

#include <set>
#include <string>

namespace tenon::pretrained {

// `origin` names the text in errors.
std::set<std::string> shards_in_index(const std::string& json, const std::string& origin);
// The config.json of each module that a sentence-transformers modules.json gives a folder.
std::set<std::string> configs_of_modules(const std::string& json, const std::string& origin);

}  // namespace tenon::pretrained
