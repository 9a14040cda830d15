#include "describe.hpp"

#include <nlohmann/json.hpp>

#include "guarantee.hpp"
#include "html.hpp"

namespace tenon::reports {
namespace {

using Json = nlohmann::ordered_json;

std::string ending(const Json& summary) {
  const std::string status = summary.at("status");
  const int64_t epochs = summary.at("epochs");
  const std::string all = fmt::format("{} epoch{}", grouped(epochs), epochs == 1 ? "" : "s");
  if (status == "finished") return "Finished after " + all;
  const std::string done = fmt::format("{} of {}", grouped(summary.at("epochs_done")), all);
  if (status == "stopped_early") return "Stopped early after " + done;
  if (status == "running") return "Unfinished: its latest checkpoint has " + done;
  if (status == "interrupted") return "Interrupted after " + done + "; --resume continues it";
  return status == "diverged" ? "Diverged" : "Failed";
}

constexpr const char* kPrivacyNote =
    "A private run: the metrics of its training and held-out rows have noise, whose deviations are "
    "in metrics.jsonl. A separate test set is shown only if the recipe declares it public.";

std::vector<Fact> facts(const Json& summary) {
  std::vector<Fact> list;
  const auto fact = [&](const char* name, const Json& object, const char* key, const auto& show) {
    if (object.contains(key)) list.push_back({name, show(object.at(key))});
  };
  const auto as_text = [](const std::string& value) { return value; };
  const auto as_real = [](double value) { return fmt::format("{:g}", value); };
  const auto as_size = [](double bytes) { return fmt::format("{:.1f} MiB", bytes / (1 << 20)); };
  const Json& attempts = summary.at("attempts");
  const Json& data = summary.at("data");
  fact("device", attempts.back(), "device_name", as_text);
  fact("precision", attempts.back(), "precision", as_text);
  fact("parameters", summary, "parameters", grouped);
  fact("training rows", data, "train_samples", grouped);
  fact("test rows", data, "test_samples", grouped);
  fact("steps", summary, "steps_done", grouped);
  fact("best epoch", summary.value("best", Json::object()), "epoch", grouped);
  fact("delta", summary, "delta", as_real);
  if (attempts.size() > 1) list.push_back({"attempts", grouped(std::ssize(attempts))});
  fact("peak device memory", summary, "peak_device_bytes", as_size);
  fact("peak host memory", summary, "peak_host_bytes", as_size);
  fact("Tenon", summary, "tenon", as_text);
  return list;
}

Confusion confusion_of(const tenon_confusion& given) {
  return {given.classes, {given.counts, given.counts + given.classes * given.classes}};
}

Clusters clusters_of(const tenon_embedding_sample& given) {
  Clusters sample{given.columns,
                  {given.values, given.values + given.rows * given.columns},
                  {given.clusters, given.clusters + given.rows},
                  {given.names, given.names + given.rows},
                  {}};
  const int64_t bytes = given.height * given.width * given.channels;
  for (int64_t row = 0; given.pixels != nullptr && row < given.rows; ++row) {
    const uint8_t* first = given.pixels + row * bytes;
    sample.images.push_back({given.height, given.width, given.channels, {first, first + bytes}});
  }
  return sample;
}

}  // namespace

std::vector<Epoch> epochs_of(std::span<const char* const> lines) {
  std::vector<Epoch> epochs;
  for (const char* json : lines) {
    const Json line = Json::parse(json);
    Epoch& epoch = epochs.emplace_back(Epoch{line.at("epoch"), {}});
    for (const auto& [name, value] : line.items()) {
      // The integers are the version, the epoch and the step. What is not finite is null.
      if (!value.is_number_float() || name == "seconds" || name.ends_with("_deviation")) continue;
      const Json deviation = line.value(name + "_deviation", Json());
      epoch.metrics.push_back({name, value, deviation.is_number() ? deviation.get<double>() : 0});
    }
  }
  return epochs;
}

Page page_of(RunReport run) {
  const Json summary = Json::parse(run->summary);
  const std::string status = summary.at("status");
  Page page{.title = summary.at("recipe"),
            .ending = ending(summary),
            .finished = status == "finished" || status == "stopped_early",
            .facts = facts(summary),
            .epochs = epochs_of(run.epochs()),
            .class_names = summary.at("data").at("classes"),
            .recipe = run->recipe};
  for (const Json& given : summary.value("curves", Json::array())) {
    MetricCurve& curve = page.metric_curves.emplace_back(
        MetricCurve{given.at("title"), given.at("x_name"), given.at("y_name"), {}});
    for (size_t i = 0; i < given.at("x").size(); ++i) {
      curve.points.push_back({given.at("x").at(i), given.at("y").at(i)});
    }
  }
  if (run->confusion != nullptr) page.confusion = confusion_of(*run->confusion);
  if (run->embeddings != nullptr) page.clusters = clusters_of(*run->embeddings);
  if (summary.contains("error") && status != "interrupted")
    page.notes.push_back(summary.at("error"));
  if (summary.value("epsilon", Json()).is_number())
    page.epsilon = summary.at("epsilon").get<double>();
  page.guarantee = guarantee_section(summary);
  if (summary.at("private")) page.notes.emplace_back(kPrivacyNote);
  if (summary.contains("reason"))
    page.notes.emplace_back("These settings give no privacy guarantee.");
  const Json seconds = summary.value("seconds", Json::object());
  for (const auto& [name, value] : seconds.items()) page.phase_seconds.push_back({name, value});
  return page;
}

}  // namespace tenon::reports
