#include "bench/points.hpp"

#include <fmt/ranges.h>

#include <array>
#include <filesystem>
#include <numeric>
#include <random>
#include <ranges>

#include "bench/timing.hpp"
#include "console.hpp"
#include "points/setup.hpp"

namespace tenon::app {
namespace {

constexpr auto kWorkloads = std::to_array<PointWorkload>({
    {"kmeans-tiny", 150, 4, 3, 1},
    {"kmeans-once", 70'000, 512, 10, 1},
    {"kmeans-epoch", 70'000, 512, 10, 10},
    {"kmeans-wide", 70'000, 128, 1000, 1},
    {"kmeans-large", 1'000'000, 128, 1024, 1},
    {"kmeans-text", 1'000'000, 768, 1000, 1},
    {"kmeans-many", 200'000, 384, 10'000, 1},
    {"knn", 70'000, 128, 20, 0, TENON_METRIC_COSINE},
    {"knn-text", 200'000, 768, 15, 0},
    {"knn-space", 300'000, 3, 10, 0},
});

struct GaussianRows {
  int64_t columns;
  std::vector<float> values;
};

tenon_table gaussian_table(int64_t rows, int64_t columns, int64_t seed) {
  auto drawn =
      std::make_unique<GaussianRows>(GaussianRows{columns, std::vector<float>(rows * columns)});
  std::mt19937_64 random(seed);
  std::normal_distribution<float> normal;
  for (float& value : drawn->values) value = normal(random);

  tenon_table table{.size = sizeof(table),
                    .rows = rows,
                    .columns = columns,
                    .element = TENON_ELEMENT_F32,
                    .values = drawn->values.data()};
  table.self = drawn.release();
  table.read = [](void* self, int64_t first, int64_t count, double* values) -> tenon_status {
    const auto& own = *static_cast<GaussianRows*>(self);
    std::copy_n(own.values.begin() + first * own.columns, count * own.columns, values);
    return TENON_OK;
  };
  table.close = [](void* self) { delete static_cast<GaussianRows*>(self); };
  return table;
}

double median_seconds(int64_t repeats, const auto& work) {
  std::vector<double> seconds(repeats);
  for (double& one : seconds) {
    Stopwatch stopwatch;
    work();
    one = stopwatch.lap();
  }
  return median(seconds);
}

// Whole calls, each with a job of its own.
template <class Prepared, class Job, class Result>
Json time_calls(const ChosenDevice& device, const Job& job, Result& result, int64_t repeats) {
  const auto call = [&] { Prepared(device, job).run(result); };
  const double first = median_seconds(1, call);
  const double steady = median_seconds(repeats, call);
  Json timing = describe_run(result);
  timing.update({{"first_s", first}, {"steady_s", steady}});
  return timing;
}

// Runs of one job, whose rows are on the device by then.
template <class Prepared, class Job, class Result>
double time_runs(const ChosenDevice& device, const Job& job, Result result, int64_t repeats) {
  const Prepared prepared(device, job);
  prepared.run(result);
  return median_seconds(repeats, [&] { prepared.run(result); });
}

Json time_kmeans(const PointWorkload& workload, const ChosenDevice& device, const Points& points,
                 const Arguments& arguments, int64_t repeats) {
  const Words options{"init=random", text("restarts=", workload.restarts), "max_iterations=20",
                      "tolerance=0"};
  const std::vector<const char*> settings = c_strings(options);
  const tenon_session_options session = session_options(arguments);
  const tenon_cluster_job job{.size = sizeof(job),
                              .points = points.get(),
                              .clusters = workload.k,
                              .metric = workload.metric,
                              .seed = arguments.integer("seed", 0, INT64_MAX).value_or(0),
                              .clusterer = "kmeans",
                              .options = settings.data(),
                              .option_count = settings.size(),
                              .session = &session};
  std::vector<float> centroids(workload.k * workload.columns);
  std::vector<int32_t> labels(points.table().rows);
  tenon_cluster_result result{sizeof(result), labels.data(), centroids.data()};
  Json timing = time_calls<Clustering>(device, job, result, repeats);
  // Like the rows, the labels then stay on the device.
  result.labels = nullptr;
  timing.update({{"run_s", time_runs<Clustering>(device, job, result, repeats)},
                 {"restarts", workload.restarts},
                 {"inertia", result.inertia},
                 {"iterations", result.iterations}});
  return timing;
}

Json time_search(const PointWorkload& workload, const ChosenDevice& device, const Points& points,
                 const Arguments& arguments, int64_t repeats) {
  const tenon_session_options session = session_options(arguments);
  const tenon_neighbors_job job{sizeof(job), points.get(), workload.k, workload.metric, &session};
  std::vector<int64_t> indices(points.table().rows * workload.k);
  std::vector<float> distances(indices.size());
  tenon_neighbors_result result{sizeof(result), indices.data(), distances.data()};
  Json timing = time_calls<Neighbors>(device, job, result, repeats);
  const double total = std::accumulate(distances.begin(), distances.end(), 0.0);
  timing.update({{"run_s", time_runs<Neighbors>(device, job, result, repeats)},
                 {"mean_distance", total / static_cast<double>(distances.size())},
                 {"rechecked_rows", result.rechecked_rows}});
  return timing;
}

}  // namespace

const PointWorkload* find_point_workload(const std::string& name, const Arguments& arguments) {
  const auto* found = std::ranges::find(kWorkloads, lower_case(name), &PointWorkload::name);
  if (found == kWorkloads.end()) {
    const bool is_like_one =
        lower_case(name).starts_with("kmeans") || lower_case(name).starts_with("knn");
    const auto names = kWorkloads | std::views::transform(&PointWorkload::name);
    require(!is_like_one || std::filesystem::exists(name), "there is no file or workload '", name,
            "'; choose from ", fmt::format("{}", fmt::join(names, ", ")));
    return nullptr;
  }
  for (const char* flag : {"data", "set"}) {
    require(!arguments.has(flag), name, " is fixed work on random points, so leave out --", flag);
  }
  return found;
}

Json time_points(const PointWorkload& workload, const Context& context, const Arguments& arguments,
                 int64_t repeats) {
  const ChosenDevice device(context, arguments);
  const int64_t rows = arguments.integer("rows", 1, INT32_MAX).value_or(workload.rows);
  const int64_t seed = arguments.integer("seed", 0, INT64_MAX).value_or(0);
  const Points points(workload.name, gaussian_table(rows, workload.columns, seed));
  Json result = (workload.restarts > 0 ? time_kmeans : time_search)(workload, device, points,
                                                                    arguments, repeats);
  const Json& chosen = device.report();
  result.update({{"backend", chosen.at("backend")},
                 {"device", chosen.at("backend")},
                 {"device_name", chosen.at("device_name")},
                 {"repeats", repeats},
                 {"rows", rows},
                 {"columns", workload.columns},
                 {"k", workload.k},
                 {"metric", metric_name(workload.metric)}});
  return result;
}

}  // namespace tenon::app
