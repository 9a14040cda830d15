// Reading the parts of a tokenizer.json. Errors here name neither the file nor the part.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::data::tokenizer {

using Json = nlohmann::json;
using Ids = std::vector<int32_t>;

constexpr size_t kMaxTokenBytes = 4096;

// Whether the key is there, and not null.
bool is_set(const Json& part, const char* key);
const std::string& string_of(const Json& value);
const Json::array_t& list_of(const Json& value);
const std::string& type_of(const Json& part);
int32_t id_of(const Json& value);

// The part itself, or for a "Sequence" the parts that it lists under `key`. None for null.
std::vector<const Json*> steps_of(const Json& part, const char* key);

// `what` is a phrase such as "the type 'Unigram'".
[[noreturn]] void refuse(const std::string& what);
[[noreturn]] void refuse_type(const std::string& type);

}  // namespace tenon::data::tokenizer
