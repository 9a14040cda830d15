#include "arrays/named_arrays.hpp"

#include <fmt/ranges.h>

#include <filesystem>

#include "files.hpp"
#include "modules.hpp"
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

void unzip(const std::string& path, std::string_view file, Discretion discretion,
           const std::function<ZipMember*(const std::string&)>& place) {
  const auto read = decoders().unzip;
  try {
    read(file, place);
  } catch (const std::runtime_error& error) {
    fail(TENON_ERROR_INPUT, path, ": cannot read it as a .npz file: ",
         discretion.either(error.what(), "it is damaged, or no zip archive"));
  }
}

}  // namespace

size_t count_arrays(const std::string& path) {
  if (!is_folder(path)) return extension_of(path) == ".npy" || extension_of(path) == ".npz" ? 1 : 0;
  return std::ranges::count_if(list_files(path), [](const ListedFile& file) {
    return file.lower_name.ends_with(".npy") &&
           std::ranges::any_of(split_words(), [&](const std::string& split) {
             return is_named(fs::path(file.path).stem(), kInputNames, split);
           });
  });
}

NamedArrays::NamedArrays(const std::string& path, bool with_targets,
                         const std::vector<std::string>& extras, Discretion discretion)
    : path_(path), discretion_(discretion) {
  std::vector<Source> sources;
  if (!is_folder(path)) archive_ = std::make_shared<const MappedFile>(path);
  const bool is_array = archive_ && !archive_->bytes().starts_with("PK");
  if (archive_ && !is_array) {
    unzip(path, archive_->bytes(), discretion_, [&](const std::string& name) {
      if (name.ends_with(".npy")) sources.push_back({name.substr(0, name.size() - 4), name});
      return nullptr;
    });
  } else {
    archive_.reset();
    for (const auto& file :
         list_files(is_array ? fs::absolute(path).parent_path().string() : path)) {
      if (file.lower_name.ends_with(".npy"))
        sources.push_back({fs::path(file.path).stem(), file.path});
    }
  }
  const auto find = [&](const auto& kinds, const std::string& split) {
    const Source* found = nullptr;
    for (const Source& source : sources) {
      if (!is_named(source.name, kinds, split)) continue;
      require(found == nullptr, path, ": ", excerpt(source.name), " and ",
              excerpt(found != nullptr ? found->name : ""),
              " are names for the same thing; keep one");
      found = &source;
    }
    return found;
  };
  const Source given{fs::path(path).stem(), path};
  if (!with_targets && extras.empty() && (is_array || sources.size() == 1)) {
    splits_.push_back({&open(is_array ? given : sources[0])});
    return;
  }

  const std::vector<std::string> input_names = names_left(kInputNames, extras);
  const std::vector<std::string> target_names = names_left(kTargetNames, extras);
  bool has_train = false;
  for (const std::string& split : split_words()) {
    const bool is_test = std::ranges::count(kTestNames, split) > 0;
    if (is_array && !is_named(given.name, input_names, split)) continue;
    const Source* inputs = is_array ? &given : find(input_names, split);
    if (inputs == nullptr || (has_train && !is_test)) continue;
    const Source* targets = with_targets ? find(target_names, split) : nullptr;
    require(targets != nullptr || !with_targets, path, ": ", excerpt(inputs->name),
            " has no targets beside it, with a name such as 'y", split.empty() ? "" : "_", split,
            "'");
    splits_.push_back({&open(*inputs), targets != nullptr ? &open(*targets) : nullptr});
    for (const std::string& name : extras) {
      const Source* extra = find(std::array{without_punctuation(name)}, split);
      require(extra != nullptr, path, ": ", excerpt(inputs->name), " has no array ",
              excerpt(text(name, split.empty() ? "" : "_", split)),
              " beside it, which 'extra_columns' needs");
      splits_.back().extras.push_back(&open(*extra));
    }
    has_train = true;
    if (is_test) break;
  }
  if (!splits_.empty()) return;
  std::vector<std::string> names(sources.size());
  std::ranges::transform(sources, names.begin(), &Source::name);
  fail(TENON_ERROR_INPUT, path, ": name the arrays x and y, or x_train, y_train, x_test and y_test",
       extras.empty() ? "" : ", and those of 'extra_columns' likewise", "; the names here are ",
       excerpt(fmt::format("{}", fmt::join(names, ", "))));
}

const NpyFile& NamedArrays::open(const Source& source) {
  if (!archive_) {
    const auto file = std::make_shared<const MappedFile>(source.origin);
    return arrays_.emplace_back(source.origin, file->bytes(), file, discretion_, file);
  }
  const auto member = std::make_shared<ZipMember>();
  unzip(path_, archive_->bytes(), discretion_,
        [&](const std::string& name) { return name == source.origin ? member.get() : nullptr; });
  std::shared_ptr<const void> owner = archive_;
  if (member->unpacked) owner = member;
  return arrays_.emplace_back(text(path_, " (", source.name, ")"), member->bytes, owner,
                              discretion_, member->unpacked ? nullptr : archive_);
}

}  // namespace tenon::data
