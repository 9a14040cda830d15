// The cluster command.
#include <fmt/format.h>

#include <fstream>

#include "commands.hpp"
#include "console.hpp"
#include "points/npy_writer.hpp"
#include "points/output.hpp"
#include "points/setup.hpp"
#include "tenon/ranks.h"

namespace tenon::app {
namespace {

namespace fs = std::filesystem;

// Without a file, the column is the points' own.
struct LabelSource {
  std::string file;
  std::string column;
};

bool is_npy(const std::string& path) {
  std::error_code absent;
  std::string start(kNpyMagic.size(), 0);
  return fs::is_regular_file(path, absent) &&
         std::ifstream(path).read(start.data(), std::ssize(start)) && start == kNpyMagic;
}

LabelSource find_labels(const Arguments& arguments) {
  const std::string given = arguments.string("labels");
  if (given.empty()) return {};
  std::error_code absent;
  if (fs::exists(given, absent) && !fs::is_directory(given, absent)) return {given, ""};
  const size_t colon = given.rfind(':');
  const std::string file = given.substr(0, colon);
  if (fs::is_regular_file(file, absent)) {
    const bool own = fs::equivalent(file, arguments.operands()[0], absent);
    return {own ? "" : file, given.substr(colon + 1)};
  }
  // A .npy file has no named columns, so this can only have meant a file.
  if (is_npy(arguments.operands()[0])) return {file, ""};
  return {"", given};
}

bool starts_from_file(const Arguments& arguments) {
  const std::string init = arguments.string("init", "random");
  if (lower_case(init) == "random" || lower_case(init) == "k-means++") return false;
  std::error_code absent;
  require(fs::exists(init, absent), "--init takes k-means++, random or a file, and there is no '",
          init, "'.", suggest(init, {"k-means++", "random"}));
  require(arguments.integer("restarts", 1, INT64_MAX).value_or(1) == 1,
          "--restarts contradicts --init with a file: every start would be the same");
  return true;
}

// The flags come last, so that they win over --set.
Words clusterer_options(const Arguments& arguments) {
  Words options = arguments.all("set");
  const auto add = [&](const char* key, const auto& number) {
    if (number) options.push_back(fmt::format("{}={}", key, *number));
  };
  add("restarts", arguments.integer("restarts", 1, INT64_MAX));
  add("max_iterations", arguments.integer("max-iterations", 1, INT64_MAX));
  add("tolerance", arguments.real("tolerance"));
  if (arguments.has("init") && !starts_from_file(arguments)) {
    options.push_back("init=" + lower_case(arguments.string("init")));
  }
  return options;
}

Json describe(const tenon_cluster_result& result, bool scored) {
  Json report = describe_run(result);
  report.update({{"inertia", result.inertia},
                 {"iterations", result.iterations},
                 {"converged", result.converged != 0},
                 {"empty_clusters", result.empty_clusters}});
  print_line(fmt::format("result  inertia {:.7g}; {} after {} iteration{}", result.inertia,
                         result.converged != 0 ? "converged" : "stopped at the limit",
                         result.iterations, result.iterations == 1 ? "" : "s"));
  if (!scored) return report;
  report.update({{"accuracy", result.accuracy}, {"nmi", result.nmi}, {"ari", result.ari}});
  print_line(fmt::format("scores  accuracy {:.2f}%, NMI {:.4f}, ARI {:.4f}", result.accuracy * 100,
                         result.nmi, result.ari));
  return report;
}

void cluster(const Arguments& arguments) {
  Stopwatch stopwatch;
  Profile profile(arguments);
  profile.place_trace();
  const auto clusters = arguments.integer("clusters", 1, INT32_MAX);
  require(clusters.has_value(), "-k is missing: give the number of clusters");
  const tenon_metric metric = metric_of(arguments, "euclidean");
  const int64_t seed = arguments.integer("seed", 0, INT64_MAX).value_or(0);
  const std::string clusterer = lower_case(arguments.string("clusterer", "kmeans"));
  const Words options = clusterer_options(arguments);
  const tenon_session_options session = session_options(arguments);
  const LabelSource truth = find_labels(arguments);

  const Context context = load_plugins(arguments);
  const Points points = open_points(context, arguments, truth.file.empty() ? truth.column : "");
  const tenon_table& table = points.table();
  std::optional<Points> label_table;
  if (!truth.file.empty()) {
    label_table.emplace(context, tenon_table_request{.size = sizeof(tenon_table_request),
                                                     .path = truth.file.c_str(),
                                                     .label_column = truth.column.c_str(),
                                                     .labels_for = table.rows});
  }
  const int32_t* classes = label_table ? label_table->table().classes : table.classes;
  std::optional<Points> start;
  if (starts_from_file(arguments)) {
    const std::string file = arguments.string("init");
    start.emplace(context, tenon_table_request{sizeof(tenon_table_request), file.c_str()});
  }
  std::optional<OutputFolder> out;
  Words files;
  if (tenon_ranks_index() == 0) {
    out.emplace(arguments, arguments.string("out"), "cluster");
    const Words inputs{arguments.operands()[0], truth.file};
    files = {out->claim("labels.npy", inputs), out->claim("centroids.npy", inputs)};
  }
  const double load = stopwatch.lap();

  const ChosenDevice device(context, arguments);
  Json report = begin_report(device, points, metric);
  const std::vector<const char*> settings = c_strings(options);
  const Clustering clustering(device, {.size = sizeof(tenon_cluster_job),
                                       .points = points.get(),
                                       .clusters = *clusters,
                                       .metric = metric,
                                       .seed = seed,
                                       .clusterer = clusterer.c_str(),
                                       .options = settings.data(),
                                       .option_count = settings.size(),
                                       .start = start ? start->get() : nullptr,
                                       .classes = classes,
                                       .session = &session});
  if (!out) {
    auto unwritten = sized<tenon_cluster_result>();
    clustering.run(unwritten);
    finish(0);
  }
  NpyWriter label_file(files[0], "<i4", {table.rows});
  NpyWriter centroid_file(files[1], "<f4", {*clusters, table.columns});
  const double prepare = stopwatch.lap();

  std::vector<int32_t> labels(table.rows);
  std::vector<float> centroids(*clusters * table.columns);
  tenon_cluster_result result{sizeof(result), labels.data(), centroids.data()};
  clustering.run(result);
  report["seconds"] = {{"load", load}, {"prepare", prepare}, {"run", stopwatch.lap()}};
  label_file.write(labels);
  centroid_file.write(centroids);
  label_file.publish(out->replaces());
  centroid_file.publish(out->replaces());

  report.update({{"k", *clusters},
                 {"clusterer", clusterer},
                 {"options", Json::parse(result.options)},
                 {"seed", seed}});
  if (start) report["options"].update({{"init", arguments.string("init")}, {"restarts", 1}});
  std::string method = text("method  ", clusterer, ", k ", *clusters, ", seed ", seed);
  for (const auto& [key, value] : report["options"].items()) {
    method += text(", ", key, " ", value.is_string() ? value.get<std::string>() : value.dump());
  }
  print_line(method);
  if (result.ranks != nullptr) report.update(Json::parse(result.ranks));
  print_ranks(report);
  report.update(describe(result, classes != nullptr));
  end_report(arguments, profile, report, files);
  finish(0);
}

}  // namespace

Command cluster_command() {
  return {"cluster",
          "FILE",
          "Cluster the rows of a .npy or CSV file",
          "Clusters the rows of FILE, by k-means unless told otherwise, and writes labels.npy and\n"
          "centroids.npy. With --labels it also gives accuracy, NMI and ARI.\n\n"
          "  tenon cluster embeddings.npy -k 10 --metric cosine --labels classes.npy\n"
          "  tenon cluster flowers.csv -k 3 --labels species --out runs/flowers\n"
          "  tenon cluster huge.npy -k 1000 --clusterer minibatch_kmeans --set batch_size=8192",
          point_flags(
              {{"clusters,k", "K", "the number of clusters"},
               {"labels", "WHERE", "true classes, for scoring: a file, a column, or FILE:COLUMN"},
               {"metric", "NAME", "euclidean (the default) or cosine"},
               {"clusterer", "NAME", "kmeans (the default), minibatch_kmeans or a plugin's"},
               {"init", "HOW", "k-means++ (the default), random, or a file of K centroids"},
               {"restarts", "N", "searches, of which the best is kept; 10 by default"},
               {"max-iterations", "N", "300 by default for kmeans"},
               {"tolerance", "T", "stop once the squared move is this share of the variance; 1e-4"},
               {"set", "KEY=VALUE", "any option of the clusterer; may be repeated", true},
               {"seed", "N", "0 by default"},
               {"out", "DIR", "by default a new folder, such as embeddings-cluster"}}),
          cluster};
}

}  // namespace tenon::app
