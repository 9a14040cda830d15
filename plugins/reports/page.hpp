// A run as one HTML page that needs no other file. It shows all that it is given: the host leaves
// out what a private run must keep to itself.
#pragma once

#include <optional>

#include "chart.hpp"
#include "epoch.hpp"

namespace tenon::reports {

struct Fact {
  std::string name;
  std::string value;
};

struct Confusion {
  int64_t classes = 0;
  std::vector<int64_t> counts;  // [true class, predicted class]
};

// Such as a ROC curve, which a metric gave.
struct MetricCurve {
  std::string title;
  std::string across;
  std::string up;
  std::vector<Point> points;
};

// Channels-last bytes, with one channel or three.
struct Image {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  std::vector<uint8_t> pixels;
};

// A sample of the test rows.
struct Clusters {
  int64_t dimensions = 0;
  std::vector<float> embeddings;  // [rows, dimensions]
  std::vector<int32_t> clusters;
  std::vector<std::string> rows;  // their numbers, or their files
  std::vector<Image> images;      // one for each row, or none
};

struct Page {
  std::string title;
  std::string ending;  // a few words on how the run ended
  bool finished = false;
  std::vector<std::string> notes;
  std::vector<Fact> facts;
  std::vector<Epoch> epochs;
  std::vector<Metric> phase_seconds;
  std::vector<std::string> class_names;  // a class without one shows its number
  std::optional<Confusion> confusion;
  std::optional<Clusters> clusters;
  std::string recipe;
  std::vector<MetricCurve> metric_curves{};
  std::optional<double> epsilon{};  // so far, which may be more than at the last epoch's end
  std::string guarantee{};          // a section, as HTML
};

std::string render(const Page& page);

}  // namespace tenon::reports
