#include "images/tree.hpp"

#include <array>
#include <filesystem>

#include "files.hpp"
#include "images/split_names.hpp"
#include "reading.hpp"
#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxDepth = 32;
constexpr std::array kSystemFolders = {"__macosx",     "__pycache__", "@eadir",
                                       "$recycle.bin", "lost+found",  "system volume information"};
constexpr std::array kFirstExtensions = {".png", ".jpg", ".jpeg", ".jpe", ".jfif"};
// Tenon 1.0 left these out.
constexpr std::array kLaterExtensions = {".bmp", ".webp", ".tif", ".tiff"};
constexpr std::array kOtherExtensions = {".gif", ".heic", ".avif", ".ppm", ".pgm"};
// What a test split calls its only folder, if its images have no labels.
constexpr std::array kNoClassNames = {"unknown", "unlabeled", "unlabelled", "images", "test"};

bool is_among(const fs::path& part, const auto& names) {
  return std::ranges::count(names, fold_name(part.string())) > 0;
}

bool is_image(const fs::path& path) {
  return is_among(path.extension(), kFirstExtensions) ||
         is_among(path.extension(), kLaterExtensions);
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
      } else if (is_image(name)) {
        images.push_back(entry.path());
      } else if (is_among(name.extension(), kOtherExtensions)) {
        others.push_back(entry.path());
      }
    }
    for (auto* paths : {&folders, &images, &others}) std::ranges::sort(*paths);
  }

  std::vector<std::string> folder_names() const {
    std::vector<std::string> names;
    names.reserve(folders.size());
    for (const std::string& folder : folders) names.push_back(fs::path(folder).filename());
    return names;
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
             const std::string& shown = "", bool as_first_read = false) {
  std::vector<std::string> others;
  walk(
      folder,
      [&](const Listing& listing) {
        for (const std::string& image : listing.images) {
          const bool is_read =
              !as_first_read || is_among(fs::path(image).extension(), kFirstExtensions);
          (is_read ? paths : others).push_back(image);
        }
        others.insert(others.end(), listing.others.begin(), listing.others.end());
        return false;
      },
      shown);
  warn_of(others,
          as_first_read ? "with reading = 1, only PNG and JPEG images are read"
                        : "only PNG, JPEG, BMP, WebP and TIFF images are read",
          discretion);
}

ImageFiles by_class(const std::string& folder, Options options, Dataset dataset) {
  const Discretion discretion(dataset);
  const bool as_first_read = has_first_reading(options) && dataset.request().input == nullptr;
  ImageFiles files{folder};
  const Listing listing(folder);
  std::vector<std::string> empty;
  for (const std::string& inner : listing.folders) {
    const std::string name = fs::path(inner).filename();
    const bool is_listed = discretion.is_private() && is_listed_class(options, name);
    const size_t first = files.paths.size();
    collect(inner, files.paths, discretion,
            discretion.either("", text("a folder in ", is_listed ? inner : folder)), as_first_read);
    if (files.paths.size() == first) {
      empty.push_back(inner);
      continue;
    }
    if (is_listed) files.listed_folders.emplace_back(inner, first, files.paths.size());
    const auto place = [&] { return discretion.either(inner, files.position_of(first)); };
    files.labels.resize(files.paths.size(), files.classes.add(name, place));
  }
  warn_of(empty, "there is no image in it", discretion);
  warn_of(listing.images, "an image has no class unless it is in a folder named for one",
          discretion);
  return files;
}

// One private image could make a training split, and all that lies beside it would be left out.
void require_plain_split(const Listing& top, const SplitFolders& named, Options options) {
  const std::string& train = named.train;
  const auto is_class = [&](const std::string& folder) {
    const std::string name = fs::path(folder).filename();
    return options.has("classes") ? is_listed_class(options, name) : read_number(name).has_value();
  };
  const bool has_rival = std::ranges::any_of(top.folders, [&](const std::string& folder) {
    if (folder == train) return is_class(folder) && !Listing(folder).images.empty();
    return is_class(folder);
  });
  require(!has_rival && named.rivals.empty(), fs::path(train).parent_path().string(),
          ": it has a training split, but also a second one or a class's folder; keep only one of "
          "them, or give the split's folder as 'source' and the test set as 'test' under [data]");
}

// Unpacking an archive often gives a folder with nothing in it but the data set's own.
std::string unwrap_folder(const std::string& folder, Options options) {
  const Listing top(folder);
  if (top.folders.size() != 1 || !top.images.empty()) return folder;
  const std::string name = top.folder_names()[0];
  const Listing inner(top.folders[0]);
  const bool is_wrapper = inner.images.empty() && inner.folders.size() > 1 &&
                          !is_listed_class(options, name) && !read_number(name);
  return is_wrapper ? top.folders[0] : folder;
}

// In fold1/cats, fold1/dogs, fold2/cats and fold2/dogs, either level may be the classes.
void require_clear_level(const std::string& folder, const Listing& top) {
  if (top.folders.size() < 2) return;
  const std::vector<std::string> inner = Listing(top.folders[0]).folder_names();
  const bool repeats = inner.size() > 1 && find_split_folders(inner, false).train.empty() &&
                       std::ranges::all_of(top.folders, [&](const std::string& path) {
                         const Listing listing(path);
                         return listing.images.empty() && listing.folder_names() == inner;
                       });
  if (!repeats) return;
  const std::vector<std::string> outer = top.folder_names();
  fail(TENON_ERROR_INPUT, folder, ": the classes may be ", excerpt(outer[0]), " and ",
       excerpt(outer[1]), ", or the folders in each of them, such as ", excerpt(inner[0]), " and ",
       excerpt(inner[1]),
       ". Under [data], list the outer ones in 'classes', or give one of them as ",
       "'source' and another as 'test'");
}

bool has_labels(const std::string& test, const ImageFiles& train, Options options) {
  const std::vector<std::string> names = Listing(test).folder_names();
  if (names.size() != 1 || !is_among(names[0], kNoClassNames)) return !names.empty();
  if (options.has("classes")) return is_listed_class(options, names[0]);
  return std::ranges::any_of(train.classes.all(), [&](const Label& label) {
    return fold_name(label.name) == fold_name(names[0]);
  });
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
  if (!is_folder(path)) return is_image(path);
  return walk(path, [](const Listing& listing) { return !listing.images.empty(); });
}

std::vector<ImageFiles> find_labelled_images(const std::string& path, Options options,
                                             Dataset dataset) {
  require(is_folder(path), path, ": images get their classes from their folders; give the ",
          "folder that holds one for each class");
  const Discretion discretion(dataset);
  const bool is_new = dataset.request().input != nullptr;
  const bool may_infer = !has_first_reading(options) && !discretion.is_private();
  const std::string folder = may_infer ? unwrap_folder(path, options) : path;
  const Listing top(folder);
  const SplitFolders named = find_split_folders(top.folders, has_first_reading(options));
  const auto& [train, test, rivals] = named;
  // "train" may also be a class, with "car" and "bus".
  const bool is_split = !train.empty() && !Listing(train).folders.empty();
  if (is_split && discretion.is_private()) require_plain_split(top, named, options);
  if (is_split && may_infer && !rivals.empty() &&
      !is_among(fs::path(train).filename(), kTrainNames)) {
    fail(TENON_ERROR_INPUT, train, " and ", rivals[0],
         " could both be the training split; give one as 'source' under [data]");
  }
  if (!is_split && may_infer && !is_new && !options.has("classes") && !options.has("unit"))
    require_clear_level(folder, top);
  const auto classes_in = [&](const std::string& split) {
    return by_class(may_infer ? unwrap_folder(split, options) : split, options, dataset);
  };
  std::vector<ImageFiles> splits{is_split ? classes_in(train) : by_class(folder, options, dataset)};
  require(!splits[0].paths.empty(), splits[0].origin,
          ": there is no image in a folder named for its class, as in cats/1.png");
  require(is_split || train.empty() || test.empty(), train,
          ": its images need a folder for each class, as in train/cats/1.png");
  if (!is_split || test.empty()) return splits;
  ImageFiles files;
  if (has_labels(test, splits[0], options)) files = classes_in(test);
  if (files.paths.empty()) {
    pass_over_unlabelled(test, dataset, discretion);
  } else {
    splits.push_back(std::move(files));
  }
  return splits;
}

ImageFiles find_images(const std::string& path) {
  ImageFiles files{path};
  is_folder(path) ? collect(path, files.paths) : files.paths.push_back(path);
  require(!files.paths.empty(), path, ": there is no image in it");
  return files;
}

}  // namespace tenon::data
