#include "tables/cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data {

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
  constexpr auto kMarks =
      std::to_array<std::string_view>({"na", "n/a", "#n/a", "<na>", "null", "none", "?", "-"});
  return std::ranges::count(kMarks, fold_name(cell)) > 0;
}

bool is_value(std::string_view cell) { return read_number(cell) || marks_missing(cell); }

std::string label_key(std::string_view cell) {
  const std::optional<double> number = read_number(cell);
  // Longer whole numbers would fall together.
  const bool exact = number && std::abs(*number) < 0x1p53;
  return exact ? fmt::format("{}", *number + 0.0) : fold_name(cell);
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
