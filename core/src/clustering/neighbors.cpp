// The neighbour search of distances.h.
#include "clustering/search.hpp"
#include "loading/open_device.hpp"
#include "registry/context.hpp"
#include "tensors/result.hpp"

namespace tenon::clustering {
namespace {

constexpr int64_t kLeastCutTile = 512;

int64_t checked_count(int64_t count) {
  constexpr int64_t kMostNeighbors = 1024;
  require(count >= 1 && count <= kMostNeighbors, "the number of neighbours must be from 1 to ",
          kMostNeighbors, ", not ", count);
  return count;
}

}  // namespace

class Neighbors {
 public:
  Neighbors(tenon_context* context, tenon_device* device, const tenon_neighbors_job& job)
      : count_(checked_count(job.count)), space_(job.points, job.metric, {context, device}) {
    require(count_ < rows(), space_.points().name(), ": cannot find ", count_,
            " neighbours for each of ", rows(), " rows, since a row's own is left out");
    plan(context, device, distance_options(job.session));
    if (base_->holds_all()) base_->load(*session_, 0);
  }

  void run(tenon_neighbors_result& result) {
    const bool as_arrays = result.indices != nullptr && result.distances != nullptr;
    const bool as_tensors = result.indices_tensor != nullptr && result.distances_tensor != nullptr;
    require(as_arrays != as_tensors,
            "give the places for the indices and the distances, as arrays or as tensors");
    std::optional<tensors::Result> indices;
    std::optional<tensors::Result> distances;
    Search::Places places{result.indices, result.distances};
    if (as_tensors) {
      const tenon_device* home = space_.points().home();
      indices.emplace(home, TENON_I64, Shape{rows(), count_});
      distances.emplace(home, TENON_F32, Shape{rows(), count_});
      places = {static_cast<int64_t*>(indices->data()), static_cast<float*>(distances->data()),
                home};
    }
    std::vector<int32_t> queries = tensors::row_range(0, rows());
    for (const Search& search : searches_) {
      queries = search.run(*session_, queries, places);
      if (&search == &searches_.front()) result.rechecked_rows = std::ssize(queries);
    }
    const tenon_session_usage usage = session_->usage();
    result.streamed = base_->holds_all() ? 0 : 1;
    result.precision = usage.precision;
    result.device_bytes = usage.state_bytes + usage.arena_bytes;
    if (!as_tensors) return;
    *result.indices_tensor = indices->release();
    *result.distances_tensor = distances->release();
  }

 private:
  int64_t rows() const { return space_.points().rows(); }

  // From an estimate, it halves the tile of queries or the block of rows until the job fits.
  void plan(tenon_context* context, tenon_device* device, const tenon_session_options& options) {
    const uint64_t available = session_.emplace(device, options).usage().available_bytes;
    const int64_t row_bytes = 4 * space_.points().columns();
    int64_t held = rows_within(available / 4 * 3, rows(), row_bytes);
    // Every tile reads all streamed rows again, so the tiles then get most of the memory.
    if (held < rows()) held = rows_within(available / 4, rows(), row_bytes);
    int64_t tile = rows_within(available / 2, rows(), 32 * count_);
    // A job can be interrupted only between tiles, which bounds their work.
    constexpr uint64_t kProductsOnGpu = uint64_t{1} << 45;
    constexpr uint64_t kProductsOnCore = uint64_t{1} << 33;
    const AttrsView facts(&device->facts);
    const uint64_t threads = facts.has("threads") ? facts.integer("threads") : 1;
    const uint64_t most_products =
        threads * (device->calls.replay != nullptr ? kProductsOnGpu : kProductsOnCore);
    tile = std::max(std::min(tile, kLeastCutTile),
                    rows_within(most_products, tile, held * space_.points().columns()));
    while (true) {
      compile(context, held, tile, available);
      const tenon_session_usage usage = session_->usage();
      if (usage.state_bytes + usage.arena_bytes <= available) return session_->allocate();
      const bool tile_is_small = tile * 64 < held;
      if (!halve(tile_is_small ? held : tile) && !halve(held)) fail_to_fit(usage);
      session_.emplace(device, options);
    }
  }

  // Few rows are usually in doubt, so the later searches take few at a time.
  void compile(tenon_context* context, int64_t held, int64_t tile, uint64_t available) {
    constexpr int64_t kStrictRows = 2048;
    constexpr int64_t kDirectRows = 256;
    searches_.clear();
    base_.emplace("neighbors/base", space_.points(), held);
    const auto add = [&](Scoring scoring, int64_t most) {
      if (!searches_.empty()) most = std::min({most, tile, rows() - 1});
      searches_.emplace_back(context, *session_, space_, *base_, scoring, most, count_);
    };
    if (session_->usage().precision != TENON_PRECISION_FP32) add(Scoring::kRounded, tile);
    add(Scoring::kStrict, searches_.empty() ? tile : kStrictRows);
    // It stores a distance for each query and row.
    const uint64_t direct_bytes = std::min(available / 16, uint64_t{64} << 20);
    add(Scoring::kDirect,
        std::clamp<int64_t>(static_cast<int64_t>(direct_bytes) / (8 * held), 1, kDirectRows));
  }

  int64_t count_;
  MetricSpace space_;
  std::optional<Session> session_;
  std::optional<Window> base_;
  std::vector<Search> searches_;
};

}  // namespace tenon::clustering

struct tenon_neighbors : tenon::clustering::Neighbors {
  using Neighbors::Neighbors;
};

using tenon::guard;
using tenon::non_null;

tenon_status tenon_neighbors_create(tenon_context* context, tenon_device* device,
                                    const tenon_neighbors_job* job, tenon_neighbors** neighbors) {
  return guard([&] {
    tenon_neighbors*& result = non_null(neighbors, "the place for the search");
    result = new tenon_neighbors(&non_null(context, "the context"), &non_null(device, "the device"),
                                 tenon::copy_sized(job, "the job"));
  });
}

void tenon_neighbors_destroy(tenon_neighbors* neighbors) { delete neighbors; }

tenon_status tenon_neighbors_run(tenon_neighbors* neighbors, tenon_neighbors_result* result) {
  return guard([&] {
    tenon_neighbors_result filled = tenon::copy_sized(result, "the result");
    non_null(neighbors, "the search").run(filled);
    tenon::fill_sized(result, filled, "the result");
  });
}
