#include "bench/points.hpp"

#include <array>
#include <filesystem>
#include <numeric>
#include <random>

#include "bench/timing.hpp"
#include "console.hpp"
#include "points/setup.hpp"

namespace tenon::app {
namespace {

constexpr auto kWorkloads = std::to_array<PointWorkload>({
    {"kmeans-epoch", 70'000, 512, 10, 10},
    {"kmeans-wide", 70'000, 128, 1000, 1},
    {"kmeans-large", 1'000'000, 128, 1024, 1},
    {"knn", 70'000, 128, 20, 0},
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

  tenon_table table{sizeof(table), drawn.release(), rows, columns};
  table.read = [](void* self, int64_t first, int64_t count, double* values) -> tenon_status {
    const auto& own = *static_cast<GaussianRows*>(self);
    std::copy_n(own.values.begin() + first * own.columns, count * own.columns, values);
    return TENON_OK;
  };
  table.close = [](void* self) { delete static_cast<GaussianRows*>(self); };
  return table;
}

template <class Prepared, class Job, class Result>
Json time_job(const ChosenDevice& device, const Job& job, Result& result, int64_t repeats) {
  Stopwatch stopwatch;
  const Prepared prepared(device, job);
  const auto time_run = [&] {
    prepared.run(result);
    return stopwatch.lap();
  };
  const double first = time_run();
  std::vector<double> seconds(repeats);
  std::ranges::generate(seconds, time_run);
  Json timing = describe_run(result);
  timing.update({{"first_s", first}, {"steady_s", median(seconds)}});
  return timing;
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
                              .metric = TENON_METRIC_EUCLIDEAN,
                              .seed = arguments.integer("seed", 0, INT64_MAX).value_or(0),
                              .clusterer = "kmeans",
                              .options = settings.data(),
                              .option_count = settings.size(),
                              .session = &session};
  std::vector<float> centroids(workload.k * workload.columns);
  tenon_cluster_result result{.size = sizeof(result), .centroids = centroids.data()};
  Json timing = time_job<Clustering>(device, job, result, repeats);
  timing.update({{"restarts", workload.restarts},
                 {"inertia", result.inertia},
                 {"iterations", result.iterations}});
  return timing;
}

Json time_search(const PointWorkload& workload, const ChosenDevice& device, const Points& points,
                 const Arguments& arguments, int64_t repeats) {
  const tenon_session_options session = session_options(arguments);
  const tenon_neighbors_job job{sizeof(job), points.get(), workload.k, TENON_METRIC_COSINE,
                                &session};
  std::vector<int64_t> indices(points.table().rows * workload.k);
  std::vector<float> distances(indices.size());
  tenon_neighbors_result result{sizeof(result), indices.data(), distances.data()};
  Json timing = time_job<Neighbors>(device, job, result, repeats);
  const double total = std::accumulate(distances.begin(), distances.end(), 0.0);
  timing.update({{"mean_distance", total / static_cast<double>(distances.size())},
                 {"rechecked_rows", result.rechecked_rows}});
  return timing;
}

}  // namespace

const PointWorkload* find_point_workload(const std::string& name, const Arguments& arguments) {
  const auto* found = std::ranges::find(kWorkloads, lower_case(name), &PointWorkload::name);
  if (found == kWorkloads.end()) {
    require(!lower_case(name).starts_with("kmeans") || std::filesystem::exists(name),
            "there is no file or workload '", name,
            "'; choose from kmeans-epoch, kmeans-wide, kmeans-large");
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
                 {"k", workload.k}});
  return result;
}

}  // namespace tenon::app
