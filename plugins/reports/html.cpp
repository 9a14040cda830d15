#include "html.hpp"

#include <algorithm>
#include <cmath>

namespace tenon::reports {

std::string escape(std::string_view text) {
  std::string html;
  for (const char c : text) {
    if (std::string_view("<>&\"'").find(c) != std::string_view::npos) {
      add(html, "&#{};", static_cast<int>(c));
    } else {
      html += c;
    }
  }
  return html;
}

std::string grouped(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string percent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }

std::string duration(double seconds) {
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", 1000 * seconds);
  if (seconds < 100) return fmt::format("{:.3g} s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string rounded_up(double value) {
  if (value == 0 || std::isinf(value)) return fmt::format("{}", value);
  const int decimals = std::clamp(3 - static_cast<int>(std::floor(std::log10(value))), 0, 12);
  const double scale = std::pow(10.0, decimals);
  return fmt::format("{:.{}f}", std::ceil(value * scale) / scale, decimals);
}

std::string table_html(const Table& table) {
  if (table.empty()) return "";
  std::string html = R"(<div class="wide"><table class="list">)";
  for (const auto& row : table) {
    html += "<tr>";
    for (const std::string& cell : row) {
      add(html, "<{}>{}", &row == table.data() ? "th" : "td", escape(cell));
    }
  }
  return html + "</table></div>\n";
}

std::string section(std::string_view title, std::string_view body) {
  return body.empty() ? "" : fmt::format("<section><h2>{}</h2>\n{}</section>\n", title, body);
}

}  // namespace tenon::reports
