#include "tokenizer/parts.hpp"

#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data::tokenizer {
namespace {

constexpr size_t kMaxSteps = 32;
constexpr uint64_t kMaxIds = 1 << 24;

}  // namespace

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
