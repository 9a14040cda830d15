#include "images/tree.hpp"

#include <array>
#include <filesystem>

#include "files.hpp"
#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxDepth = 32;
constexpr std::array kSystemFolders = {"__macosx",     "__pycache__", "@eadir",
                                       "$recycle.bin", "lost+found",  "system volume information"};
constexpr std::array kExtensions = {".png", ".jpg", ".jpeg", ".jpe", ".jfif"};
constexpr std::array kOtherExtensions = {".bmp",  ".gif",  ".webp", ".tif", ".tiff",
                                         ".heic", ".avif", ".ppm",  ".pgm"};

bool is_among(const fs::path& part, const auto& names) {
  return std::ranges::count(names, fold_name(part.string())) > 0;
}

// What lies directly in a folder, sorted.
struct Listing {
  // Errors call the folder `shown`, if that is given.
  explicit Listing(const std::string& folder, const std::string& shown = "") {
    std::error_code error;
    const fs::directory_iterator entries(folder, error);
    require(!error, shown.empty() ? folder : shown, ": ", error.message());
    for (const fs::directory_entry& entry : entries) {
      const fs::path name = entry.path().filename();
      if (name.native().starts_with('.') || is_among(name, kSystemFolders)) continue;
      if (entry.is_directory(error)) {
        folders.push_back(entry.path());
      } else if (is_among(name.extension(), kExtensions)) {
        images.push_back(entry.path());
      } else if (is_among(name.extension(), kOtherExtensions)) {
        others.push_back(entry.path());
      }
    }
    for (auto* paths : {&folders, &images, &others}) std::ranges::sort(*paths);
  }

  // Empty if there is none.
  std::string folder_named(const auto& names) const {
    for (const char* name : names) {
      for (const std::string& folder : folders) {
        if (fold_name(fs::path(folder).filename().string()) == name) return folder;
      }
    }
    return "";
  }

  std::vector<std::string> folders;
  std::vector<std::string> images;
  std::vector<std::string> others;  // images in formats that are not read
};

void warn_of(const std::vector<std::string>& paths, const char* cause, Discretion discretion) {
  if (paths.empty()) return;
  discretion.warn(text("left out ", paths[0],
                       paths.size() > 1 ? text(" and ", paths.size() - 1, " more") : "", ": ",
                       cause));
}

// Stops, and gives true, as soon as `visit` does. Errors call every folder `shown`, if that is
// given.
bool walk(const std::string& folder, const std::function<bool(const Listing&)>& visit,
          const std::string& shown = "", int depth = 0) {
  require(depth <= kMaxDepth, shown.empty() ? folder : shown, ": the folders nest more than ",
          kMaxDepth, " deep; a link may lead back to its own folder");
  const Listing listing(folder, shown);
  return visit(listing) || std::ranges::any_of(listing.folders, [&](const std::string& inner) {
           return walk(inner, visit, shown, depth + 1);
         });
}

void collect(const std::string& folder, std::vector<std::string>& paths, Discretion discretion = {},
             const std::string& shown = "") {
  std::vector<std::string> others;
  walk(
      folder,
      [&](const Listing& listing) {
        paths.insert(paths.end(), listing.images.begin(), listing.images.end());
        others.insert(others.end(), listing.others.begin(), listing.others.end());
        return false;
      },
      shown);
  warn_of(others, "only PNG and JPEG images are read", discretion);
}

ImageFiles by_class(const std::string& folder, Options options, Discretion discretion) {
  ImageFiles files{folder};
  const Listing listing(folder);
  std::vector<std::string> empty;
  for (const std::string& inner : listing.folders) {
    const std::string name = fs::path(inner).filename();
    const bool is_listed = discretion.is_private() && is_listed_class(options, name);
    const size_t first = files.paths.size();
    collect(inner, files.paths, discretion,
            discretion.either("", text("a folder in ", is_listed ? inner : folder)));
    if (files.paths.size() == first) {
      empty.push_back(inner);
      continue;
    }
    if (is_listed) files.listed_folders.emplace_back(inner, first, files.paths.size());
    const auto place = [&] { return discretion.either(inner, files.position_of(first)); };
    files.labels.resize(files.paths.size(), files.classes.add(name, place));
  }
  warn_of(empty, "there is no PNG or JPEG image in it", discretion);
  warn_of(listing.images, "an image has no class unless it is in a folder named for one",
          discretion);
  return files;
}

// One private image could make a training split, and all that lies beside it would be left out.
void require_plain_split(const Listing& top, const std::string& train, Options options) {
  const auto is_class = [&](const std::string& folder) {
    const std::string name = fs::path(folder).filename();
    return options.has("classes") ? is_listed_class(options, name) : read_number(name).has_value();
  };
  const bool has_rival = std::ranges::any_of(top.folders, [&](const std::string& folder) {
    if (folder == train) return is_class(folder) && !Listing(folder).images.empty();
    return is_class(folder) || is_among(fs::path(folder).filename(), kTrainNames);
  });
  require(!has_rival, fs::path(train).parent_path().string(),
          ": it has a training split, but also a second one or a class's folder; keep only one of "
          "them, or give the split's folder as 'source' and the test set as 'test' under [data]");
}

}  // namespace

std::string ImageFiles::position_of(size_t row) const {
  const auto place = [](const std::string& folder, size_t position) {
    return text(folder, ": image ", position, " (in sorted order, counting from 0)");
  };
  for (const auto& [folder, first, end] : listed_folders) {
    if (row >= first && row < end) return place(folder, row - first);
  }
  return place(origin, row);
}

bool holds_images(const std::string& path) {
  if (!is_folder(path)) return is_among(fs::path(path).extension(), kExtensions);
  return walk(path, [](const Listing& listing) { return !listing.images.empty(); });
}

std::vector<ImageFiles> find_labelled_images(const std::string& folder, Options options,
                                             Discretion discretion) {
  require(is_folder(folder), folder, ": images get their classes from their folders; give the ",
          "folder that holds one for each class");
  const Listing top(folder);
  const std::string train = top.folder_named(kTrainNames);
  // "train" may also be a class, with "car" and "bus".
  const bool is_split = !train.empty() && !Listing(train).folders.empty();
  if (is_split && discretion.is_private()) require_plain_split(top, train, options);
  std::vector<ImageFiles> splits{by_class(is_split ? train : folder, options, discretion)};
  require(!splits[0].paths.empty(), splits[0].origin,
          ": there is no image in a folder named for its class, as in cats/1.png");
  const std::string test = top.folder_named(kTestNames);
  require(is_split || train.empty() || test.empty(), train,
          ": its images need a folder for each class, as in train/cats/1.png");
  if (!is_split || test.empty()) return splits;
  ImageFiles files = by_class(test, options, discretion);
  if (!files.paths.empty()) splits.push_back(std::move(files));
  return splits;
}

ImageFiles find_images(const std::string& path) {
  ImageFiles files{path};
  is_folder(path) ? collect(path, files.paths) : files.paths.push_back(path);
  require(!files.paths.empty(), path, ": there is no PNG or JPEG image in it");
  return files;
}

}  // namespace tenon::data
