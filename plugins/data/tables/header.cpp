#include "tables/header.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "tables/cells.hpp"
#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {

std::optional<size_t> column_number(const std::string& name, size_t width) {
  const double number = read_number(name).value_or(0);
  if (number >= 1 && number <= static_cast<double>(width) && number == std::floor(number)) {
    return static_cast<size_t>(number) - 1;
  }
  return std::nullopt;
}

Header::Header(std::string path, Fields written, size_t width)
    : path_(std::move(path)), written_(std::move(written)), width_(width) {
  require(width <= kMaxColumns, path_, ": the table is over the limit of 65,536 columns");
  std::unordered_map<std::string, int> uses;
  for (size_t column = 0; column < written_.size(); ++column) {
    require(is_utf8(written_[column]), path_, ": the name of column ", column + 1,
            " is not UTF-8 text; name the file's encoding with 'encoding' or --encoding");
    std::string name = written_[column].empty() ? text("Unnamed: ", column) : written_[column];
    while (const int earlier = uses[name]++) name += text(".", earlier);
    by_folded_name_.emplace(fold_name(name), column);
    names_.push_back(std::move(name));
  }
}

std::string Header::name(size_t column) const {
  return has_names() ? names_[column] : text(column + 1);
}

std::optional<size_t> Header::find_name(const std::string& name) const {
  const auto [first, end] = by_folded_name_.equal_range(fold_name(name));
  if (first == end) return std::nullopt;
  for (auto entry = first; entry != end; ++entry) {
    if (names_[entry->second] == trim(name)) return entry->second;
  }
  require(std::next(first) == end, path_, ": the header has two columns named ", excerpt(name));
  return first->second;
}

std::optional<size_t> Header::find(const std::string& name) const {
  const std::optional<size_t> named = find_name(name);
  return named ? named : column_number(name, width_);
}

size_t Header::column_named(const std::string& name) const {
  if (const std::optional<size_t> column = find(name)) return *column;
  refuse(name);
}

std::vector<size_t> Header::columns_named(const std::string& name) const {
  if (const std::optional<size_t> column = find(name)) return {*column};
  std::vector<size_t> parts;
  for (size_t column = 0; column < names_.size(); ++column) {
    if (names_[column].starts_with(name + ".")) parts.push_back(column);
  }
  if (parts.empty()) refuse(name);
  return parts;
}

void Header::require_single(size_t column) const {
  require(!has_names() || written_[column].empty() ||
              std::ranges::count(written_, fold_name(written_[column]), fold_name) == 1,
          path_, ": the header has two columns named ", excerpt(name(column)));
}

void Header::refuse(const std::string& name) const {
  fail(TENON_ERROR_INPUT, path_, " has no column ", excerpt(name), ": give ",
       has_names()
           ? text("a name from ", excerpt(fmt::format("{}", fmt::join(names_, ", "))), " or ")
           : "",
       "a number from 1 to ", width_);
}

bool Header::is_counter(size_t column) const {
  if (!has_names()) return false;
  const std::string& own = names_[column];
  return own == "Unnamed: 0" || own.starts_with("Unnamed: 0.") || own == "...1" ||
         own.starts_with("__index_level_");
}

std::vector<size_t> Header::columns_without(const std::vector<size_t>& left_out,
                                            bool only_blank) const {
  std::vector<bool> out(width_);
  for (const size_t column : left_out) out[column] = true;
  std::vector<size_t> kept;
  for (size_t column = 0; column < width_; ++column) {
    if (out[column]) continue;
    if (!is_counter(column) || (only_blank && !written_[column].empty())) {
      kept.push_back(column);
      continue;
    }
    host->log(TENON_LOG_WARNING, text(path_, ": column ", column + 1, " has no name of its own, ",
                                      "so it is left out as the rows' numbers")
                                     .c_str());
  }
  return kept;
}

std::string Header::place(int64_t line, size_t column) const {
  return text(path_, ":", line, ": column ", column + 1,
              has_names() ? text(" (", excerpt(names_[column]), ")") : "");
}

}  // namespace tenon::data
