#include "clustering/trial.hpp"

#include <random>

#include "clustering/search/engine.hpp"
#include "runtime/ranks/balance.hpp"

namespace tenon::clustering {

double time_search(tenon_context* context, tenon_device* device, int64_t rows, int64_t columns,
                   int64_t clusters) {
  constexpr int64_t kMostValues = 1 << 22;
  const int64_t tried = std::clamp<int64_t>(kMostValues / columns, 1, rows);
  search::Engine engine(context, device, nullptr);
  engine.reserve_work(engine.available(0), 0);
  std::minstd_rand random;  // NOLINT(*-random-generator-seed): any values will do
  const auto random_points = [&](int64_t count, bool lasts) {
    std::vector<float> values(count * columns);
    for (float& value : values) value = std::generate_canonical<float, 24>(random);
    const search::Buffer buffer = engine.upload<float>(values);
    return engine.open({sizeof(tenon_matrix), buffer.as(), count, columns, TENON_ELEMENT_F32},
                       buffer, TENON_METRIC_EUCLIDEAN, lasts);
  };
  const search::Points queries = random_points(tried, true);
  const search::Points centroids = random_points(clusters, false);
  const search::Buffer labels = engine.allocate(tried * sizeof(int32_t));
  const double seconds = ranks::time_work([&](int64_t runs) {
    for (int64_t run = 0; run < runs; ++run) {
      engine.search(
          queries, centroids,
          {.sets = 1, .count = 1, .indices = labels.as(), .index_element = TENON_ELEMENT_I32});
    }
    engine.wait();
  });
  return seconds * static_cast<double>(rows) / static_cast<double>(tried);
}

}  // namespace tenon::clustering
