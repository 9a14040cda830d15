#include "images/units.hpp"

#include <filesystem>

#include "text/text_file.hpp"

namespace tenon::data {
namespace {

namespace fs = std::filesystem;

std::string image_name(const ImageFiles& files, size_t row, Dataset dataset) {
  return Discretion(dataset).either(files.paths[row], files.position_of(row));
}

std::vector<UnitId> by_folder(const ImageFiles& files, Dataset dataset) {
  std::vector<UnitId> ids;
  for (const std::string& path : files.paths) {
    const fs::path inner = fs::path(path).lexically_relative(files.origin);
    if (std::distance(inner.begin(), inner.end()) < 3) {
      fail(TENON_ERROR_INPUT, image_name(files, ids.size(), dataset),
           ": with unit = \"folder\", an image lies in its unit's folder within its class's, as in "
           "benign/patient7/1.png");
    }
    ids.push_back(unit_id(std::next(inner.begin())->native()));
  }
  return ids;
}

// The table of ids, by the files that it names.
class IdTable {
 public:
  IdTable(const std::string& path, Options options, Dataset dataset) : path_(path) {
    const std::string unit = options.string("unit");
    const std::string encoding = options.has("encoding") ? options.string("encoding") : "";
    const auto file = open_table_file(
        path, {.dialect = make_dialect(encoding, "", ""),
               .names = {"file", unit},
               .text_advice = text("It needs the columns 'file' and ", excerpt(unit)),
               .discretion = Discretion(dataset),
               .threads = dataset.request().threads});
    const Header& header = file->header();
    const Taken taken{{header.column_named("file"), Take::kWords},
                      {header.column_named(unit), Take::kWords}};
    require(taken[0].column != taken[1].column, path, ": the unit's column cannot be 'file'");
    for (const TakenColumn& one : taken) header.require_single(one.column);
    const Sheet sheet = file->read(taken);
    const std::vector ids = unit_ids(sheet, 1);
    const std::vector names = sheet.spellings(0);
    const std::vector lines = sheet.lines();
    for (size_t row = 0; row < ids.size(); ++row) {
      std::string name(names[row]);
      std::ranges::replace(name, '\\', '/');
      const Entry& entry =
          entries_.try_emplace(fs::path(name).lexically_normal(), ids[row], lines[row])
              .first->second;
      require(entry.id == ids[row], path, ":", lines[row], ": line ", entry.line,
              " gives this file another unit");
    }
  }

  // By the longest end of the image's path that the table has, with or without the extension.
  std::optional<UnitId> take(const std::string& image) {
    const std::string path = fs::absolute(image).lexically_normal();
    const size_t extension = fs::path(path).extension().native().size();
    for (size_t start = 0; start < path.size();
         start = std::min(path.find('/', start), path.size()) + 1) {
      auto found = entries_.find(path.substr(start));
      if (found == entries_.end()) {
        found = entries_.find(path.substr(start, path.size() - start - extension));
      }
      if (found == entries_.end()) continue;
      require(!std::exchange(found->second.is_taken, true), path_, ":", found->second.line,
              ": several images have this name; give more of each one's path");
      return found->second.id;
    }
    return std::nullopt;
  }

 private:
  struct Entry {
    UnitId id;
    int64_t line;
    bool is_taken = false;
  };

  std::string path_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace

std::vector<UnitId> image_units(const ImageFiles& files, const std::string& source, Options options,
                                Dataset dataset) {
  if (!options.has("unit_table")) {
    require(options.string("unit") == "folder", source,
            ": for images, 'unit' is \"folder\", or a column of the ",
            "table that 'unit_table' names under [data]");
    return by_folder(files, dataset);
  }
  const std::string path = fs::path(source) / options.string("unit_table");
  IdTable table(path, options, dataset);
  std::vector<UnitId> ids;
  for (const std::string& image : files.paths) {
    const std::optional<UnitId> id = table.take(image);
    if (!id) {
      fail(TENON_ERROR_INPUT, image_name(files, ids.size(), dataset), ": the column 'file' of ",
           path,
           " does not have it. That column needs the end of each image's path, as in benign/1.png");
    }
    ids.push_back(*id);
  }
  return ids;
}

}  // namespace tenon::data
