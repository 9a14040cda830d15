// What the environment says of the hub, read as huggingface_hub reads it.
#pragma once

#include <filesystem>
#include <string>

namespace tenon::pretrained {

std::filesystem::path hub_cache_root();
// Without a slash at its end.
std::string hub_endpoint();
// Empty if there is none.
std::string hub_token();
// The variable that forbids downloads, or null.
const char* offline_variable();

}  // namespace tenon::pretrained
