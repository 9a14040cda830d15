#include "points/setup.hpp"

#include <fmt/ranges.h>
#include <sys/resource.h>

#include <array>

#include "console.hpp"

namespace tenon::app {
namespace {

// In the order of their numbers, from 1.
constexpr std::array kMetrics{"euclidean", "cosine", "inner_product"};
constexpr std::array kPrecisions{"fp32", "tf32", "bf16"};

int32_t choose(std::span<const char* const> names, const char* flag, const std::string& given) {
  const auto found = std::ranges::find(names, lower_case(given));
  require(found != names.end(), "--", flag, " takes ", fmt::format("{}", fmt::join(names, " or ")),
          ", not '", given, "'");
  return static_cast<int32_t>(found - names.begin()) + 1;
}

OpenDevice open_device(const Context& context, const TrainerOptions& options) {
  try {
    return {context.get(), options.device, options.threads};
  } catch (const Error& error) {
    fail_with_advice(context, options, error);
  }
}

tenon_table open_table(const Context& context, const tenon_table_request& request) {
  auto table = sized<tenon_table>();
  check(tenon_table_open(context.get(), &request, &table));
  return table;
}

// Tenon's own methods are exact at any precision.
bool heeds_precision(const Json& report) {
  const std::string clusterer = report.value("clusterer", "kmeans");
  return clusterer != "kmeans" && clusterer != "minibatch_kmeans";
}

uint64_t peak_host_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<uint64_t>(usage.ru_maxrss) * 1024;
}

}  // namespace

std::vector<Flag> point_flags(std::initializer_list<Flag> own) {
  std::vector<Flag> flags = own;
  flags.insert(flags.end(), kDialectFlags.begin(), kDialectFlags.end());
  flags.insert(
      flags.end(),
      {{"overwrite", nullptr, "allow --out to replace an earlier run's files"},
       {"ignore", "COLUMN", "leave out a CSV column, by name or number; may be repeated", true},
       {"id", "COLUMN", "a column that names each row in rows.csv, and is no coordinate"},
       {"header", "yes|no", "whether a CSV file has a header, where that is in doubt"},
       {"device", "DEVICE",
        "auto (the default), cpu, cuda or cuda:N; a named device never falls back to another"},
       {"precision", "NAME", "fp32 or tf32, for a plugin's clusterer; the rest is always exact"},
       {"threads", "N", "CPU threads; by default, as many as this process is allowed"},
       {"max-memory", "SIZE",
        "the most device memory to use, such as 1GiB; more rows are streamed"},
       {"no-replay", nullptr, "enqueue every kernel of a plugin's clusterer anew, for debugging"},
       kProfileFlag,
       kTraceFlag});
  return flags;
}

tenon_metric cluster_metric(const Arguments& arguments) {
  return choose(std::span(kMetrics).first(2), "metric", arguments.string("metric", "euclidean"));
}

tenon_metric search_metric(const Arguments& arguments) {
  return choose(kMetrics, "metric", arguments.string("metric", "cosine"));
}

const char* metric_name(tenon_metric metric) { return kMetrics.at(metric - 1); }
const char* precision_name(tenon_precision precision) { return kPrecisions.at(precision - 1); }

tenon_session_options session_options(const Arguments& arguments) {
  auto options = sized<tenon_session_options>();
  if (arguments.has("precision")) {
    options.precision =
        choose(std::span(kPrecisions).first(2), "precision", arguments.string("precision"));
  }
  options.no_replay = arguments.has("no-replay") ? 1 : 0;
  options.max_memory = arguments.bytes("max-memory").value_or(0);
  return options;
}

std::vector<const char*> c_strings(const Words& words) {
  std::vector<const char*> strings(words.size());
  std::ranges::transform(words, strings.begin(), [](const auto& word) { return word.c_str(); });
  return strings;
}

Points::Points(std::string name, const tenon_table& table)
    : name_(std::move(name)), table_(table), rows_{sizeof(rows_), name_.c_str(), table.rows,
                                                   table.columns, table.read,    table.self,
                                                   nullptr,       table.element, table.values} {}

Points::Points(const Context& context, const tenon_table_request& request)
    : Points(request.path, open_table(context, request)) {}

Words Points::column_names() const {
  if (table_.column_names == nullptr) return {};
  return {table_.column_names, table_.column_names + table_.columns};
}

PointColumns point_columns(const Arguments& arguments) {
  constexpr std::array kAnswers{"yes", "no"};
  PointColumns columns{.ignored = arguments.all("ignore"),
                       .id = arguments.string("id"),
                       .encoding = arguments.string("encoding"),
                       .decimal = arguments.string("decimal"),
                       .thousands = arguments.string("thousands"),
                       .threads = trainer_options(arguments).threads};
  if (arguments.has("header")) {
    columns.header = choose(kAnswers, "header", arguments.string("header")) == 1 ? 1 : -1;
  }
  return columns;
}

std::unique_ptr<const Points> open_points(const Context& context, const std::string& file,
                                          const PointColumns& columns) {
  const std::vector<const char*> ignored = c_strings(columns.ignored);
  tenon_table_request request{sizeof(request), file.c_str(), columns.label.c_str(), ignored.data(),
                              ignored.size()};
  request.id_column = columns.id.c_str();
  request.encoding = columns.encoding.c_str();
  request.decimal = columns.decimal.c_str();
  request.thousands = columns.thousands.c_str();
  request.header = columns.header;
  request.threads = columns.threads;
  std::vector<const char*> wanted;
  if (columns.wanted) {
    wanted = c_strings(*columns.wanted);
    request.wanted_count = wanted.size();
    wanted.push_back(nullptr);  // so that an empty list is not null
    request.wanted_columns = wanted.data();
  }
  return std::make_unique<const Points>(context, request);
}

ChosenDevice::ChosenDevice(const Context& context, const Arguments& arguments)
    : context_(context.get()), device_(open_device(context, trainer_options(arguments))) {
  const AttrsView facts = device_.facts();
  report_ = {{"backend", facts.string("backend")},
             {"device", facts.string("id")},
             {"device_name", facts.string("name")},
             {"reason", facts.string("reason")}};
  const TrainerOptions options = trainer_options(arguments);
  require_allocated_gpu(context, options, report_);
  report_["reason"] = device_reason(context, options, report_);
}

double Stopwatch::lap() {
  const auto earlier = std::exchange(last_, std::chrono::steady_clock::now());
  return std::chrono::duration<double>(last_ - earlier).count();
}

Json begin_report(const ChosenDevice& device, const Points& points, tenon_metric metric) {
  Json report = device.report();
  const tenon_table& table = points.table();
  report.update(
      {{"rows", table.rows}, {"columns", table.columns}, {"metric", metric_name(metric)}});
  print_line(text("device  ", report.value("device", ""), " (", report.value("device_name", ""),
                  "), because ", report.value("reason", "")));
  print_line(text("data    ", format_count(table.rows), " x ", format_count(table.columns), ", by ",
                  metric == TENON_METRIC_INNER_PRODUCT ? "inner product"
                                                       : text(metric_name(metric), " distance")));
  return report;
}

void end_report(const Arguments& arguments, const Profile& profile, Json report,
                const Words& files) {
  report.update({{"peak_host_bytes", peak_host_bytes()}, {"files", files}});
  const auto phase = [&](const char* name) {
    return text(name, " ", format_seconds(report.at("seconds").at(name)));
  };
  print_line(text("time    ", phase("load"), ", ", phase("prepare"), ", ", phase("run"),
                  heeds_precision(report) ? ", at " + report.value("precision", "") : ""));
  print_line(text("memory  peak ", format_bytes(report.at("peak_host_bytes")), " in the process, ",
                  format_bytes(report.at("peak_device_bytes")), " of tensors on the device",
                  report.value("streamed", false) ? ", with the rows streamed" : ""));
  print_line(fmt::format("files   {}", fmt::join(files, ", ")));
  profile.finish(report);
  if (arguments.has("json")) print_json(report);
}

}  // namespace tenon::app
