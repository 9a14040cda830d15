#include "text/csv.hpp"

#include <fmt/ranges.h>

#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr int kMaxLinesToHeader = 50;
constexpr size_t kMaxHeaderBytes = 1 << 20;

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
    : path_(std::move(path)),
      discretion_(discretion),
      content_(read_text(path_, discretion)),
      rest_(content_) {
  std::string_view closest;
  int64_t closest_line = 0;
  size_t most_found = 0;
  for (int tried = 0; tried < kMaxLinesToHeader && !rest_.empty(); ++next_line_) {
    std::string_view after = rest_;
    const std::string_view line = trim(take_line(after));
    if (!line.empty()) {
      ++tried;
      const size_t found = try_header(wanted);
      if (found == wanted.size()) return;
      // Else a row further down could pass for the header.
      require(!discretion.is_private() || !names_among_others(line, wanted.back()), path_, ":",
              next_line_, ": the header has no column ", excerpt(wanted[0]), ". ", advice,
              ". For a table of numbers, set source = \"table\" and give the file as 'path'");
      if (closest.empty() || found > most_found) {
        std::tie(closest, closest_line, most_found) = std::tuple(line, next_line_, found);
      }
    }
    rest_ = after;
  }
  require(!closest.empty(), path_, ": the file is empty");
  fail(TENON_ERROR_INPUT, path_, ":", closest_line, ": ", discretion.quote(closest, "this line"),
       fmt::format(" is not a header that names the columns '{}'", fmt::join(wanted, "' and '")),
       " between commas, semicolons or tabs, nor is any of the first ", kMaxLinesToHeader,
       " lines. ", advice);
}

// Gives how many wanted names the line has. With all of them, it becomes the header.
size_t CsvReader::try_header(const Fields& wanted) {
  size_t most_found = 0;
  for (const char separator : {',', ';', '\t'}) {
    std::string_view after = rest_.substr(0, kMaxHeaderBytes);
    if (take_record(after, separator, header_) != nullptr) continue;
    for (std::string& name : header_) name = fold_name(name);
    const size_t found = std::ranges::count_if(
        wanted, [&](const std::string& name) { return column(name) < header_.size(); });
    most_found = std::max(most_found, found);
    if (found < wanted.size()) continue;
    for (const std::string& name : wanted) {
      require(std::ranges::count(header_, fold_name(name)) == 1, path_, ":", next_line_,
              ": the header has two columns named '", name, "'");
    }
    // Reading starts at the header, which `next` passes over like any copy of it.
    separator_ = separator;
    header_line_ = next_line_;
    break;
  }
  return most_found;
}

size_t CsvReader::column(std::string_view name) const {
  return std::ranges::find(header_, fold_name(name)) - header_.begin();
}

bool CsvReader::repeats_header() const {
  // pandas numbers its columns from 0, and a row may hold those numbers too.
  if (header_[0] == "0" && line_ != header_line_) return false;
  return std::ranges::equal(fields_, header_, [](std::string_view field, const std::string& name) {
    return trim(field).size() == name.size() && fold_name(field) == name;
  });
}

bool CsvReader::next() {
  const Quotes quotes = discretion_.is_private() ? Quotes::kStrict : Quotes::kLenient;
  while (!rest_.empty()) {
    line_ = next_line_;
    std::string_view taken = rest_;
    if (const char* problem = take_record(rest_, separator_, fields_, quotes)) {
      fail(TENON_ERROR_INPUT, place(), ": ", problem);
    }
    for (taken.remove_suffix(rest_.size()); !taken.empty(); take_line(taken)) ++next_line_;
    if (fields_.size() > header_.size()) {
      fail(TENON_ERROR_INPUT, place(), ": the row has ", fields_.size(),
           " fields, but the header has ", header_.size(),
           "; a field that holds the separator must be in quotes");
    }
    if (!fields_.empty() && !repeats_header()) return true;
  }
  return false;
}

std::string_view CsvReader::field(size_t column) const {
  return column < fields_.size() ? trim(fields_[column]) : std::string_view();
}

std::string CsvReader::place() const { return text(path_, ":", line_); }

}  // namespace tenon::data
