#include "tokenizer/added_tokens.hpp"

#include "tenon/base.hpp"
#include "tokenizer/unicode.hpp"

namespace tenon::data::tokenizer {

void AddedTokens::add(std::string_view spelling, const AddedToken& token) {
  constexpr size_t kMaxNodes = 1 << 20;
  require(!spelling.empty(), "the normalizer leaves nothing of a token");
  require(spelling.size() <= kMaxTokenBytes && nodes_.size() + spelling.size() <= kMaxNodes,
          "the limits are ", kMaxTokenBytes, " bytes for a token, and ", kMaxNodes, " for all");
  size_t node = 0;
  for (const unsigned char byte : spelling) {
    node = edges_.try_emplace(node * 256 + byte, nodes_.size()).first->second;
    if (node == nodes_.size()) nodes_.emplace_back();
  }
  if (!nodes_[node] || nodes_[node]->id == token.id) nodes_[node] = token;
  first_bytes_.set(static_cast<unsigned char>(spelling[0]));
  if (token.single_word && !word_character_) word_character_.emplace("[" + kWordCharacters + "]");
}

std::pair<const AddedToken*, size_t> AddedTokens::longest_at(std::string_view text) const {
  std::pair<const AddedToken*, size_t> longest{nullptr, 0};
  for (size_t node = 0, i = 0; i < text.size(); ++i) {
    const auto edge = edges_.find(node * 256 + static_cast<unsigned char>(text[i]));
    if (edge == edges_.end()) break;
    node = edge->second;
    if (nodes_[node]) longest = {&*nodes_[node], i + 1};
  }
  return longest;
}

bool AddedTokens::split(std::string_view text, Ids& ids, const Between& between) const {
  size_t done = 0;
  for (size_t next = 0; next < text.size() && !edges_.empty();) {
    const size_t start = next++;
    if (!first_bytes_[static_cast<unsigned char>(text[start])]) continue;
    const auto [token, bytes] = longest_at(text.substr(start));
    if (token == nullptr) continue;
    next = start + bytes;
    if (token->single_word && (word_character_->occurs_in(last_character(text.substr(0, start))) ||
                               word_character_->occurs_in(first_character(text.substr(next))))) {
      continue;
    }
    // A token may start within the white space that the one before has taken.
    const std::string_view before = text.substr(done, start - std::min(done, start));
    if (!between(token->lstrip ? without_trailing_space(before) : before)) return false;
    ids.push_back(token->id);
    done = token->rstrip
               ? text.size() - without_leading_space(text.substr(std::max(done, next))).size()
               : next;
  }
  return between(text.substr(done));
}

}  // namespace tenon::data::tokenizer
