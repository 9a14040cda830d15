// Telling a table of texts from one of numbers, and finding its texts.
#include <filesystem>

#include "files.hpp"
#include "sources.hpp"
#include "tables/cells.hpp"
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

// At the first record, under the separator that gives it the most fields.
Records first_record(std::string_view content) {
  std::vector<Records> readings;
  for (const char separator : kOverTexts.separators) {
    readings.emplace_back(content, separator).next();
  }
  return std::ranges::max(readings, {}, [](const Records& line) {
    return line.problem() == nullptr ? line.fields().size() : 0;
  });
}

// The names of the columns that hold more than numbers.
Fields columns_with_words(std::string_view content) {
  Records rows = first_record(content);
  const Fields header = rows.fields();
  std::vector<bool> has_words(header.size());
  while (rows.next()) {
    for (size_t i = 0; i < std::min(header.size(), rows.fields().size()); ++i) {
      const std::string_view cell = trim(rows.fields()[i]);
      if (!has_words[i] && !cell.empty() && !is_value(cell)) has_words[i] = true;
    }
  }
  Fields names;
  for (size_t i = 0; i < header.size(); ++i) {
    if (has_words[i]) names.emplace_back(trim(header[i]));
  }
  return names;
}

}  // namespace

std::string find_text_column(const std::string& path, const std::string& name,
                             const std::vector<std::string>& others) {
  if (names_column(path, name)) return name;
  const std::string content = read_text(path);
  if (find_header(content, {name}, kOverTexts).header) return name;
  Fields found = columns_with_words(content);
  std::erase_if(found, [&](const std::string& column) {
    return column.empty() || std::ranges::count(others, fold_name(column), fold_name) > 0;
  });
  if (found.size() != 1) return name;
  warn(text(path, " has no column ", excerpt(name), ", so the texts are those under the header ",
            excerpt(found[0])));
  return found[0];
}

bool has_text_column(const std::string& path) {
  if (!is_folder(path)) return names_column(path, "text");
  return std::ranges::any_of(list_files(path), [](const ListedFile& file) {
    return count_tables(file.path) > 0 && !file.lower_name.ends_with(".txt") &&
           names_column(file.path, "text");
  });
}

}  // namespace tenon::data
