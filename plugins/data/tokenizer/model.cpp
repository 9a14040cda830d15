#include "tokenizer/model.hpp"

#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data::tokenizer {

Vocabulary::Vocabulary(const Json& vocab) {
  require(vocab.is_object() && !vocab.empty(), "'vocab' must map tokens to their ids");
  ids_.reserve(vocab.size());
  for (const auto& [spelling, id] : vocab.get_ref<const Json::object_t&>()) {
    require(spelling.size() <= kMaxTokenBytes, "a token is over the limit of ", kMaxTokenBytes,
            " bytes");
    add(spelling, id_of(id));
  }
}

std::optional<int32_t> Vocabulary::find(std::string_view spelling) const {
  const auto found = ids_.find(spelling);
  return found != ids_.end() ? std::optional(found->second) : std::nullopt;
}

int32_t Vocabulary::at(std::string_view spelling, const char* what) const {
  if (const std::optional<int32_t> id = find(spelling)) return *id;
  fail(TENON_ERROR_INPUT, what, " ", excerpt(spelling), " is not in 'vocab'");
}

}  // namespace tenon::data::tokenizer
