#include "tables/cells.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <memory>

#include "../../common/table_features.hpp"
#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

// In Unicode's form NFC.
std::string composed(std::string_view cell) {
  if (is_ascii(cell)) return std::string(cell);
  utf8proc_uint8_t* made = nullptr;
  const utf8proc_ssize_t bytes =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(cell.data()), std::ssize(cell), &made,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owned(made, std::free);
  return bytes < 0 ? std::string(cell) : std::string(made, made + bytes);
}

// `words` are short, and in lower case.
bool is_among(std::string_view cell, std::initializer_list<std::string_view> words) {
  cell = trim(cell);
  return cell.size() < 8 && std::ranges::count(words, fold_name(cell)) > 0;
}

// Takes one of `marks`, if there are any, and then the digits. Gives -1, and takes nothing, if they
// are not there.
int take_digits(std::string_view& rest, std::string_view marks, size_t count) {
  const size_t start = marks.empty() ? 0 : 1;
  if (rest.size() < start + count || (start > 0 && marks.find(rest[0]) == marks.npos)) return -1;
  int number = 0;
  for (const char digit : rest.substr(start, count)) {
    if (digit < '0' || digit > '9') return -1;
    number = number * 10 + (digit - '0');
  }
  rest.remove_prefix(start + count);
  return number;
}

// What follows a date, as the seconds from its midnight in UTC.
std::optional<double> read_time(std::string_view rest) {
  const int hour = take_digits(rest, "Tt ", 2);
  const int minute = take_digits(rest, ":", 2);
  const int second = std::max(take_digits(rest, ":", 2), 0);
  if (hour < 0 || hour > 24 || minute < 0 || minute > 59 || second > 60) return std::nullopt;
  double seconds = (hour * 60 + minute) * 60 + second;
  double unit = 0.1;
  for (int digit = take_digits(rest, ".,", 1); digit >= 0; digit = take_digits(rest, "", 1)) {
    seconds += digit * std::exchange(unit, unit / 10);
  }
  rest = trim(rest);
  if (is_among(rest, {"", "z", "utc"})) return seconds;
  const int sign = rest[0] == '-' ? -1 : 1;
  const int hours = take_digits(rest, "+-", 2);
  const int minutes = std::max(take_digits(rest, rest.starts_with(':') ? ":" : "", 2), 0);
  if (hours < 0 || !rest.empty()) return std::nullopt;
  return seconds - sign * (hours * 60 + minutes) * 60;
}

}  // namespace

std::optional<double> read_number(std::string_view cell) {
  constexpr std::string_view kMinusSign = "\xE2\x88\x92";
  cell = trim(cell);
  std::string respelled;
  if (cell.starts_with(kMinusSign) || cell.find(',') != std::string_view::npos) {
    if (cell.ends_with(',')) return std::nullopt;
    respelled = cell;
    if (cell.starts_with(kMinusSign)) respelled.replace(0, kMinusSign.size(), 1, '-');
    std::ranges::replace(respelled, ',', '.');
    cell = respelled;
  }
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  if (cell.empty() || end != cell.data() + cell.size()) return std::nullopt;
  if (error == std::errc()) return number;
  return cell.find('-', 1) != std::string_view::npos ? 0.0 : INFINITY;
}

bool marks_missing(std::string_view cell) {
  cell = trim(cell);
  return !cell.empty() && (lacks_category(cell) || is_among(cell, {"none", "-", "."}));
}

bool lacks_category(std::string_view cell) {
  cell = trim(cell);
  return cell.size() < 8 && std::ranges::count(kMissingMarks, fold_name(cell)) > 0;
}

std::optional<bool> read_boolean(std::string_view cell) {
  if (!is_among(cell, {"true", "false"})) return std::nullopt;
  return is_among(cell, {"true"});
}

std::optional<double> read_date(std::string_view cell) {
  if (cell.size() < 10 || (cell[4] != '-' && cell[4] != '/')) return std::nullopt;
  const std::string_view mark = cell.substr(4, 1);
  const int year = take_digits(cell, "", 4);
  const int month = take_digits(cell, mark, 2);
  const int day = take_digits(cell, mark, 2);
  if (std::min({year, month, day}) < 0) return std::nullopt;
  const auto date = std::chrono::year(year) / month / day;
  const std::optional<double> seconds = cell.empty() ? 0.0 : read_time(cell);
  if (!date.ok() || !seconds) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count() + *seconds / 86400;
}

bool is_value(std::string_view cell) {
  return read_number(cell) || marks_missing(cell) || read_boolean(cell) || read_date(trim(cell));
}

std::string label_key(std::string_view cell) {
  const std::optional<double> number = read_number(cell);
  // Longer whole numbers would fall together.
  const bool exact = number && std::abs(*number) < 0x1p53;
  return exact ? fmt::format("{}", *number + 0.0) : fold_name(composed(cell));
}

int32_t ClassNumbers::of_cell(std::string_view cell) { return of_bytes(label_key(cell)); }

int32_t ClassNumbers::of_bytes(std::string bytes) {
  const auto next = static_cast<int32_t>(numbers_.size());
  const int32_t number = numbers_.try_emplace(std::move(bytes), next).first->second;
  sizes_.resize(numbers_.size());
  ++sizes_[number];
  return number;
}

void ClassNumbers::warn_of_misspellings(const std::string& path) const {
  if (std::ranges::count(sizes_, 1) > 2) return;
  for (const auto& [label, number] : numbers_) {
    if (sizes_[number] > 1) continue;
    host->log(TENON_LOG_WARNING, text(path, ": only one row has the label ", excerpt(label),
                                      ", which counts as a class of its own")
                                     .c_str());
  }
}

}  // namespace tenon::data
