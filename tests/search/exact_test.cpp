// Searches and k-means through the C API, against a search in long double, on awkward data.
#include <dlpack/dlpack.h>

#include <cmath>
#include <mutex>
#include <numeric>
#include <random>

#include "support/devices.hpp"
#include "tenon/cluster.h"
#include "tenon/distances.h"
#include "tenon/plugin.hpp"

namespace tenon::test {
namespace {

enum Kind : uint8_t {
  kPlain,
  kOffset,
  kOutliers,
  kTails,
  kCopies,
  kScales,
  kGroups,
  kSorted,
  kKinds
};

struct Table {
  int64_t rows;
  int64_t columns;
  std::vector<double> values;
  std::vector<float> narrow{};  // if not empty, the same values

  tenon_rows given() const {
    const auto read = [](void* user, int64_t first, int64_t count, double* to) -> tenon_status {
      const auto& own = *static_cast<const Table*>(user);
      std::copy_n(&own.values[first * own.columns], count * own.columns, to);
      return TENON_OK;
    };
    tenon_rows all{sizeof(all), "the table", rows, columns, read, const_cast<Table*>(this)};
    if (!narrow.empty()) all.element = TENON_ELEMENT_F32;
    if (!narrow.empty()) all.values = narrow.data();
    return all;
  }
};

Table draw(Kind kind, int64_t rows, int64_t columns, bool is_narrow, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  Table table{rows, columns, std::vector<double>(rows * columns)};
  for (int64_t row = 0; row < rows; ++row) {
    const double size = std::exp(3 * normal(random));
    for (int64_t k = 0; k < columns; ++k) {
      double x = normal(random);
      if (kind == kOffset) x += is_narrow ? 1e4 : 1.7e9;
      if (kind == kOutliers && row % 37 == 5 && k == row % columns)
        x = row % 2 == 0 ? 999999 : 9.9e36;
      if (kind == kTails) x *= size;
      if (kind == kCopies) x = row % 3 == 0 ? 1 + k % 3 : std::round(x) + 0.5;
      if (kind == kScales) x *= std::pow(10.0, k % 7 * 3 - 24);
      if (kind == kGroups) x = x * 1e-4 + (k % 3 == row % 3 ? 50 : -7);
      if (kind == kSorted) x = x * 0.1 - static_cast<double>(row);
      table.values[row * columns + k] = is_narrow ? static_cast<float>(x) : x;
    }
  }
  if (is_narrow) table.narrow.assign(table.values.begin(), table.values.end());
  return table;
}

std::vector<double> distances_from(const double* query, const Table& base, tenon_metric metric) {
  const auto scale_of = [&](const double* x) {
    if (metric != TENON_METRIC_COSINE) return 1.0L;
    return 1 / std::sqrt(std::inner_product(x, x + base.columns, x, 0.0L));
  };
  const long double own = scale_of(query);
  std::vector<double> distances(base.rows);
  for (int64_t row = 0; row < base.rows; ++row) {
    const double* other = &base.values[row * base.columns];
    const long double theirs = scale_of(other);
    long double total = 0;
    for (int64_t k = 0; k < base.columns; ++k) {
      const long double gap = query[k] * own - other[k] * theirs;
      total += metric == TENON_METRIC_INNER_PRODUCT ? -own * query[k] * other[k] : gap * gap;
    }
    if (metric == TENON_METRIC_EUCLIDEAN) total = std::sqrt(total);
    distances[row] = static_cast<double>(metric == TENON_METRIC_COSINE ? total / 2 : total);
  }
  return distances;
}

// Float64 cannot place a direction better than to 1e-16.
bool is_close(double found, double expected, tenon_metric metric) {
  const double floor = metric == TENON_METRIC_COSINE ? 1e-15 * std::sqrt(expected) + 1e-29 : 0;
  return std::abs(found - expected) <= 1e-5 * std::abs(expected) + floor;
}

template <class T>
std::vector<T> values_of(tenon_tensor* tensor) {
  const DLTensor& own = tensor->dl_tensor;
  const auto* first = static_cast<const T*>(own.data);
  std::vector<T> values(first, first + element_count({own.shape, own.shape + own.ndim}));
  tensor->deleter(tensor);
  return values;
}

// The clusterer "sets" places as many sets as it may at the first rows, and measures them.
std::vector<double> inertias_of_sets;
void offer_sets(const Registrar& registrar) {
  const auto fit = [](Options, const tenon_fit& given) {
    std::vector<int32_t> rows(given.max_sets * given.clusters);
    std::iota(rows.begin(), rows.end(), 0);
    check(given.place(given.self, given.max_sets, given.clusters, rows.data(), nullptr));
    inertias_of_sets.resize(given.max_sets);
    check(given.measure(given.self, inertias_of_sets.data()));
    check(given.keep(given.self, 0));
    return Clusterer::Outcome{1, true};
  };
  registrar.clusterer({"sets", "Measures", {{"max_iterations", TENON_OPTION_INT, "1", ""}}},
                      {.fit = fit});
}

using Base = std::unique_ptr<tenon_index, void (*)(tenon_index*)>;

class Exact : public DeviceTest {
 protected:
  Base open(const Table& base, tenon_metric metric) {
    const tenon_rows rows = base.given();
    const tenon_neighbors_job job{sizeof(job), &rows, 0, metric, &session};
    tenon_index* made = nullptr;
    check(tenon_index_create(shared_context().get(), device(), &job, &made));
    return {made, tenon_index_destroy};
  }

  // Without queries, of the base's own rows. About 40 are checked.
  tenon_neighbors_result expect_neighbors(const Table& base, const Table* queries, int64_t count,
                                          tenon_metric metric) {
    const Table& asked = queries != nullptr ? *queries : base;
    const tenon_rows rows = asked.given();
    tenon_tensor* given[2]{};
    tenon_neighbors_result result{.size = sizeof(result),
                                  .indices_tensor = given,
                                  .distances_tensor = given + 1,
                                  .f64_tensor = 1};
    check(tenon_index_search(open(base, metric).get(), queries != nullptr ? &rows : nullptr, count,
                             &result));
    const auto indices = values_of<int64_t>(given[0]);
    const auto found = values_of<double>(given[1]);
    for (int64_t query = asked.rows - 1; query >= 0; query -= asked.rows / 40 | 1) {
      auto all = distances_from(&asked.values[query * asked.columns], base, metric);
      if (queries == nullptr) all[query] = INFINITY;
      std::vector<double> nearest(count);
      std::ranges::partial_sort_copy(all, nearest);
      for (int64_t i = 0; i < count; ++i) {
        const int64_t slot = query * count + i;
        // A row that came twice is infinitely far the second time.
        const double actual = std::exchange(all.at(indices[slot]), INFINITY);
        if (is_close(actual, nearest[i], metric) && is_close(found[slot], actual, metric)) continue;
        ADD_FAILURE() << "neighbour " << i << " of query " << query << " is at " << actual
                      << ", said to be " << found[slot] << ", and should be at " << nearest[i];
        return result;
      }
    }
    return result;
  }

  // From the first rows.
  void expect_lloyd(const Table& points, int64_t clusters, int64_t steps, tenon_metric metric,
                    const Table* weights = nullptr) {
    const auto fit = [&](int64_t iterations) {
      const auto first = points.values.begin();
      const Table start{clusters, points.columns, {first, first + clusters * points.columns}};
      return cluster(points, clusters, metric, &start, weights,
                     {text("max_iterations=", iterations).c_str(), "tolerance=0"});
    };
    const Clustered before = fit(steps - 1);
    const Clustered after = fit(steps);
    expect_labels(points, after, metric);
    // Each centroid is the mean of the rows that were nearest to it a step before.
    std::vector<long double> sums(clusters * points.columns);
    std::vector<long double> sizes(sums.size());
    std::vector<long double> totals(clusters);
    for (int64_t row = 0; row < points.rows; ++row) {
      const double weight = weights != nullptr ? weights->values[row] : 1;
      totals[before.labels[row]] += weight;
      for (int64_t k = 0; k < points.columns; ++k) {
        sums[before.labels[row] * points.columns + k] +=
            weight * points.values[row * points.columns + k];
        sizes[before.labels[row]] += weight * std::abs(points.values[row * points.columns + k]);
      }
    }
    if (metric != TENON_METRIC_EUCLIDEAN || std::ranges::count(totals, 0) > 0) return;
    for (size_t i = 0; i < sums.size(); ++i) {
      const long double total = totals[i / points.columns];
      ASSERT_NEAR(after.centroids.values[i], sums[i] / total,
                  1e-12 * sizes[i / points.columns] / total);
    }
  }

  struct Clustered {
    Table centroids;
    std::vector<int32_t> labels;
    tenon_cluster_result result;
  };
  Clustered cluster(const Table& points, int64_t clusters, tenon_metric metric, const Table* start,
                    const Table* weights, const std::vector<const char*>& options) {
    const tenon_rows given[] = {points.given(), (start != nullptr ? *start : points).given(),
                                (weights != nullptr ? *weights : points).given()};
    const tenon_cluster_job job{.size = sizeof(job),
                                .points = given,
                                .clusters = clusters,
                                .metric = metric,
                                .clusterer = clusterer,
                                .options = options.data(),
                                .option_count = options.size(),
                                .start = start != nullptr ? given + 1 : nullptr,
                                .session = &session,
                                .weights = weights != nullptr ? given + 2 : nullptr};
    tenon_clustering* made = nullptr;
    check(tenon_clustering_create(shared_context().get(), device(), &job, &made));
    const std::unique_ptr<tenon_clustering, void (*)(tenon_clustering*)> owner(
        made, tenon_clustering_destroy);
    Clustered found{{clusters, points.columns, std::vector<double>(clusters * points.columns)},
                    std::vector<int32_t>(points.rows),
                    sized<tenon_cluster_result>()};
    found.result.labels = found.labels.data();
    found.result.f64_centroids = found.centroids.values.data();
    check(tenon_clustering_run(made, &found.result));
    return found;
  }

  static void expect_labels(const Table& points, const Clustered& found, tenon_metric metric) {
    const int64_t leap = points.rows * found.centroids.rows * points.columns >> 23 | 1;
    for (int64_t row = points.rows - 1; row >= 0; row -= leap) {
      const auto all =
          distances_from(&points.values[row * points.columns], found.centroids, metric);
      ASSERT_TRUE(is_close(all.at(found.labels[row]), std::ranges::min(all), metric))
          << "row " << row;
    }
  }

  const char* clusterer = "kmeans";
  tenon_session_options session = sized<tenon_session_options>();
};
TENON_ON_EVERY_DEVICE(Exact);

// The sizes reach a scan, a tree, and products of one slab, of a few and of many.
TEST_P(Exact, NeighborsOfEveryKindOfData) {
  uint64_t seed = 0;
  for (const auto& [rows, columns, count] : {std::tuple{40, 5, 7},
                                             {3001, 2, 9},
                                             {2500, 8, 40},
                                             {2100, 19, 1},
                                             {1700, 132, 12},
                                             {900, 333, 150}}) {
    for (int kind = 0; kind < kKinds; ++kind) {
      const tenon_metric metric = 1 + ++seed / 2 % 3;
      SCOPED_TRACE(text(rows, " x ", columns, " of kind ", kind, " by metric ", metric));
      const Table base = draw(Kind(kind), rows, columns, seed % 2 == 0, seed);
      const Table queries =
          draw(Kind(kind), kind % 2 == 0 ? 700 : 3, columns, kind % 3 == 0, seed + 999);
      expect_neighbors(base, nullptr, count, TENON_METRIC_EUCLIDEAN);
      expect_neighbors(base, &queries, count, metric);
    }
  }
}

TEST_P(Exact, ManyNeighborsAndALongBase) {
  expect_neighbors(draw(kPlain, 4000, 24, true, 1), nullptr, 1024, TENON_METRIC_COSINE);
  expect_neighbors(draw(kTails, 3000, 3, true, 2), nullptr, 1024, TENON_METRIC_EUCLIDEAN);
  const Table base = draw(kPlain, 70'001, 12, true, 3);
  for (const int64_t rows : {1, 300}) {
    const Table queries = draw(kPlain, rows, 12, true, 4);
    for (const int64_t count : {1, 5})
      expect_neighbors(base, &queries, count, TENON_METRIC_EUCLIDEAN);
  }
}

TEST_P(Exact, OrdinaryDataWithOutliersLeavesFewDoubts) {
  for (const Kind kind : {kPlain, kOffset, kOutliers}) {
    const auto result =
        expect_neighbors(draw(kind, 5000, 64, false, 5), nullptr, 10, TENON_METRIC_EUCLIDEAN);
    EXPECT_LE(result.rechecked_rows, kind == kOutliers ? 150 : 0) << kind;
  }
}

TEST_P(Exact, BothSidesMayBeStreamed) {
  session.max_memory = 200'000;
  const Table base = draw(kOutliers, 1500, 40, false, 6);
  const Table queries = draw(kOutliers, 900, 40, false, 7);
  for (const Table* asked : {&queries, static_cast<const Table*>(nullptr)}) {
    const auto result = expect_neighbors(base, asked, 120, TENON_METRIC_EUCLIDEAN);
    EXPECT_TRUE(result.streamed);
    EXPECT_LE(result.device_bytes, session.max_memory);
  }
}

TEST_P(Exact, AllDistances) {
  for (int kind = 0; kind < kKinds; ++kind) {
    const tenon_metric metric = kind % 3 == 1 ? TENON_METRIC_COSINE : TENON_METRIC_EUCLIDEAN;
    session.max_memory = kind % 4 == 3 ? 100'000 : 0;
    const Table base = draw(Kind(kind), 150, 3 + 20 * kind, kind != kOffset, kind);
    const tenon_rows rows = base.given();
    tenon_tensor* matrix = nullptr;
    check(tenon_index_distances(open(base, metric).get(), &rows, TENON_ELEMENT_F32, &matrix));
    const auto found = values_of<float>(matrix);
    for (int64_t i = 0; i < base.rows; ++i) {
      const auto all = distances_from(&base.values[i * base.columns], base, metric);
      ASSERT_EQ(found[i * base.rows + i], 0);
      for (int64_t j = 0; j < base.rows; ++j) {
        ASSERT_TRUE(is_close(found[i * base.rows + j], all[j], metric))
            << kind << ": " << i << ", " << j;
      }
    }
  }
}

TEST_P(Exact, KMeansStepsOfEveryKindOfData) {
  uint64_t seed = 0;
  for (const auto& [rows, columns, clusters] : {std::tuple{3000, 3, 20},
                                                {6000, 2, 2100},
                                                {20'000, 48, 10},
                                                {4000, 70, 300},
                                                {2500, 300, 130}}) {
    for (int kind = 0; kind < kKinds; ++kind) {
      SCOPED_TRACE(text(rows, " x ", columns, " of kind ", kind));
      ++seed;
      const Table points = draw(Kind(kind), rows, columns, seed % 3 == 0, seed);
      Table weights = draw(kTails, rows, 1, false, seed);
      for (double& weight : weights.values) weight = std::abs(weight);
      expect_lloyd(points, clusters, 4,
                   seed % 5 == 0 ? TENON_METRIC_COSINE : TENON_METRIC_EUCLIDEAN,
                   seed % 2 == 0 ? &weights : nullptr);
    }
  }
}

// Restarts share their passes, in sets that straddle tiles.
TEST_P(Exact, RestartsEndWithTheMeansOfTheirRows) {
  for (const auto& [clusters, kind] :
       {std::pair{3, kPlain}, {10, kOutliers}, {21, kGroups}, {40, kTails}}) {
    const Table points = draw(kind, 9000, 80, true, clusters);
    const Clustered found = cluster(points, clusters, TENON_METRIC_EUCLIDEAN, nullptr, nullptr,
                                    {"restarts=12", "max_iterations=8"});
    expect_labels(points, found, TENON_METRIC_EUCLIDEAN);
    const Clustered one = cluster(points, clusters, TENON_METRIC_EUCLIDEAN, nullptr, nullptr,
                                  {"restarts=1", "max_iterations=1", "init=random"});
    EXPECT_LT(found.result.inertia, one.result.inertia);
  }
}

TEST_P(Exact, EachSetHasItsOwnInertia) {
  static std::once_flag added;
  std::call_once(added, [] {
    shared_context().add_plugin([](const tenon_host* table, tenon_registrar* registrar) {
      return enter_plugin(table, registrar, "search_tests", "1", offer_sets);
    });
  });
  clusterer = "sets";
  uint64_t seed = 0;
  for (const auto& [columns, clusters] :
       {std::pair{20, 5}, {32, 8}, {77, 10}, {200, 31}, {64, 40}}) {
    for (const Kind kind : {kPlain, kOffset, kTails}) {
      SCOPED_TRACE(text(columns, " columns of kind ", int{kind}));
      ++seed;
      const auto metric = seed % 6 == 1 ? TENON_METRIC_COSINE : TENON_METRIC_EUCLIDEAN;
      const Table points = draw(kind, 701, columns, seed % 2 == 0, seed);
      Table weights = draw(kTails, points.rows, 1, false, seed);
      for (double& weight : weights.values) weight = seed % 4 == 0 ? 1 : std::abs(weight);
      cluster(points, clusters, metric, nullptr, seed % 4 == 0 ? nullptr : &weights, {});
      ASSERT_GT(inertias_of_sets.size(), 1U);
      auto first = points.values.begin();
      for (const double inertia : inertias_of_sets) {
        const Table centroids{clusters, columns, {first, first + int64_t{clusters} * columns}};
        first += std::ssize(centroids.values);
        double expected = 0;
        for (int64_t row = 0; row < points.rows; ++row) {
          const double least =
              std::ranges::min(distances_from(&points.values[row * columns], centroids, metric));
          expected += weights.values[row] * (metric == TENON_METRIC_COSINE ? least : least * least);
        }
        EXPECT_NEAR(inertia, expected, 1e-5 * expected);
      }
    }
  }
}

// It first joins the cluster of the small rows, and leaves no trace there.
TEST_P(Exact, AnOutlierThatLeavesTakesNoDigitsAlong) {
  const Table middle{7, 1, {1, 2, 3, 1.6e30, 2e30, 2.1e30, 2.2e30}};
  const Table apart{2, 1, {0, 3.5e30}};
  const Clustered found =
      cluster(middle, 2, TENON_METRIC_EUCLIDEAN, &apart, nullptr, {"tolerance=0"});
  EXPECT_EQ(found.labels[3], 1);
  EXPECT_EQ(found.centroids.values[0], 2);
}

}  // namespace
}  // namespace tenon::test
