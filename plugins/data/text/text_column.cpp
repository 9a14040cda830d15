// Telling a table of texts from one of typed columns, and finding its texts.
#include <zlib.h>

#include "files.hpp"
#include "reading.hpp"
#include "sources.hpp"
#include "tables/named_header.hpp"
#include "tables/sheet.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

// Whether one of the first lines has a field of that name. A file that cannot be read has none.
bool names_column(const std::string& path, const std::string& name) {
  constexpr size_t kSniffedBytes = 1 << 16;
  const std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (file == nullptr) return false;
  std::string start(kSniffedBytes, 0);
  start.resize(gzfread(start.data(), 1, start.size(), file.get()));
  if (start.starts_with("PAR1")) {
    try {
      return open_table_file(path, {})->header().find_name(name).has_value();
    } catch (const Error&) {
      return false;
    }
  }
  if (start.starts_with(kByteOrderMark)) start.erase(0, kByteOrderMark.size());
  std::ranges::replace(start, '\r', '\n');
  if (start.starts_with('{')) return start.find(text("\"", name, "\":")) < start.find('\n');
  return find_header(start, {name}, kOverTexts).header.has_value();
}

// The names of the columns that hold more than values.
Fields columns_with_words(const std::string& path, TableRequest request) {
  request.text_advice.clear();
  request.dialect.header = true;
  const auto file = open_table_file(path, request);
  const Header& header = file->header();
  if (header.find_name(request.names[0])) return request.names;
  Taken taken;
  for (size_t column = 0; header.has_names() && column < header.width(); ++column) {
    if (!header.is_counter(column)) taken.push_back({column});
  }
  const Sheet sheet = file->read(taken);
  Fields names;
  for (size_t slot = 0; slot < taken.size(); ++slot) {
    if (sheet.tally(slot).words) names.push_back(header.name(taken[slot].column));
  }
  return names;
}

}  // namespace

TableRequest request_for_texts(const std::vector<std::string>& names, Options options,
                               Dataset dataset) {
  const auto spelt = [&](const char* key) { return options.has(key) ? options.string(key) : ""; };
  return {.dialect = make_dialect(spelt("encoding"), spelt("decimal"), spelt("thousands")),
          .names = names,
          .text_advice = "Add a header, or name its column with 'text' under [data]",
          .keeps_empty_rows = !dataset.wants_targets(),
          .has_first_reading = has_first_reading(options) && dataset.wants_targets(),
          .discretion = Discretion(dataset),
          .threads = dataset.request().threads};
}

std::string find_text_column(const std::string& path, const std::string& name,
                             const std::vector<std::string>& others, Options options,
                             Dataset dataset) {
  if (names_column(path, name)) return name;
  Fields found;
  try {
    found = columns_with_words(path, request_for_texts({name}, options, dataset));
  } catch (const Error&) {
    return name;  // whose absence is then the error
  }
  std::erase_if(found, [&](const std::string& column) {
    return std::ranges::count(others, fold_name(column), fold_name) > 0;
  });
  if (found.size() != 1 || found[0] == name) return name;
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
