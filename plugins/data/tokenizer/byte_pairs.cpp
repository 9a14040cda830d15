// Byte-level BPE starts with a token for each byte of a word. It then joins the two neighbours that
// come first in its list of merges, for as long as any are listed.
#include <queue>

#include "tenon/base.hpp"
#include "text/text_file.hpp"
#include "tokenizer/model.hpp"
#include "tokenizer/unicode.hpp"

namespace tenon::data::tokenizer {
namespace {

// The file spells a visible byte of Latin-1 as itself, and the 68 others as U+0100 onward.
constexpr auto kByteOfCharacter = [] {
  std::array<int16_t, 256 + 68> bytes{};
  bytes.fill(-1);
  size_t next = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    bytes[is_visible ? byte : next++] = byte;
  }
  return bytes;
}();

// Empty if the token has a character that spells no byte.
std::string bytes_of(std::string_view spelling) {
  std::string bytes;
  bool is_spelt = true;
  each_character(spelling, [&](int32_t code) {
    is_spelt = is_spelt && code < std::ssize(kByteOfCharacter) && kByteOfCharacter[code] >= 0;
    if (is_spelt) bytes += static_cast<char>(kByteOfCharacter[code]);
  });
  return is_spelt ? bytes : "";
}

// A merge is written ["a", "b"], or in older files "a b".
std::pair<std::string, std::string> halves_of(const Json& merge) {
  if (merge.is_array() && merge.size() == 2) return {string_of(merge[0]), string_of(merge[1])};
  const std::string& both = string_of(merge);
  if (std::ranges::count(both, ' ') != 1) {
    fail(TENON_ERROR_INPUT, "the merge ", excerpt(both), " is not two tokens");
  }
  return {both.substr(0, both.find(' ')), both.substr(both.find(' ') + 1)};
}

void refuse_other_settings(const Json& part) {
  const auto allow_only = [&](const char* key, const Json& harmless) {
    if (is_set(part, key) && part.at(key) != harmless) refuse(text("'", key, "'"));
  };
  allow_only("dropout", 0);
  allow_only("byte_fallback", false);
  allow_only("continuing_subword_prefix", "");
  allow_only("end_of_word_suffix", "");
}

class BytePairs {
 public:
  BytePairs(const Json& part, const Vocabulary& vocabulary) {
    refuse_other_settings(part);
    if (is_set(part, "unk_token")) {
      unknown_ = vocabulary.at(string_of(part.at("unk_token")), "the 'unk_token'");
    }
    fuse_unknown_ = is_set(part, "fuse_unk") && part.at("fuse_unk").get<bool>();
    read_merges(list_of(part.at("merges")), vocabulary);
    for (const auto& [spelling, id] : vocabulary) {
      const std::string bytes = bytes_of(spelling);
      if (bytes.size() == 1) byte_ids_[static_cast<unsigned char>(bytes[0])] = id;
    }
    const bool ignore_merges =
        is_set(part, "ignore_merges") && part.at("ignore_merges").get<bool>();
    for (const auto& [spelling, id] : vocabulary) {
      std::string bytes = bytes_of(spelling);
      Ids merged;
      if (!ignore_merges) merge(bytes, merged);
      if (ignore_merges || merged == Ids{id}) whole_words_.add(std::move(bytes), id);
    }
  }

  void operator()(std::string_view word, Ids& ids) const {
    const std::optional<int32_t> id = whole_words_.find(word);
    id ? ids.push_back(*id) : merge(word, ids);
  }

 private:
  struct Merge {
    int32_t rank;
    int32_t id;
  };

  // A token of the word, in a list linked by index.
  struct Symbol {
    int32_t id;  // kGone once it is merged into the one before
    int64_t previous;
    int64_t next;
  };
  static constexpr int32_t kGone = -1;

  static int64_t pair_key(int32_t left, int32_t right) { return (int64_t{left} << 32) | right; }

  void read_merges(const Json::array_t& merges, const Vocabulary& vocabulary) {
    merges_.reserve(merges.size());
    int32_t rank = 0;
    for (const Json& merge : merges) {
      if (merge.is_string() && string_of(merge).starts_with("#version")) continue;
      const auto [left, right] = halves_of(merge);
      const auto id = [&](const std::string& token) {
        return vocabulary.at(token, "a merge's token");
      };
      merges_[pair_key(id(left), id(right))] = {rank++, id(left + right)};
    }
  }

  // A byte without a token is unknown, or is left out if there is no token for that either.
  std::vector<Symbol> first_symbols(std::string_view word) const {
    std::vector<Symbol> symbols;
    symbols.reserve(word.size());
    bool was_known = true;
    for (const unsigned char byte : word) {
      std::optional<int32_t> id = byte_ids_[byte];
      const bool is_known = id.has_value();
      if (!is_known && (was_known || !fuse_unknown_)) id = unknown_;
      was_known = is_known;
      if (id) symbols.push_back({*id, std::ssize(symbols) - 1, std::ssize(symbols) + 1});
    }
    return symbols;
  }

  void merge(std::string_view word, Ids& ids) const {
    std::vector<Symbol> symbols = first_symbols(word);
    const int64_t end = std::ssize(symbols);
    const auto merge_at = [&](int64_t left) -> const Merge* {
      if (left < 0 || symbols[left].id == kGone || symbols[left].next == end) return nullptr;
      const auto found = merges_.find(pair_key(symbols[left].id, symbols[symbols[left].next].id));
      return found != merges_.end() ? &found->second : nullptr;
    };
    // A merge's rank, its left symbol, and its result.
    using Candidate = std::tuple<int32_t, int64_t, int32_t>;
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto propose = [&](int64_t left) {
      if (const Merge* found = merge_at(left)) candidates.emplace(found->rank, left, found->id);
    };
    for (int64_t left = 0; left < end; ++left) propose(left);
    while (!candidates.empty()) {
      const auto [rank, left, id] = candidates.top();
      candidates.pop();
      // An earlier merge may have taken one of its symbols.
      if (const Merge* found = merge_at(left); found == nullptr || found->id != id) continue;
      Symbol& right = symbols[symbols[left].next];
      symbols[left].id = id;
      symbols[left].next = right.next;
      right.id = kGone;
      if (right.next != end) symbols[right.next].previous = left;
      propose(symbols[left].previous);
      propose(left);
    }
    for (int64_t i = 0; i < end; i = symbols[i].next) ids.push_back(symbols[i].id);
  }

  std::array<std::optional<int32_t>, 256> byte_ids_;
  std::unordered_map<int64_t, Merge> merges_;
  // The words that become one token, as most do.
  Vocabulary whole_words_;
  std::optional<int32_t> unknown_;
  bool fuse_unknown_ = false;
};

}  // namespace

Model read_byte_pairs(const Json& part, const Vocabulary& vocabulary) {
  return BytePairs(part, vocabulary);
}

}  // namespace tenon::data::tokenizer
