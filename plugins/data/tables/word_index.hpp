// Numbers the different words of a column, in the order in which they come.
#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <string>
#include <vector>

namespace tenon::data {

// A hash table with linear probing. Most words are short, and are then compared as two integers.
class WordIndex {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  uint32_t find(std::string_view word) const {
    const Key key = key_of(word);
    for (size_t at = home(key);; at = (at + 1) & (entries_.size() - 1)) {
      const Entry& entry = entries_[at];
      if (entry.number == kAbsent) return kAbsent;
      if (entry.key == key && (word.size() <= kShort || spellings_[entry.number] == word)) {
        return entry.number;
      }
    }
  }

  // For an absent word. Gives a copy that lasts as long as the index.
  std::string_view add(std::string_view word) {
    if (2 * spellings_.size() >= entries_.size()) {
      std::vector<Entry> old(2 * entries_.size());
      old.swap(entries_);
      for (const Entry& entry : old) {
        if (entry.number != kAbsent) place(entry);
      }
    }
    place({key_of(word), static_cast<uint32_t>(spellings_.size())});
    return spellings_.emplace_back(word);
  }

 private:
  static constexpr size_t kShort = 16;

  // A short word's first and last bytes, which may overlap. Else its hash.
  struct Key {
    uint64_t first = 0;
    uint64_t last = 0;
    size_t size = 0;
    bool operator==(const Key&) const = default;
  };
  struct Entry {
    Key key;
    uint32_t number = kAbsent;
  };

  template <class Bytes>
  static Key ends_of(std::string_view word) {
    Bytes first = 0;
    Bytes last = 0;
    std::memcpy(&first, &word.front(), sizeof(Bytes));
    std::memcpy(&last, word.data() + word.size() - sizeof(Bytes), sizeof(Bytes));
    return {first, last, word.size()};
  }

  static Key key_of(std::string_view word) {
    if (word.size() > kShort) return {std::hash<std::string_view>()(word), 0, word.size()};
    if (word.size() >= 8) return ends_of<uint64_t>(word);
    if (word.size() >= 4) return ends_of<uint32_t>(word);
    if (word.size() >= 2) return ends_of<uint16_t>(word);
    return word.empty() ? Key() : ends_of<uint8_t>(word);
  }

  size_t home(const Key& key) const {
    uint64_t mixed = (key.first + key.size) * 0x9E3779B97F4A7C15;
    mixed = (mixed ^ (mixed >> 29)) + key.last;
    return ((mixed ^ (mixed >> 32)) * 0xC2B2AE3D27D4EB4F >> 32) & (entries_.size() - 1);
  }

  void place(const Entry& entry) {
    size_t at = home(entry.key);
    while (entries_[at].number != kAbsent) at = (at + 1) & (entries_.size() - 1);
    entries_[at] = entry;
  }

  std::vector<Entry> entries_ = std::vector<Entry>(8);
  std::deque<std::string> spellings_;
};

}  // namespace tenon::data
