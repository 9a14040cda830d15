// Models on the Hugging Face hub, by name. docs/hub.md describes the cache and the variables.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tenon::pretrained {

struct Snapshot {
  std::filesystem::path folder;
  std::string revision;  // the commit
};

// "owner/name", or a bare name such as "gpt2". "@REVISION" may follow.
bool is_hub_name(std::string_view model);

// Downloads the files that Tenon reads, unless they are in the cache. `revision` is a branch, a tag
// or a full commit. Empty means the one in the name, or else "main". Any number of processes may
// call it at once.
Snapshot locate(const std::string& model, const std::string& revision);

}  // namespace tenon::pretrained
