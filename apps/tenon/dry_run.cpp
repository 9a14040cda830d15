#include "dry_run.hpp"

#include <fmt/ranges.h>

#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "console.hpp"

namespace tenon::app {
namespace {

using Row = std::array<std::string, 6>;

std::string kernel_list(const Json& kernels) {
  std::vector<std::string> names;
  for (const Json& kernel : kernels) {
    std::string name = kernel.at("op");
    if (name.starts_with("tenon.")) name.erase(0, name.find('.') + 1);
    if (kernel.at("count") > 1) name = text(kernel.at("count").get<int64_t>(), " x ", name);
    if (!kernel.at("method").is_null()) name += " (" + kernel.value("method", "") + ")";
    names.push_back(name);
  }
  return names.empty() ? "fused" : fmt::format("{}", fmt::join(names, ", "));
}

std::string updated_by(const Json& layer) {
  if (layer.at("frozen")) return "frozen";
  std::set<std::string> groups;
  for (const Json& tensor : layer.at("tensors")) {
    if (!tensor.at("trained")) continue;
    groups.insert(tensor.at("group").is_null() ? "main" : tensor.at("group").dump());
  }
  return fmt::format("{}", fmt::join(groups, ", "));
}

void print_layer_plan(const Json& report) {
  std::vector<Row> rows{{"layer", "type", "output", "parameters", "group", "kernels"}};
  for (const Json& layer : report.at("layers")) {
    const int64_t parameters = layer.at("parameters");
    rows.push_back({std::string(2 * layer.at("depth").get<size_t>(), ' ') + layer.value("name", ""),
                    layer.value("type", ""),
                    fmt::format("{}", fmt::join(layer.at("output_shape").get<Shape>(), " x ")),
                    parameters > 0 ? format_count(parameters) : "", updated_by(layer),
                    kernel_list(layer.at("kernels"))});
  }
  rows.push_back({"the rest", "", "", "", "", kernel_list(report.at("other_kernels"))});
  std::array<size_t, 6> widths{};
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    print_line(fmt::format("{:{}}  {:{}}  {:{}}  {:>{}}  {:{}}  {}", row[0], widths[0], row[1],
                           widths[1], row[2], widths[2], row[3], widths[3], row[4], widths[4],
                           row[5]));
  }
}

void print_memory(const Json& memory) {
  const std::pair<const char*, const char*> parts[] = {{"data", "data_bytes"},
                                                       {"model", "model_bytes"},
                                                       {"optimizer", "optimizer_bytes"},
                                                       {"gradient sums", "gradient_bytes"},
                                                       {"temporaries", "temporary_bytes"},
                                                       {"other", "other_bytes"},
                                                       {"total", "total_bytes"},
                                                       {"available", "available_bytes"}};
  print_line("memory");
  for (const auto& [title, key] : parts) {
    print_line(fmt::format("  {:14}{:>11}", title, format_bytes(memory.at(key))));
  }
  print_line(memory.at("fits") ? "the job fits"
                               : "the job does not fit: " + memory.value("shortfall", ""));
}

}  // namespace

void print_fitting(const Json& report) {
  if (report.contains("micro_batch") && !report.contains("privacy")) {
    print_line(text("steps   add up micro-batches of ", format_count(report.at("micro_batch"))));
  }
  if (report.contains("recomputed")) {
    print_line("memory  the activations do not fit on the device, and are recomputed");
  }
  const auto streamed = report.at("streamed").get<std::vector<std::string>>();
  if (streamed.empty()) return;
  print_line(fmt::format("memory  the {} inputs do not fit on the device, and stream from the host",
                         fmt::join(streamed, " and ")));
}

void print_plan(const Json& report) {
  print_line("");
  print_layer_plan(report);
  print_line("");
  print_memory(report.at("memory"));
}

}  // namespace tenon::app
