// Small pieces of the page. Every text that is not a literal goes through `escape`.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

namespace tenon::reports {

template <class... Values>
void add(std::string& html, fmt::format_string<Values...> pattern, Values&&... values) {
  fmt::format_to(std::back_inserter(html), pattern, std::forward<Values>(values)...);
}

// For an element's content or a quoted attribute.
std::string escape(std::string_view text);

// With commas between the thousands.
std::string grouped(int64_t count);
std::string percent(double fraction);
std::string duration(double seconds);
// To four digits, and never down, so that it claims no more privacy than there is.
std::string rounded_up(double value);

// Rows of texts, of which the first has the headings.
using Table = std::vector<std::vector<std::string>>;
std::string table_html(const Table& table);

// `title` and `body` are HTML. Without a body there is no section.
std::string section(std::string_view title, std::string_view body);

}  // namespace tenon::reports
