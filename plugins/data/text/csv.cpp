#include "text/csv.hpp"

#include <fmt/ranges.h>

#include "tables/layout.hpp"
#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

bool names_among_others(std::string_view line, const std::string& name) {
  return std::ranges::any_of(std::string_view(",;\t|"), [&](char separator) {
    std::string_view rest = line;
    Fields fields;
    take_record(rest, separator, fields);
    return fields.size() > 1 && std::ranges::count(fields, fold_name(name), fold_name) > 0;
  });
}

}  // namespace

CsvReader::CsvReader(std::string path, const Fields& wanted, const std::string& advice,
                     Discretion discretion)
    : path_(std::move(path)), content_(read_text(path_, discretion)) {
  const HeaderSearch search = find_header(content_, wanted, kOverTexts);
  int64_t line = 1;
  for (std::string_view rest = search.above; !rest.empty(); ++line) {
    const std::string_view spelling = trim(take_line(rest));
    // Else a row further down could pass for the header.
    const bool may_be_header =
        wanted.size() == 1 ? !spelling.empty() : names_among_others(spelling, wanted.back());
    require(!discretion.is_private() || !may_be_header, path_, ":", line,
            ": the header has no column ", excerpt(wanted[0]), ". ", advice,
            ". For a table of numbers, set source = \"table\" and give the file as 'path'");
  }
  require(!search.closest.empty(), path_, ": the file is empty");
  if (!search.header) {
    fail(TENON_ERROR_INPUT, path_, ":", search.closest_line, ": ",
         discretion.quote(search.closest, "this line"),
         fmt::format(" is not a header that names the columns '{}'", fmt::join(wanted, "' and '")),
         " between commas, semicolons or tabs, nor is any of the first ", kOverTexts.lines,
         " lines. ", advice);
  }
  header_line_ = search.header->line();
  for (const std::string& name : search.header->fields()) header_.push_back(fold_name(name));
  for (const std::string& name : wanted) {
    require(std::ranges::count(header_, fold_name(name)) == 1, path_, ":", header_line_,
            ": the header has two columns named '", name, "'");
  }
  // `next` passes over the header like any copy of it.
  records_ = {std::string_view(content_).substr(search.above.size()), search.header->separator(),
              discretion.is_private() ? Quotes::kStrict : Quotes::kLenient, line};
}

size_t CsvReader::column(std::string_view name) const {
  return std::ranges::find(header_, fold_name(name)) - header_.begin();
}

bool CsvReader::repeats_header() const {
  // pandas numbers its columns from 0, and a row may hold those numbers too.
  if (header_[0] == "0" && records_.line() != header_line_) return false;
  return std::ranges::equal(records_.fields(), header_,
                            [](std::string_view field, const std::string& name) {
                              return trim(field).size() == name.size() && fold_name(field) == name;
                            });
}

bool CsvReader::next() {
  while (records_.next()) {
    if (records_.problem() != nullptr) fail(TENON_ERROR_INPUT, place(), ": ", records_.problem());
    if (records_.fields().size() > header_.size()) {
      fail(TENON_ERROR_INPUT, place(), ": the row has ", records_.fields().size(),
           " fields, but the header has ", header_.size(),
           "; a field that holds the separator must be in quotes");
    }
    if (!repeats_header()) return true;
  }
  return false;
}

std::string_view CsvReader::field(size_t column) const {
  if (column >= records_.fields().size()) return {};
  const std::string_view written = records_.fields()[column];
  return records_.keeps_spaces() ? written : trim(written);
}

std::string CsvReader::place() const { return text(path_, ":", records_.line()); }

}  // namespace tenon::data
