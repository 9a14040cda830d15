#include "understood.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "console.hpp"

namespace tenon::app {
namespace {

// A name comes from a file, so it may be long or hold a terminal's control codes.
std::string shown_name(const Json& name) {
  constexpr size_t kMostBytes = 40;
  const auto& whole = name.get_ref<const std::string&>();
  const std::string cut = whole.size() > kMostBytes ? whole.substr(0, kMostBytes) + "..." : whole;
  const std::string quoted = Json(cut).dump(-1, ' ', false, Json::error_handler_t::ignore);
  const bool is_plain = quoted.size() == cut.size() + 2 && cut.find(',') == std::string::npos;
  return is_plain && !cut.empty() ? cut : quoted;
}

std::string shown_names(const Json& names, std::string (*show)(const Json&) = shown_name) {
  constexpr size_t kMostNames = 16;
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(names.size(), kMostNames); ++i) {
    shown.push_back(show(names[i]));
  }
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     names.size() > kMostNames
                         ? text(" and ", format_count(names.size() - kMostNames), " more")
                         : "");
}

std::string shown_column(const Json& column) { return shown_name(column.at("name")); }

std::string with_category_count(const Json& column) {
  return text(shown_column(column), " (", format_count(column.at("categories")), ")");
}

void print_columns(const Json& columns, const char* title, const char* key, const Json& value,
                   std::string (*show)(const Json&) = shown_column) {
  Json chosen = Json::array();
  for (const Json& column : columns) {
    if (column.at(key) == value) chosen.push_back(column);
  }
  if (!chosen.empty()) print_line(text("        ", title, ": ", shown_names(chosen, show)));
}

std::string counted(const Shape& shape, const char* noun) {
  if (element_count(shape) == 1) return text("1 ", noun);
  return fmt::format("{} {}s", fmt::join(shape, " x "), noun);
}

std::string sample_of(const Json& understood) {
  const Shape shape = understood.at("input_shape");
  const std::string kind = understood.at("input_kind");
  if (understood.contains("columns") && kind == "encoded") {
    return counted({std::ssize(understood.at("columns"))}, "column");
  }
  if (kind == "tokens") {
    return text("up to ", counted(shape, "token"), " of a vocabulary of ",
                format_count(understood.at("vocabulary")));
  }
  if (shape.size() != 3) return counted(shape, kind == "pixels" ? "pixel" : "number");
  return text("an image ", shape[0], " high and ", shape[1], " wide, with ",
              counted({shape[2]}, "channel"), kind == "pixels" ? " of bytes" : " of reals");
}

std::string targets_of(const Json& understood) {
  const Shape shape = understood.at("target_shape");
  if (understood.at("target_kind") != "classes") {
    return counted(shape, understood.at("classes").empty() ? "number" : "label") + " to predict";
  }
  if (!shape.empty()) return "a class at each of " + counted(shape, "position");
  const Json& names = understood.at("classes");
  if (!names.empty()) return text(format_count(names.size()), " classes: ", shown_names(names));
  if (!understood.contains("class_count")) return "class numbers";
  return text("class numbers from 0 to ", understood.at("class_count").get<int64_t>() - 1);
}

}  // namespace

void print_understood(const Json& understood) {
  print_line(text("inputs  ", sample_of(understood), ", from ", understood.value("train", "")));
  if (understood.contains("columns")) {
    const Json& columns = understood.at("columns");
    print_columns(columns, "numbers", "kind", "number");
    print_columns(columns, "booleans", "kind", "boolean");
    print_columns(columns, "dates", "kind", "date");
    print_columns(columns, "categories", "kind", "category", with_category_count);
    print_columns(columns, "filled and flagged where missing", "missing", true);
  }
  if (!understood.at("id").empty())
    print_line("        id, no input: " + shown_names(understood.at("id")));
  if (understood.contains("unit"))
    print_line("        unit, no input: " + shown_names(Json::array({understood.at("unit")})));
  if (understood.contains("target_kind")) {
    print_line(
        text("targets ",
             !understood.at("label").empty() ? shown_names(understood.at("label")) + ", with " : "",
             targets_of(understood)));
  }
  print_line(understood.at("test").is_null()
                 ? fmt::format("test    {:.3g}% of the {}, held out at random",
                               understood.at("test_fraction").get<double>() * 100,
                               understood.contains("unit") ? "units" : "rows")
                 : "test    the rows of " + understood.value("test", ""));
}

}  // namespace tenon::app
