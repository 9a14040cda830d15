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

std::string shown_names(const Json& names) {
  constexpr size_t kMostNames = 16;
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(names.size(), kMostNames); ++i) {
    shown.push_back(shown_name(names[i]));
  }
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     names.size() > kMostNames
                         ? text(" and ", format_count(names.size() - kMostNames), " more")
                         : "");
}

std::string counted(const Shape& shape, const char* noun) {
  if (element_count(shape) == 1) return text("1 ", noun);
  return fmt::format("{} {}s", fmt::join(shape, " x "), noun);
}

std::string sample_of(const Json& understood) {
  const Shape shape = understood.at("input_shape");
  const std::string kind = understood.at("input_kind");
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
  if (understood.at("target_kind") != "classes") return counted(shape, "number") + " to predict";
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
    print_line("        numbers: " + shown_names(understood.at("columns")));
  }
  if (understood.contains("target_kind")) print_line("targets " + targets_of(understood));
  print_line(understood.at("test").is_null()
                 ? fmt::format("test    {:.3g}% of the rows, held out at random",
                               understood.at("test_fraction").get<double>() * 100)
                 : "test    the rows of " + understood.value("test", ""));
}

}  // namespace tenon::app
