#include "hub/names.hpp"

#include <algorithm>
#include <ranges>

#include "hub/hub.hpp"

namespace tenon::pretrained {
namespace {

constexpr size_t kMaxPathBytes = 255;
constexpr size_t kMaxNameBytes = 96;

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

template <class Accepts>
bool all_parts(std::string_view path, const Accepts& accepts) {
  return !path.empty() && std::ranges::all_of(std::views::split(path, '/'), [&](const auto& range) {
    const std::string_view part(range.begin(), range.end());
    const auto is_plain = [](char c) { return is_word_character(c) || c == '-' || c == '.'; };
    return !part.empty() && std::ranges::all_of(part, is_plain) && accepts(part);
  });
}

}  // namespace

bool is_plain_path(std::string_view path) {
  return path.size() <= kMaxPathBytes &&
         all_parts(path, [](std::string_view part) { return part != "." && part != ".."; });
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

// The hub's own rules. "--" stands for the slash in the cache.
bool is_hub_name(std::string_view model) {
  if (const size_t at = model.find('@'); at != model.npos) {
    return is_plain_path(model.substr(at + 1)) && is_hub_name(model.substr(0, at));
  }
  return std::ranges::count(model, '/') <= 1 && all_parts(model, [](std::string_view part) {
           return part.size() <= kMaxNameBytes && is_word_character(part.front()) &&
                  is_word_character(part.back()) && part.find("--") == part.npos &&
                  part.find("..") == part.npos;
         });
}

}  // namespace tenon::pretrained
