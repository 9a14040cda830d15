// The shipped clusterers and a stranger's, through cluster.h.
#include "tenon/cluster.h"

#include <cmath>
#include <mutex>
#include <set>

#include "tenon/plugin.hpp"
#include "training/fixtures.hpp"

namespace tenon::test {
namespace {

// Splits by the sign of the first column, whatever is asked.
void offer_clusterers(const Registrar& registrar) {
  const auto iterate = [](Scope scope, Options, const Points&) { return less(1, scope.step()); };
  const auto label = [](Scope, Options options, const Points& points) {
    const Value sides = cast(less(0, slice(points.rows, 1, 0, 1)), TENON_I32);
    return Clusterer::Labelled{reshape(sides, {points.rows.dim(0)}),
                               slice(points.rows, 0, 0, options.integer("centroids"))};
  };
  registrar.clusterer(
      {"halves",
       "Left and right",
       {{"max_iterations", TENON_OPTION_INT, "9", ""}, {"centroids", TENON_OPTION_INT, "2", ""}}},
      {iterate, label});
}

tenon_rows rows_of(Tensor& tensor) {
  const auto read = [](void* user, int64_t first, int64_t count, double* values) -> tenon_status {
    const auto& from = *static_cast<const Tensor*>(user);
    std::copy_n(&from.values[first * from.shape[1]], count * from.shape[1], values);
    return TENON_OK;
  };
  return {sizeof(tenon_rows), "the table", tensor.shape[0], tensor.shape[1], read, &tensor};
}

// Row i lies near corner i % count of a cube.
Tensor blobs(int64_t rows, int64_t columns, int64_t count, double spread) {
  Tensor points = random_tensor({rows, columns}, 1, -spread, spread);
  for (int64_t i = 0; i < rows * columns; ++i) {
    points.values[i] += i / columns % count >> (i % columns % 8) & 1;
  }
  return points;
}

// Lloyd's algorithm in float64.
struct Reference {
  Reference(const Tensor& points, Tensor start, int64_t most) : centroids(std::move(start)) {
    const int64_t width = points.shape[1];
    for (bool done = false; !done && iterations < most; ++iterations) {
      const std::vector<int32_t> earlier = labels;
      label(points);
      done = labels == earlier;
      std::vector<double> counts(centroids.shape[0]);
      for (const int32_t cluster : labels) ++counts[cluster];
      std::ranges::fill(centroids.values, 0);
      for (int64_t i = 0; i < std::ssize(points.values); ++i) {
        const int32_t cluster = labels[i / width];
        centroids.values[cluster * width + i % width] += points.values[i] / counts[cluster];
      }
    }
    label(points);
  }

  void label(const Tensor& points) {
    const int64_t width = points.shape[1];
    labels.resize(points.shape[0]);
    inertia = 0;
    for (int64_t row = 0; row < points.shape[0]; ++row) {
      std::vector<double> distances(centroids.shape[0]);
      for (int64_t i = 0; i < std::ssize(centroids.values); ++i) {
        distances[i / width] +=
            std::pow(points.values[row * width + i % width] - centroids.values[i], 2);
      }
      labels[row] = static_cast<int32_t>(std::ranges::min_element(distances) - distances.begin());
      inertia += distances[labels[row]];
    }
  }

  Tensor centroids;
  std::vector<int32_t> labels;
  double inertia = 0;
  int64_t iterations = 0;
};

class Clustering : public DeviceTest {
 protected:
  void run(int64_t clusters, const std::vector<const char*>& options = {}) {
    static std::once_flag added;
    std::call_once(added, [] {
      shared_context().add_plugin([](const tenon_host* table, tenon_registrar* registrar) {
        return enter_plugin(table, registrar, "cluster_tests", "1", offer_clusterers);
      });
    });
    const tenon_rows given = rows_of(points);
    const tenon_rows first = start ? rows_of(*start) : tenon_rows{};
    const tenon_cluster_job job{.size = sizeof(job),
                                .points = &given,
                                .clusters = clusters,
                                .metric = metric,
                                .seed = 5,
                                .clusterer = clusterer,
                                .options = options.data(),
                                .option_count = options.size(),
                                .start = start ? &first : nullptr,
                                .classes = classes.empty() ? nullptr : classes.data(),
                                .session = &session};
    tenon_clustering* made = nullptr;
    check(tenon_clustering_create(shared_context().get(), device(), &job, &made));
    const std::unique_ptr<tenon_clustering, void (*)(tenon_clustering*)> owner(
        made, tenon_clustering_destroy);
    labels.assign(given.rows, -1);
    centroids.resize(clusters * given.columns);
    result = {.size = sizeof(result), .labels = labels.data(), .centroids = centroids.data()};
    check(tenon_clustering_run(made, &result));
    const auto once = std::pair(labels, centroids);
    check(tenon_clustering_run(made, &result));
    EXPECT_TRUE(once == std::pair(labels, centroids)) << "a second run differs";
  }

  void use_blobs(int64_t rows, int64_t columns, int32_t count, double spread = 0.01) {
    points = blobs(rows, columns, count, spread);
    classes.resize(rows);
    for (int32_t row = 0; row < rows; ++row) classes[row] = row % count;
  }

  void start_from_first_rows(int64_t count) {
    start = Tensor{{count, points.shape[1]},
                   {points.values.begin(), points.values.begin() + count * points.shape[1]}};
  }

  Tensor points = random_tensor({1203, 3}, 1);
  std::optional<Tensor> start;
  std::vector<int32_t> classes;
  const char* clusterer = "kmeans";
  tenon_metric metric = TENON_METRIC_EUCLIDEAN;
  tenon_session_options session = session_options();

  std::vector<int32_t> labels;
  std::vector<float> centroids;
  tenon_cluster_result result{};
};
TENON_ON_EVERY_DEVICE(Clustering);

TEST_P(Clustering, MatchesFloat64WholeOrStreamed) {
  points = random_tensor({2003, 40}, 1);
  start_from_first_rows(5);
  for (const auto& [limit, memory] : {std::pair{2, 0}, {300, 0}, {300, 300'000}}) {
    session.max_memory = memory;
    run(5, {text("max_iterations=", limit).c_str(), "tolerance=0"});
    const Reference expected(points, *start, limit);
    EXPECT_EQ(result.streamed != 0, memory > 0);
    EXPECT_EQ(result.converged != 0, limit > 2);
    EXPECT_EQ(result.iterations, expected.iterations);
    EXPECT_EQ(labels, expected.labels);
    EXPECT_NEAR(result.inertia / expected.inertia, 1, 1e-5);
    for (size_t i = 0; i < centroids.size(); ++i) {
      ASSERT_NEAR(centroids[i], expected.centroids.values[i], 1e-6);
    }
  }
}

TEST_P(Clustering, EveryKindFindsSeparateBlobs) {
  use_blobs(9001, 12, 16);
  for (double& x : points.values) x += 0.1;
  session.precision = TENON_PRECISION_DEFAULT;
  for (const char* name : {"kmeans", "minibatch_kmeans"}) {
    clusterer = name;
    for (const bool streams : {false, true}) {
      metric = streams ? TENON_METRIC_COSINE : TENON_METRIC_EUCLIDEAN;
      session.max_memory = streams ? 600'000 : 0;
      SCOPED_TRACE(text(name, streams ? ", streamed" : ""));
      run(16, {"restarts=3"});
      EXPECT_EQ(result.streamed != 0, streams);
      EXPECT_EQ(result.accuracy, 1);
      EXPECT_EQ(result.nmi, 1);
      EXPECT_EQ(result.ari, 1);
    }
  }
}

TEST_P(Clustering, TheLastRowsAreRightPastTheIntegerLimits) {
  for (const int64_t rows : {46'341, 65'537, 70'000}) {
    use_blobs(rows, 4, 3);
    run(3, {"restarts=2"});
    EXPECT_EQ(result.accuracy, 1) << rows;
    EXPECT_EQ(labels[rows - 1], labels[(rows - 1) % 3]);
  }
}

TEST_P(Clustering, MovingOrScalingChangesNoPartition) {
  const Tensor original = points;
  run(7);
  const std::vector<int32_t> expected = labels;
  const double inertia = result.inertia;
  for (const auto& [scale, shift] : {std::pair{1.0, 1e7}, {1e-20, 0.0}, {3e15, -1e18}}) {
    std::ranges::transform(original.values, points.values.begin(),
                           [&](double x) { return x * scale + shift; });
    run(7);
    EXPECT_EQ(labels, expected) << scale;
    EXPECT_NEAR(result.inertia / (inertia * scale * scale), 1, 1e-5);
  }
}

TEST_P(Clustering, EmptyClustersAreReseeded) {
  points = {{1000, 2}, std::vector<double>(2000, 3)};
  points.values[1501] = 8;
  for (const char* init : {"init=random", "init=k-means++"}) {
    run(2, {init, "restarts=1"});
    EXPECT_EQ(result.inertia, 0) << init;
    EXPECT_EQ(std::ranges::count(labels, labels[750]), 1);
  }
  run(4, {"init=random"});
  EXPECT_EQ(result.empty_clusters, 2);
  EXPECT_EQ(result.inertia, 0);
  EXPECT_TRUE(result.converged);

  points = random_tensor({1203, 3}, 1);
  start = Tensor{{30, 3}, std::vector<double>(90, 5)};
  run(30);
  EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), 30U);
}

TEST_P(Clustering, AStrangersClustererRunsAndIsChecked) {
  clusterer = "halves";
  use_blobs(100, 1, 2);
  run(2);
  EXPECT_EQ(labels, classes);
  EXPECT_EQ(result.iterations, 3);
  EXPECT_TRUE(fails([&] { run(2, {"centroids=3"}); }, TENON_ERROR_INPUT, {"'halves'", "[2, 1]"}));
}

TEST_P(Clustering, BadJobsAreRefused) {
  EXPECT_TRUE(fails([&] { run(1204); }, TENON_ERROR_INPUT, {"1204 clusters of 1203"}));
  EXPECT_TRUE(fails([&] { run(2, {"restart=2"}); }, TENON_ERROR_INPUT, {"'restarts'"}));
  session.max_memory = 1000;
  EXPECT_TRUE(fails([&] { run(2); }, TENON_ERROR_MEMORY, {"16 rows", "1000 are available"}));
  session.max_memory = 0;
  points.values[17 * 3 + 1] = NAN;
  EXPECT_TRUE(fails([&] { run(2); }, TENON_ERROR_INPUT, {"the table: row 17, column 1", "NaN"}));
  metric = TENON_METRIC_COSINE;
  std::fill_n(&points.values[6], 3, 0);
  EXPECT_TRUE(fails([&] { run(2); }, TENON_ERROR_INPUT, {"row 2 ", "length zero"}));
  clusterer = "kmean";
  EXPECT_TRUE(fails([&] { run(2); }, TENON_ERROR_INPUT, {"nearest is 'kmeans'"}));
}

}  // namespace
}  // namespace tenon::test
