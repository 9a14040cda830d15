// The distances to the rows that were found, and their sums.
#include "search/nearest.cuh"

namespace tenon::cuda {
namespace {

constexpr int kSlab = 32;
constexpr int kSlabLanes = kSlab / 4;
constexpr int kSlabRows = 256 / kSlabLanes;
constexpr int kMostSets = 16;
constexpr int kMostStaged = 128;

// The sets of one stretch of rows have neighbouring blocks, so they share the cache.
__global__ void measure_indices(Search search, int lanes, double* partials) {
  wait_for_earlier_kernels();
  const tenon_search_job& job = search.job;
  const int64_t rows = search.queries.count;
  const int64_t set = blockIdx.x % job.sets;
  const int64_t each = blockDim.x / lanes;
  const bool measures = job.distances != nullptr || job.inertias != nullptr;
  double total = 0;
  for (int64_t first = blockIdx.x / job.sets * each; first < rows;
       first += gridDim.x / job.sets * each) {
    const int64_t query = first + threadIdx.x / lanes;
    const int64_t slot = set * rows + query;
    const int64_t row = query < rows ? set * search.set_size + read_index(job, slot) : -1;
    double key = key_of(search.queries, query, search.base, measures ? row : -1, lanes);
    if (row < 0 || threadIdx.x % lanes != 0) continue;
    if (job.found != nullptr && job.found[row] == 0) job.found[row] = 1;
    if (job.distances != nullptr) {
      write_distance(job.distances, job.distance_element, slot, key, search.base.metric);
    }
    if (search.base.metric == TENON_METRIC_COSINE) key = bounds::cosine_distance(key);
    total += job.weights != nullptr ? job.weights[query] * key : key;
  }
  total = summed_in_block(total);
  if (threadIdx.x == 0) partials[blockIdx.x] = total;
}

// Only the inertias, which may be added up in any order of the columns. A block keeps one slab of
// the base's columns in shared memory, so a query is read once and not once for each set.
__global__ void __launch_bounds__(256, 3) measure_sets(Search search, int slabs, double* partials) {
  wait_for_earlier_kernels();
  __shared__ double2 staged[kMostStaged][2][kSlabLanes];
  const tenon_search_job& job = search.job;
  const int own = lane() % kSlabLanes;
  const int column = static_cast<int>(blockIdx.x % slabs) * kSlab + 4 * own;
  const auto load = [&](const Rows& rows, int64_t row) {
    Four<double> four = load_four(rows, row, column);
    const double factor = factor_of(rows, row);
    for (double& value : four.at) value *= factor;
    return four;
  };
  for (unsigned row = threadIdx.x / kSlabLanes; row < search.base.count; row += kSlabRows) {
    const Four<double> four = load(search.base, row);
    staged[row][0][own] = {four.at[0], four.at[1]};
    staged[row][1][own] = {four.at[2], four.at[3]};
  }
  __syncthreads();

  const int64_t rows = search.queries.count;
  const auto sets = static_cast<int>(job.sets);
  double totals[kMostSets] = {};
  for (int64_t query = blockIdx.x / slabs * kSlabRows + threadIdx.x / kSlabLanes; query < rows;
       query += gridDim.x / slabs * kSlabRows) {
    const int32_t* indices = static_cast<const int32_t*>(job.indices) + query;
    int32_t found[kMostSets];
#pragma unroll
    for (int set = 0; set < kMostSets; ++set) found[set] = set < sets ? indices[set * rows] : 0;
    const Four<double> four = load(search.queries, query);
    const double weight = job.weights != nullptr ? job.weights[query] : 1;
#pragma unroll
    for (int set = 0; set < kMostSets; ++set) {
      if (set >= sets) break;
      // Nothing is found in a set with no finite row.
      const int row = set * search.set_size + max(found[set], 0);
      double key = 0;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const double2 other = staged[row][half][own];
        const double2 gap{four.at[2 * half] - other.x, four.at[2 * half + 1] - other.y};
        key += gap.x * gap.x;
        key += gap.y * gap.y;
      }
      totals[set] += weight * key;
    }
  }
  const double share = search.base.metric == TENON_METRIC_COSINE ? 0.5 : 1;
#pragma unroll
  for (int set = 0; set < kMostSets; ++set) {
    if (set >= sets) break;
    const double total = summed_in_block(totals[set]);
    if (threadIdx.x == 0) partials[blockIdx.x * sets + set] = share * total;
  }
}

__global__ void add_partials(const double* partials, int64_t each, double* totals) {
  wait_for_earlier_kernels();
  double total = 0;
  for (int64_t i = threadIdx.x; i < each; i += blockDim.x)
    total += partials[i * gridDim.x + blockIdx.x];
  total = summed_in_block(total);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

bool fits_slabs(const Search& search) {
  const tenon_search_job& job = search.job;
  return job.sets > 1 && job.sets <= kMostSets && search.base.count <= kMostStaged &&
         search.base.columns >= kSlab && search.base.metric != TENON_METRIC_INNER_PRODUCT &&
         job.distances == nullptr && job.found == nullptr;
}

void measure_by_slabs(Queue& queue, const Search& search) {
  const int64_t slabs = divide_up(search.base.columns, kSlab);
  const int64_t blocks = slabs * std::clamp<int64_t>(3 * queue.target().multiprocessors / slabs, 1,
                                                     divide_up(search.queries.count, kSlabRows));
  const auto partials = queue.array<double>(blocks * search.job.sets);
  queue.launch(measure_sets, blocks, 256, 0, search, slabs, partials.get());
  queue.launch(add_partials, search.job.sets, 256, 0, partials.get(), blocks, search.job.inertias);
}

}  // namespace

void measure_found(Queue& queue, const Search& search) {
  const tenon_search_job& job = search.job;
  if (job.distances == nullptr && job.inertias == nullptr && job.found == nullptr) return;
  if (fits_slabs(search)) return measure_by_slabs(queue, search);
  // Each lane has several loads, and few sums are exchanged.
  const int lanes = std::min(lanes_for(search.base), std::max(8, lanes_for(search.base, 128) / 4));
  const int64_t each = divide_up(queue.blocks_for(search.queries.count * lanes, 256), job.sets);
  const auto partials = queue.array<double>(each * job.sets);
  queue.launch(measure_indices, each * job.sets, 256, 0, search, lanes, partials.get());
  if (job.inertias == nullptr) return;
  queue.launch(add_partials, job.sets, 256, 0, partials.get(), each, job.inertias);
}

}  // namespace tenon::cuda
