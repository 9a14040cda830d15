// The epochs' metrics: the last ones in large type, a chart for each quantity, and a table.
#include <algorithm>
#include <cmath>
#include <map>

#include "chart.hpp"
#include "html.hpp"
#include "sections.hpp"

namespace tenon::reports {
namespace {

constexpr size_t kMostTableRows = 100;

// It is the same in every epoch, so it gets no chart.

bool is_fraction(std::string_view name) {
  return name.ends_with("accuracy") || name == kMajorityShare;
}

// Such as "test_recall/3".
bool is_of_one_class(std::string_view name) {
  const size_t slash = name.find('/');
  if (slash == std::string_view::npos) return false;
  const std::string_view number = name.substr(slash + 1);
  return !number.empty() && number.size() < 10 &&
         number.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string title_of(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::string show(const Metric& metric) {
  // Rounded up, so that it never claims more privacy than there is.
  if (metric.name == "epsilon") return fmt::format("{:.3f}", std::ceil(1000 * metric.value) / 1000);
  if (!is_fraction(metric.name)) return fmt::format("{:.4g}", metric.value);
  return fmt::format("{:.2f}%", 100 * metric.value);
}

std::string show_with_noise(const Metric& metric) {
  if (metric.deviation == 0) return show(metric);
  return show(metric) + (is_fraction(metric.name)
                             ? fmt::format(" &plusmn; {:.2f}%", 100 * metric.deviation)
                             : fmt::format(" &plusmn; {:.2g}", metric.deviation));
}

// Those with a finite value, in the order of their first epochs.
std::vector<std::string> metric_names(const std::vector<Epoch>& epochs) {
  std::vector<std::string> names;
  for (const Epoch& epoch : epochs) {
    for (const auto& [name, value, deviation] : epoch.metrics) {
      if (name == kMajorityShare || is_of_one_class(name)) continue;
      if (std::isfinite(value) && std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return names;
}

const Metric* find(const Epoch& epoch, const std::string& name) {
  const auto found = std::ranges::find(epoch.metrics, name, &Metric::name);
  return found != epoch.metrics.end() && std::isfinite(found->value) ? &*found : nullptr;
}

std::string chart(const std::vector<Epoch>& epochs, const std::vector<std::string>& names,
                  const std::string& quantity) {
  std::vector<Line> lines;
  for (const std::string& name : names) {
    if (MetricName(name).quantity != quantity) continue;
    Line& line = lines.emplace_back(Line{MetricName(name).split, {}});
    for (const Epoch& epoch : epochs) {
      const Metric* metric = find(epoch, name);
      if (metric) line.points.push_back({static_cast<double>(epoch.number), metric->value});
    }
  }
  return line_chart(title_of(quantity), "epoch", lines, is_fraction(quantity));
}

std::string table(const std::vector<Epoch>& epochs, const std::vector<std::string>& names) {
  const size_t stride = (epochs.size() + kMostTableRows - 1) / kMostTableRows;
  std::string html = fmt::format(
      R"(<details><summary>The numbers{}</summary><div class="wide"><table><tr><th>epoch)",
      stride > 1 ? fmt::format(", for one epoch in {}", stride) : "");
  for (const std::string& name : names) add(html, "<th>{}", escape(title_of(name)));
  for (size_t i = (epochs.size() - 1) % stride; i < epochs.size(); i += stride) {
    add(html, "\n<tr><td>{}", epochs[i].number);
    for (const std::string& name : names) {
      const Metric* metric = find(epochs[i], name);
      add(html, "<td>{}", metric != nullptr ? show(*metric) : "");
    }
  }
  return html + "</table></div></details>\n";
}

}  // namespace

std::string headline(const Page& page) {
  std::vector<Metric> metrics;
  if (!page.epochs.empty()) metrics = page.epochs.back().metrics;
  std::erase_if(metrics, [](const Metric& metric) { return metric.name == "epsilon"; });
  if (page.epsilon) metrics.push_back({"epsilon", *page.epsilon});
  std::string html = R"(<dl class="headline">)";
  for (const Metric& metric : metrics) {
    if (MetricName(metric.name).split == "train" || !std::isfinite(metric.value)) continue;
    if (is_of_one_class(metric.name)) continue;
    add(html, "<div><dt>{}<dd>{}</div>", escape(title_of(metric.name)), show_with_noise(metric));
  }
  return html + "</dl>\n";
}

std::string curves(const std::vector<Epoch>& epochs) {
  const std::vector<std::string> names = metric_names(epochs);
  if (names.empty()) return "";
  std::string html = R"(<div class="grid">)";
  std::vector<std::string> drawn;
  for (const std::string& name : names) {
    const std::string quantity = MetricName(name).quantity;
    if (std::ranges::count(drawn, quantity) > 0) continue;
    drawn.push_back(quantity);
    html += chart(epochs, names, quantity);
  }
  return html + "</div>" + table(epochs, names);
}

std::string metric_curves(const std::vector<MetricCurve>& curves) {
  std::string html;
  for (const auto& [title, across, up, points] : curves)
    html += unit_chart(title, across, up, points);
  return html.empty() ? "" : R"(<div class="grid">)" + html + "</div>";
}

std::string class_scores(const Page& page) {
  if (page.epochs.empty()) return "";
  std::vector<std::string> columns;
  std::map<size_t, std::map<std::string, std::string>> cells;  // by class
  for (const Metric& metric : page.epochs.back().metrics) {
    if (!is_of_one_class(metric.name)) continue;
    const size_t slash = metric.name.find('/');
    const std::string column = MetricName(metric.name.substr(0, slash)).quantity;
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
    cells[std::stoul(metric.name.substr(slash + 1))][column] = show_with_noise(metric);
  }
  if (cells.empty()) return "";
  std::string html = R"(<div class="wide"><table class="list"><tr><th>class)";
  for (const std::string& column : columns) add(html, "<th>{}", escape(title_of(column)));
  for (auto& [number, row] : cells) {
    add(html, "\n<tr><td>{}",
        number < page.class_names.size() ? escape(page.class_names[number])
                                         : std::to_string(number));
    for (const std::string& column : columns) add(html, "<td>{}", row[column]);
  }
  return html + "</table></div>\n";
}

}  // namespace tenon::reports
