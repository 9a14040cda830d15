#include "chart.hpp"

#include <algorithm>
#include <cmath>

#include "html.hpp"

namespace tenon::reports {
namespace {

constexpr double kMostTicks = 5;
constexpr size_t kMostDots = 30;
// Values that span more than this factor get a logarithmic axis.
constexpr double kWidestLinearRatio = 200;

struct Axis {
  double low = INFINITY;
  double high = -INFINITY;
  double step = 0;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }

  // 1, 2 or 5 times a power of ten.
  void choose_step(double least) {
    const double rough = std::max((high - low) / kMostTicks, least);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
  }

  void end_on_ticks() {
    constexpr double kRounding = 1e-9;
    high = std::ceil(high / step - kRounding) * step;
    low = std::floor(low / step + kRounding) * step;
    if (high - low < step / 2) (low > 0 ? low : high) += low > 0 ? -step : step;
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    const auto last = static_cast<int64_t>(std::floor(high / step + 0.01));
    for (auto i = static_cast<int64_t>(std::ceil(low / step - 0.01)); i <= last; ++i) {
      values.push_back(static_cast<double>(i) * step);
    }
    return values;
  }

  // From 0 to 100.
  double place(double value) const { return high > low ? 100 * (value - low) / (high - low) : 50; }
};

class Plot {
 public:
  Plot(const char* across, const std::vector<Line>& lines, bool fractions)
      : across_(across), fractions_(fractions) {
    for (const Line& line : lines) {
      for (const Point& point : line.points) {
        x_.include(point.x);
        y_.include(point.y);
      }
    }
    x_.choose_step(1);
    logarithmic_ = !fractions && y_.low > 0 && y_.high > kWidestLinearRatio * y_.low;
    if (logarithmic_) y_ = {std::log10(y_.low), std::log10(y_.high)};
    const double size = std::max(std::abs(y_.low), std::abs(y_.high));
    y_.choose_step(logarithmic_ || size == 0 ? 1 : size / (y_.low == y_.high ? 20 : 1000));
    y_.end_on_ticks();
  }

  // With both axes from 0 to 1.
  explicit Plot(std::string across)
      : across_(std::move(across)), x_{0, 1, 0.25}, y_{0, 1, 0.25}, fractions_(false) {}

  bool is_logarithmic() const { return logarithmic_; }

  void draw_axes(std::string& svg) const {
    for (const double tick : y_.ticks()) {
      add(svg,
          R"(<line x2="100%" y1="{0:.4g}%" y2="{0:.4g}%"/>)"
          R"(<text x="-7" y="{0:.4g}%" dy="4" text-anchor="end">{1}</text>)",
          100 - y_.place(tick), label(logarithmic_ ? std::pow(10, tick) : tick));
    }
    for (const double tick : x_.ticks()) {
      add(svg, R"(<text x="{:.4g}%" y="100%" dy="18" text-anchor="middle">{}</text>)",
          x_.place(tick), tick);
    }
    add(svg, R"(<text x="50%" y="100%" dy="34" text-anchor="middle">{}</text>)", across_);
  }

  void draw(std::string& svg, const Line& line) const {
    add(svg, R"(<g class="{}"><svg viewBox="0 0 100 100" preserveAspectRatio="none">)",
        escape(line.name));
    svg += R"(<polyline points=")";
    for (const Point& point : line.points) add(svg, "{:.4g},{:.3g} ", x_.place(point.x), y(point));
    svg += R"("/></svg>)";
    const size_t count = line.points.size();
    for (size_t i = count <= kMostDots ? 0 : count - 1; i < count; ++i) {
      const Point& point = line.points[i];
      add(svg, R"(<circle cx="{:.4g}%" cy="{:.3g}%" r="3"><title>{} {:g}: {}</title></circle>)",
          x_.place(point.x), y(point), across_, point.x, label(point.y));
    }
    svg += "</g>";
  }

 private:
  double y(const Point& point) const {
    return 100 - y_.place(logarithmic_ ? std::log10(point.y) : point.y);
  }

  std::string label(double value) const {
    return fractions_ ? fmt::format("{:.4g}%", 100 * value) : fmt::format("{:.4g}", value);
  }

  std::string across_;  // as HTML
  Axis x_;
  Axis y_;
  bool fractions_;
  bool logarithmic_ = false;
};

}  // namespace

std::string line_chart(const std::string& title, const char* across, const std::vector<Line>& lines,
                       bool fractions) {
  const Plot plot(across, lines, fractions);
  std::string html = fmt::format("<figure><figcaption><b>{}</b>{}", escape(title),
                                 plot.is_logarithmic() ? "<span>log scale</span>" : "");
  for (const Line& line : lines) {
    if (!line.name.empty()) add(html, R"(<span class="key {0}">{0}</span>)", escape(line.name));
  }
  add(html, R"(</figcaption><div class="plot"><svg role="img" aria-label="{} by {}">)",
      escape(title), across);
  plot.draw_axes(html);
  for (const Line& line : lines) plot.draw(html, line);
  return html + "</svg></div></figure>\n";
}

std::string unit_chart(const std::string& title, const std::string& across, const std::string& up,
                       const std::vector<Point>& points) {
  const Plot plot(escape(across));
  std::string html =
      fmt::format(R"(<figure><figcaption><b>{0}</b><span>{1}</span></figcaption><div class="plot">)"
                  R"(<svg role="img" aria-label="{0}: {1} by {2}">)"
                  R"(<line class="chance" y1="100%" x2="100%"/>)",
                  escape(title), escape(up), escape(across));
  plot.draw_axes(html);
  plot.draw(html, {"", points});
  return html + "</svg></div></figure>\n";
}

}  // namespace tenon::reports
