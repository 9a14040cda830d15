#include "arrays/named_arrays.hpp"

#include <filesystem>

#include "arrays/vecs.hpp"
#include "files.hpp"
#include "sources.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

namespace fs = std::filesystem;

// numpy.savez calls arrays without a name arr_0, arr_1 and so on.
constexpr std::array kInputNames = {"x",          "images", "inputs", "features",
                                    "embeddings", "data",   "arr0"};
constexpr std::array kTargetNames = {"y", "labels", "label", "targets", "target", "arr1"};

std::string extension_of(const std::string& path) {
  return fold_name(fs::path(path).extension().string());
}

std::string without_punctuation(const std::string& name) {
  std::string plain = fold_name(name);
  std::erase_if(plain, [](char c) { return c == '_' || c == '-' || c == '.' || c == ' '; });
  return plain;
}

// Whether it is, say, "x_train" or "Train-Images".
bool is_named(const std::string& name, const auto& kinds, const std::string& split) {
  const std::string plain = without_punctuation(name);
  return std::ranges::any_of(kinds, [&](const std::string& kind) {
    return plain == kind + split || plain == split + kind;
  });
}

// Those of `kinds` that no extra column has taken.
std::vector<std::string> names_left(const auto& kinds, const std::vector<std::string>& extras) {
  std::vector<std::string> names(kinds.begin(), kinds.end());
  for (const std::string& extra : extras) std::erase(names, without_punctuation(extra));
  return names;
}

// Every word for a split: the training split's, none, and then the test split's.
std::vector<std::string> split_words() {
  std::vector<std::string> words(kTrainNames.begin(), kTrainNames.end());
  words.emplace_back();
  words.insert(words.end(), kTestNames.begin(), kTestNames.end());
  return words;
}

bool is_named_for_a_split(const std::string& name, const auto& kinds) {
  return std::ranges::any_of(
      split_words(), [&](const std::string& split) { return is_named(name, kinds, split); });
}

Bundle::value_type array_in(const std::string& path, Discretion discretion) {
  return {fs::path(path).stem(), [=] {
            const auto file = std::make_shared<const MappedFile>(path);
            return std::make_unique<NpyFile>(path, file->bytes(), file, discretion, file);
          }};
}

Bundle arrays_in(const std::string& folder, Discretion discretion) {
  Bundle bundle;
  for (const ListedFile& file : list_files(folder)) {
    if (file.lower_name.ends_with(".npy")) bundle.insert(array_in(file.path, discretion));
  }
  return bundle;
}

}  // namespace

bool names_inputs(const std::string& name) { return is_named_for_a_split(name, kInputNames); }
bool names_targets(const std::string& name) { return is_named_for_a_split(name, kTargetNames); }

size_t count_arrays(const std::string& path) {
  if (!is_folder(path)) return extension_of(path) == ".npy" || is_array_file(path) ? 1 : 0;
  return std::ranges::count_if(list_files(path), [](const ListedFile& file) {
    return file.lower_name.ends_with(".npy") && names_inputs(fs::path(file.path).stem());
  });
}

NamedArrays::NamedArrays(const std::string& path, bool with_targets,
                         const std::vector<std::string>& extras, Discretion discretion) {
  using Source = Bundle::value_type;
  require(!is_named_as_vecs(path), path, ": only 'cluster' and 'neighbors' read this format");
  const bool is_bundle = !is_folder(path) && (extension_of(path) == ".safetensors" ||
                                              MappedFile(path).bytes().starts_with("PK"));
  const bool is_array = !is_folder(path) && !is_bundle;
  const Bundle sources =
      is_bundle
          ? open_bundle(path, discretion)
          : arrays_in(is_array ? fs::absolute(path).parent_path().string() : path, discretion);
  const auto find = [&](const auto& kinds, const std::string& split) {
    const Source* found = nullptr;
    for (const Source& source : sources) {
      if (!is_named(source.first, kinds, split)) continue;
      require(found == nullptr, path, ": ", excerpt(source.first), " and ",
              excerpt(found != nullptr ? found->first : ""),
              " are names for the same thing; keep one");
      found = &source;
    }
    return found;
  };
  const Source given = array_in(path, discretion);
  if (!with_targets && extras.empty() && (is_array || sources.size() == 1)) {
    splits_.push_back({&open(is_array ? given : *sources.begin())});
    return;
  }

  const std::vector<std::string> input_names = names_left(kInputNames, extras);
  const std::vector<std::string> target_names = names_left(kTargetNames, extras);
  bool has_train = false;
  for (const std::string& split : split_words()) {
    const bool is_test = std::ranges::count(kTestNames, split) > 0;
    if (is_array && !is_named(given.first, input_names, split)) continue;
    const Source* inputs = is_array ? &given : find(input_names, split);
    if (inputs == nullptr || (has_train && !is_test)) continue;
    const Source* targets = with_targets ? find(target_names, split) : nullptr;
    if (with_targets && targets == nullptr && has_train) {
      unlabelled_test_ = text(path, " (", inputs->first, ")");
      continue;
    }
    require(targets != nullptr || !with_targets, path, ": ", excerpt(inputs->first),
            " has no targets beside it, with a name such as 'y", split.empty() ? "" : "_", split,
            "'");
    splits_.push_back({&open(*inputs), targets != nullptr ? &open(*targets) : nullptr});
    for (const std::string& name : extras) {
      const Source* extra = find(std::array{without_punctuation(name)}, split);
      require(extra != nullptr, path, ": ", excerpt(inputs->first), " has no array ",
              excerpt(text(name, split.empty() ? "" : "_", split)),
              " beside it, which 'extra_columns' needs");
      splits_.back().extras.push_back(&open(*extra));
    }
    has_train = true;
    if (is_test) break;
  }
  if (!splits_.empty()) return;
  fail(TENON_ERROR_INPUT, path, ": name the arrays x and y, or x_train, y_train, x_test and y_test",
       extras.empty() ? "" : ", and those of 'extra_columns' likewise", "; the names here are ",
       list_names(sources));
}

const NpyFile& NamedArrays::open(const Bundle::value_type& source) {
  return *arrays_.emplace_back(source.second());
}

}  // namespace tenon::data
