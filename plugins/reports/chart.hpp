// A line chart that takes any width, while its lettering keeps its size.
#pragma once

#include <string>
#include <vector>

namespace tenon::reports {

struct Point {
  double x = 0;
  double y = 0;
};

struct Line {
  std::string name;           // "train", "test" or empty
  std::vector<Point> points;  // at least one; finite, and in the order of their x
};

// `across` is a literal, and names the x axis, which counts something.
// `fractions` shows the values as percentages.
std::string line_chart(const std::string& title, const char* across, const std::vector<Line>& lines,
                       bool fractions);

// A curve whose axes both run from 0 to 1, over the diagonal. The names may be any text.
std::string unit_chart(const std::string& title, const std::string& across, const std::string& up,
                       const std::vector<Point>& points);

}  // namespace tenon::reports
