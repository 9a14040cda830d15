#include "progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "console.hpp"
#include "privacy.hpp"

namespace tenon::app {
namespace {

constexpr double kBarInterval = 0.2;
constexpr double kLogInterval = 30;
constexpr const char* kMajorityShare = "test_majority_share";

// Such as "test_recall/3".
bool is_of_one_class(const std::string& name) { return name.find('/') != std::string::npos; }

std::string epoch_label(const tenon_progress& progress) {
  return fmt::format("epoch {:>{}}/{}", progress.epoch, std::to_string(progress.epochs).size(),
                     progress.epochs);
}

double extra(const tenon_progress& progress, const std::string& name) {
  for (size_t i = 0; i < progress.extra_count; ++i) {
    if (name == progress.extra_names[i]) return progress.extra_values[i];
  }
  return NAN;
}

std::string scores(const tenon_progress& progress, const char* split, double loss,
                   double accuracy) {
  const auto score = [&](const std::string& name, double value) {
    return format_score(name, value, extra(progress, text(split, "_", name, "_deviation")));
  };
  const std::string line = text(split, " loss ", score("loss", loss));
  return std::isnan(accuracy)
             ? line
             : fmt::format("{}  accuracy {:>6}", line, score("accuracy", accuracy));
}

std::string extras(const tenon_progress& progress) {
  std::string line;
  for (size_t i = 0; i < progress.extra_count; ++i) {
    const std::string name = progress.extra_names[i];
    if (std::isnan(progress.extra_values[i]) || name.ends_with("_deviation")) continue;
    if (name == kMajorityShare || is_of_one_class(name)) continue;
    const double deviation = extra(progress, name + "_deviation");
    line += text(name, " ", format_score(name, progress.extra_values[i], deviation), "  ");
  }
  return line;
}

std::string spent(double epsilon) {
  if (std::isnan(epsilon)) return "";
  return std::isinf(epsilon) ? "NOT PRIVATE  " : text("epsilon ", format_epsilon(epsilon), "  ");
}

double fraction_done(const tenon_progress& progress) {
  return static_cast<double>(progress.steps_done) /
         static_cast<double>(std::max<int64_t>(progress.total_steps, 1));
}

std::string time_left(const tenon_progress& progress) {
  const double done = fraction_done(progress);
  std::string percent = fmt::format("{:3.0f}%", std::floor(done * 100));
  if (done <= 0) return percent;
  return fmt::format("{}  {} left", percent, format_seconds(progress.seconds * (1 - done) / done));
}

std::string bar(const tenon_progress& progress, int columns) {
  const std::string label = epoch_label(progress);
  // The bar leaves room for the longest time, so that it keeps its width.
  const int width = std::min(40, columns - static_cast<int>(label.size()) - 27);
  std::string line = label + " ";
  if (width >= 5) {
    const std::string filled(static_cast<size_t>(fraction_done(progress) * width), '#');
    line += fmt::format("[{:.<{}}] ", filled, width);
  }
  // A line that wraps could not be erased.
  return (line + time_left(progress)).substr(0, columns - 1);
}

}  // namespace

std::string format_metric(const std::string& name, double value) {
  return text(name, " ", format_score(name, value, NAN));
}

std::string format_score(const std::string& name, double value, double deviation) {
  if (std::isnan(value)) return "n/a";
  const auto show = [&](double number) {
    return name.ends_with("accuracy") || name == kMajorityShare
               ? fmt::format("{:.2f}%", number * 100)
               : fmt::format("{:.4f}", number);
  };
  return std::isnan(deviation) ? show(value) : text(show(value), " +- ", show(deviation));
}

std::string format_test_scores(const Json& scores) {
  constexpr int64_t kMostOfClasses = 20;
  const auto score = [&](const std::string& name) {
    // JSON has null for what is not finite.
    const auto number = [&](const std::string& key) {
      return scores.value(key, Json()).is_number() ? scores.at(key).get<double>() : NAN;
    };
    return format_score(name, number(name), number(name + "_deviation"));
  };
  std::string line = "test ";
  if (!scores.at("test_accuracy").is_null()) {
    line += text("accuracy ", score("test_accuracy"), " (majority class ", score(kMajorityShare),
                 "), ");
  }
  line += "loss " + score("test_loss");
  std::string of_classes;
  int64_t count = 0;
  for (const auto& [name, value] : scores.items()) {
    const bool is_listed = name.starts_with("test_") && name != "test_loss" &&
                           name != "test_accuracy" && name != "test_samples" &&
                           name != kMajorityShare && !name.ends_with("_deviation");
    if (!is_listed) continue;
    (is_of_one_class(name) ? of_classes : line) += text(", ", name.substr(5), " ", score(name));
    count += is_of_one_class(name) ? 1 : 0;
  }
  return line + (count <= kMostOfClasses ? of_classes : "; --json has each class's scores");
}

double ProgressDisplay::interval() const {
  return terminal_width() > 0 ? kBarInterval : kLogInterval / 3;
}

void ProgressDisplay::show(const tenon_progress& progress) {
  const int columns = terminal_width();
  if (progress.epoch_end != 0) {
    print_line(fmt::format(
        "{}  {}  {}{}{}{}", epoch_label(progress),
        scores(progress, "train", progress.train_loss, progress.train_accuracy),
        std::isnan(progress.test_loss) && std::isnan(progress.test_accuracy)
            ? ""
            : scores(progress, "test", progress.test_loss, progress.test_accuracy) + "  ",
        extras(progress), spent(progress.epsilon), format_seconds(progress.seconds)));
    last_line_seconds_ = progress.seconds;
  } else if (columns == 0 && progress.seconds - last_line_seconds_ >= kLogInterval) {
    print_note(fmt::format("{}  step {} of {} {}", epoch_label(progress),
                           format_count(progress.steps_done), format_count(progress.total_steps),
                           time_left(progress)));
    last_line_seconds_ = progress.seconds;
  }
  if (columns > 0 && progress.steps_done < progress.total_steps) {
    show_status(bar(progress, columns));
  }
}

}  // namespace tenon::app
