#include "tokenizer/parts.hpp"

#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data::tokenizer {
namespace {

constexpr int kMaxDepth = 32;
constexpr size_t kMaxSteps = 32;
constexpr uint64_t kMaxIds = 1 << 24;

// The parser has no such limit, and takes memory for each level.
void require_shallow(std::string_view content) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < content.size(); ++i) {
    const char c = content[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == ']' || c == '}') --depth;
    if (c == '[' || c == '{') {
      require(++depth <= kMaxDepth, "byte ", i, " is nested over the limit of ", kMaxDepth,
              " levels");
    }
  }
}

}  // namespace

Json parse_json(std::string_view content) {
  require_shallow(content);
  try {
    return Json::parse(content);
  } catch (const Json::parse_error& error) {
    fail(TENON_ERROR_INPUT, "this is not valid JSON, at byte ", error.byte);
  } catch (const Json::out_of_range&) {
    fail(TENON_ERROR_INPUT, "a number is too large");
  }
}

bool is_set(const Json& part, const char* key) {
  return part.contains(key) && !part.at(key).is_null();
}

const std::string& string_of(const Json& value) {
  require(value.is_string(), "a string is expected in place of this ", value.type_name());
  return value.get_ref<const std::string&>();
}

const Json::array_t& list_of(const Json& value) {
  require(value.is_array(), "an array is expected in place of this ", value.type_name());
  return value.get_ref<const Json::array_t&>();
}

const std::string& type_of(const Json& part) { return string_of(part.at("type")); }

int32_t id_of(const Json& value) {
  require(value.is_number_unsigned() && value.get<uint64_t>() < kMaxIds,
          "an id must be a whole number from 0 to ", kMaxIds - 1);
  return value.get<int32_t>();
}

std::vector<const Json*> steps_of(const Json& part, const char* key) {
  if (part.is_null()) return {};
  if (type_of(part) != "Sequence") return {&part};
  std::vector<const Json*> steps;
  for (const Json& inner : list_of(part.at(key))) {
    std::ranges::copy(steps_of(inner, key), std::back_inserter(steps));
    require(steps.size() <= kMaxSteps, "the sequence is over the limit of ", kMaxSteps, " steps");
  }
  return steps;
}

void refuse(const std::string& what) { fail(TENON_ERROR_INPUT, what, " is not supported"); }

void refuse_type(const std::string& type) { refuse("the type " + excerpt(type)); }

}  // namespace tenon::data::tokenizer
