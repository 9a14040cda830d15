#include "images/split_names.hpp"

#include <filesystem>

#include "files.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr std::array kFillers = {"set",    "sets", "data", "dataset", "image",
                                 "images", "img",  "imgs", "split",   "files"};
// They come after kTestNames.
constexpr std::array kOtherTestNames = {"dev", "eval", "evaluation", "holdout"};

// A folder's name as a word for a split, and the letters around that, less any fillers.
struct SplitName {
  std::string path;
  std::string word;
  std::string rest;
};

// In lower case. "TrainSet_2" gives "train" and "set".
std::vector<std::string> words_in_name(const std::string& name) {
  std::vector<std::string> words(1);
  unsigned char before = 0;
  for (const unsigned char letter : name) {
    const bool is_letter = std::isalpha(letter) != 0 || letter >= 0x80;
    if (!is_letter || (std::isupper(letter) != 0 && std::islower(before) != 0))
      words.emplace_back();
    if (is_letter) words.back() += static_cast<char>(std::tolower(letter));
    before = letter;
  }
  return words;
}

std::vector<SplitName> named_for(const std::vector<std::string>& folders, const auto& split_words,
                                 bool is_exact) {
  const auto is_filler = [](const std::string& word) {
    return word.empty() || std::ranges::count(kFillers, word) > 0;
  };
  std::vector<SplitName> found;
  for (const std::string_view split : split_words) {
    for (const std::string& path : folders) {
      const std::string name = std::filesystem::path(path).filename();
      if ((fold_name(name) == split) != is_exact) continue;
      SplitName parts{path, "", ""};
      for (const std::string& word : words_in_name(name)) {
        if (word.starts_with(split) && is_filler(word.substr(split.size()))) {
          parts.word = split;
        } else if (!is_filler(word)) {
          parts.rest += word;
        }
      }
      if (!parts.word.empty()) found.push_back(parts);
    }
  }
  return found;
}

void append(std::vector<SplitName>& names, const std::vector<SplitName>& more) {
  names.insert(names.end(), more.begin(), more.end());
}

}  // namespace

SplitFolders find_split_folders(const std::vector<std::string>& folders, bool is_exact) {
  std::vector<SplitName> trains = named_for(folders, kTrainNames, true);
  std::vector<SplitName> tests = named_for(folders, kTestNames, true);
  if (!is_exact) {
    append(trains, named_for(folders, kTrainNames, false));
    append(tests, named_for(folders, kTestNames, false));
    append(tests, named_for(folders, kOtherTestNames, true));
    append(tests, named_for(folders, kOtherTestNames, false));
  }
  // So "bullet_train" and "test_tube" are classes.
  const auto has_partner = [](const SplitName& name, const std::vector<SplitName>& others) {
    return name.rest.empty() || std::ranges::count(others, name.rest, &SplitName::rest) > 0;
  };
  std::erase_if(trains, [&](const SplitName& name) { return !has_partner(name, tests); });
  std::erase_if(tests, [&](const SplitName& name) { return !has_partner(name, trains); });
  SplitFolders found{trains.empty() ? "" : trains[0].path, tests.empty() ? "" : tests[0].path};
  for (size_t i = 1; i < trains.size(); ++i) found.rivals.push_back(trains[i].path);
  return found;
}

}  // namespace tenon::data
