#include "base/run_files/records.hpp"

#include "base/file.hpp"

namespace tenon::runs {
namespace {

constexpr int kMaxDepth = 8;
constexpr uint64_t kMaxFileBytes = uint64_t{64} << 20;
// Far beyond any run, and far from overflowing a sum.
constexpr uint64_t kMaxCount = uint64_t{1} << 50;

void expect(bool holds, const char* fault) {
  if (!holds) throw std::invalid_argument(fault);
}

// The library copies and prints by recursion, and its parser's callbacks take quadratic time.
bool is_shallow(const Record& record, int levels) {
  if (!record.is_structured()) return true;
  return levels > 0 && std::all_of(record.begin(), record.end(), [&](const Record& item) {
           return is_shallow(item, levels - 1);
         });
}

// JSON has null for both NaN and infinity.
Record describe_real(double value) {
  if (!std::isinf(value)) return value;
  return value > 0 ? "inf" : "-inf";
}

double parse_real(const Record& value) {
  if (value.is_string()) return value == "inf" ? INFINITY : -INFINITY;
  return value.is_null() ? NAN : value.get<double>();
}

constexpr double Epoch::* kEpochReals[] = {&Epoch::seconds,        &Epoch::train_loss,
                                           &Epoch::train_accuracy, &Epoch::test_loss,
                                           &Epoch::test_accuracy,  &Epoch::epsilon};
constexpr std::pair<const char*, double History::*> kTimes[] = {
    {"seconds", &History::seconds},
    {"train_seconds", &History::train_seconds},
    {"evaluate_seconds", &History::evaluate_seconds},
    {"save_seconds", &History::save_seconds},
    {"busy_seconds", &History::busy_seconds}};

// A flat list: the step, kEpochReals, and then each extra metric's name and value.
Record describe_epoch(const Epoch& epoch) {
  Record row = Record::array({epoch.step});
  for (const auto field : kEpochReals) row.push_back(describe_real(epoch.*field));
  for (const auto& [name, value] : epoch.extra) {
    row.push_back(name);
    row.push_back(describe_real(value));
  }
  return row;
}

Epoch parse_epoch(const Record& row, int64_t number) {
  size_t next = 0;
  Epoch epoch{.number = number, .step = count_of(row.at(next++))};
  for (const auto field : kEpochReals) epoch.*field = parse_real(row.at(next++));
  for (; next < row.size(); next += 2) {
    epoch.extra.push_back({row.at(next).get<std::string>(), parse_real(row.at(next + 1))});
  }
  return epoch;
}

}  // namespace

void read_record(std::string_view json, const std::string& name,
                 const std::function<void(const Record&)>& read) {
  try {
    const Record record = Record::parse(json, nullptr, false);
    expect(record.is_object(), "its JSON is not valid");
    expect(is_shallow(record, kMaxDepth), "its JSON nests too deep");
    read(record);
  } catch (const Record::exception& error) {
    fail(TENON_ERROR_INPUT, name, " is damaged: ", error.what());
  } catch (const std::invalid_argument& error) {
    fail(TENON_ERROR_INPUT, name, " is damaged: ", error.what());
  }
}

void read_record_file(const std::string& path, const char* format, uint64_t version,
                      const std::function<void(const Record&)>& read) {
  const files::InputFile file(path);
  require(file.size() <= kMaxFileBytes, path, " has ", file.size(), " bytes, and the limit is ",
          kMaxFileBytes >> 20, " MiB");
  read_record(file.read(0, file.size()), path, [&](const Record& record) {
    require(record.value("format", "") == format, path, " is not in the format ", format);
    require_version(count_of(record.at("version")), version, path);
    read(record);
  });
}

void require_version(uint64_t found, uint64_t known, const std::string& name) {
  require(found <= known, name, " was written by a newer Tenon: its format version is ", found,
          ", and this one reads version ", known);
}

int64_t count_of(const Record& number) {
  expect(number.is_number_unsigned() && number.get<uint64_t>() <= kMaxCount,
         "a count is not a whole number from 0 to 2^50");
  return number.get<int64_t>();
}

History parse_history(const Record& history) {
  History parsed;
  for (const Record& row : history.at("epochs")) {
    parsed.epochs.push_back(parse_epoch(row, std::ssize(parsed.epochs) + 1));
  }
  for (const Record& curve : history.value("curves", Record::array())) {
    parsed.curves.push_back({curve.at("metric"), curve.at("title"), curve.at("x_name"),
                             curve.at("y_name"), curve.at("x"), curve.at("y")});
    expect(curve.at("x").size() == curve.at("y").size(), "a curve's axes differ in length");
  }
  parsed.steps_done = count_of(history.at("steps_done"));
  parsed.drawn_rows = count_of(history.at("drawn_rows"));
  if (history.contains("unspent_steps"))
    parsed.unspent_steps = count_of(history.at("unspent_steps"));
  if (history.contains("scored_step")) parsed.scored_step = count_of(history.at("scored_step"));
  for (const auto& [key, field] : kTimes) history.at(key).get_to(parsed.*field);
  return parsed;
}

Record describe_history(const History& history) {
  Record described{{"epochs", Record::array()},
                   {"steps_done", history.steps_done},
                   {"drawn_rows", history.drawn_rows},
                   {"unspent_steps", history.unspent_steps}};
  for (const Epoch& epoch : history.epochs) described["epochs"].push_back(describe_epoch(epoch));
  for (const auto& [key, field] : kTimes) described[key] = history.*field;
  if (history.scored_step > 0) described["scored_step"] = history.scored_step;
  if (!history.curves.empty()) described["curves"] = describe_curves(history.curves);
  return described;
}

Record describe_curves(const std::vector<Curve>& curves) {
  Record described = Record::array();
  for (const auto& [metric, title, x_name, y_name, x, y] : curves) {
    described.push_back({{"metric", metric},
                         {"title", title},
                         {"x_name", x_name},
                         {"y_name", y_name},
                         {"x", x},
                         {"y", y}});
  }
  return described;
}

std::vector<PrivacyPhase> parse_phases(const Record& phases) {
  expect(phases.is_array(), "its phases are not a list");
  std::vector<PrivacyPhase> parsed;
  uint64_t steps = 0;
  for (const Record& phase : phases) {
    parsed.push_back({phase.at("sample_rate").get<double>(),
                      phase.at("noise_multiplier").get<double>(), count_of(phase.at("steps"))});
    steps += parsed.back().steps;
    expect(steps <= kMaxCount, "its phases have over 2^50 steps");
  }
  return parsed;
}

Record describe_phases(const std::vector<PrivacyPhase>& phases) {
  Record described = Record::array();
  for (const auto& [rate, noise, steps] : phases) {
    described.push_back({{"sample_rate", rate}, {"noise_multiplier", noise}, {"steps", steps}});
  }
  return described;
}

}  // namespace tenon::runs
