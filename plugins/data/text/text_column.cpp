// Telling a table of texts from one of numbers.
#include <filesystem>

#include "files.hpp"
#include "sources.hpp"
#include "tables/layout.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

// Whether one of the first lines has a field of that name.
bool names_column(const std::string& path, const std::string& name) {
  constexpr size_t kSniffedBytes = 1 << 16;
  if (std::filesystem::is_empty(path)) return false;
  const MappedFile file(path);
  std::string start(file.bytes().substr(0, kSniffedBytes));
  if (start.starts_with(kByteOrderMark)) start.erase(0, kByteOrderMark.size());
  std::ranges::replace(start, '\r', '\n');
  return find_header(start, {name}, kOverTexts).header.has_value();
}

}  // namespace

bool has_text_column(const std::string& path) {
  if (!is_folder(path)) return names_column(path, "text");
  return std::ranges::any_of(list_files(path), [](const ListedFile& file) {
    return count_tables(file.path) > 0 && !file.lower_name.ends_with(".txt") &&
           names_column(file.path, "text");
  });
}

}  // namespace tenon::data
