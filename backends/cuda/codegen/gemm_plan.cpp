#include "codegen/gemm_plan.hpp"

#include <cstdlib>
#include <numeric>

#include "codegen/filters.hpp"
#include "codegen/padding.hpp"

namespace tenon::cuda {
namespace {

constexpr int64_t kDepth = 64;  // of a step on Hopper
constexpr int64_t kLineBytes = 128;

// Hopper's copy engine gathers 64 channels at a time, and a copy must not reach the next set's
// images.
bool can_copy_patches(Node node) {
  constexpr int64_t kFewestRows = 16;
  constexpr int64_t kLongestStride = 8;
  constexpr int64_t kFarthestCorner = 127;
  // Some drivers describe smaller tensors wrongly.
  constexpr int64_t kFewestBytes = 128 << 10;
  const auto within = [&](const char* name, int64_t most) {
    return std::ranges::max(node.attrs().ints(name)) <= most;
  };
  const Value images = node.input(0);
  const Shape weights = node.attrs().ints("shape");
  const Product product(node);
  return images.dim(3) % 64 == 0 && images.bytes() >= kFewestBytes &&
         (product.batch == 1 || product.k % kFewestRows == 0) &&
         product.batch * product.k < INT32_MAX && within("stride", kLongestStride) &&
         within("padding", kFarthestCorner) && std::max(weights[1], weights[2]) <= kFarthestCorner;
}

}  // namespace

Shape columns_read(Node node, Value operand) {
  return node.attrs().has("columns") ? node.attrs().ints("columns") : Shape{0, operand.dim(-1)};
}

bool is_gemm(Node node, const Target& target) {
  // Smaller products gain more from sharing a launch.
  constexpr int64_t kLeastMultiplications = 1 << 27;
  constexpr int64_t kLongestSide = 1 << 29;
  const bool is_taken = is_filter_gradients(node)
                            ? target.has_warpgroups() && can_copy_patches(node)
                            : target.has_large_products() && is_matmul(node);
  if (!is_taken || node.input(0).dtype() != TENON_BF16 ||
      std::getenv("TENON_CUDA_LIBRARIES") != nullptr) {
    return false;
  }
  const auto is_aligned = [&](Value matrix) {
    const Shape read = columns_read(node, matrix);
    return matrix.dim(-1) % 8 == 0 && read[0] % 8 == 0 && read[1] % 8 == 0;
  };
  const Product product(node);
  return is_aligned(node.input(0)) && is_aligned(node.input(1)) && is_aligned(node.output()) &&
         product.multiplications() >= kLeastMultiplications &&
         std::max({product.m, product.n, product.k, node.output().elements() / GemmPlan::kRows}) <
             kLongestSide;
}

GemmPlan::GemmPlan(Node node, const Target& target)
    : product(node),
      has_patches(is_filter_gradients(node)),
      turns_a(has_patches || node.attrs().flag("transpose_a")),
      turns_b(node.attrs().flag("transpose_b")),
      has_narrow_result(node.output().dtype() == TENON_BF16),
      has_equal_operands(!turns_a && turns_b && product.m == product.n &&
                         storage_of(node.input(0)) == storage_of(node.input(1))),
      skips(skips_padding(node) ? node.attrs().string("skips") : ""),
      group(skips.empty() ? 1 : node.attrs().integer("group")),
      target(target) {
  constexpr int64_t kLeastSteps = 8;
  const int64_t most_splits =
      std::clamp<int64_t>(product.k / (kLeastSteps * kDepth), 1, target.multiprocessors);
  GemmPlan tried = *this;
  const int64_t largest_cluster = on_hopper() && product.m > kRows ? 2 : 1;
  for (tried.width = 256; tried.width > 0; tried.width -= 64) {
    if (tried.width == 192 && !on_hopper()) continue;
    for (tried.cluster = 1; tried.cluster <= largest_cluster; ++tried.cluster) {
      for (tried.splits = 1; tried.splits <= most_splits; ++tried.splits) {
        if (width == 0 || tried.cycles() < cycles()) *this = tried;
      }
    }
  }
}

int64_t GemmPlan::threads() const {
  if (on_hopper()) return passes_on() ? 512 : 320;
  return 256 / resident_blocks();
}

int64_t GemmPlan::stage_bytes() const { return (width + (is_gram() ? 0 : kRows)) * 2 * step(); }

// The barriers, room to align the stages, and the rounded sums. The rows of a Gram matrix's last
// tile may reach past its last stage. Other GPUs than Hopper round the sums into the stages.
int64_t GemmPlan::other_bytes() const {
  if (!on_hopper()) return 0;
  return 2048 + (passes_on() ? kRows * (2 * width + 16) : is_gram() ? kRows * kLineBytes : 0);
}

int64_t GemmPlan::stages() const {
  const int64_t room = target.shared_bytes() / resident_blocks() - 1024 - other_bytes();
  return std::min<int64_t>(on_hopper() ? 8 : 5, room / stage_bytes());
}

int64_t GemmPlan::shared_bytes() const { return other_bytes() + stages() * stage_bytes(); }

int64_t GemmPlan::jobs() const {
  return splits * product.batch * divide_up(product.m, kRows * cluster) *
         divide_up(product.n, width);
}

int64_t GemmPlan::blocks() const {
  return on_hopper() ? std::min(jobs(), target.multiprocessors / cluster) * cluster : jobs();
}

int64_t GemmPlan::box_rows_a() const { return skips.empty() && !turns_a ? kRows : kDepth; }

int64_t GemmPlan::box_rows_b() const {
  if (turns_b && (skips.empty() || skips == "rows")) return width / cluster;
  return std::gcd(width / cluster,
                  has_patches && product.batch > 1 ? std::gcd(product.k, kDepth) : kDepth);
}

// A step waits for the tensor cores or for the L2 cache, whichever is slower.
double GemmPlan::job_cycles() const {
  const double cache_bytes_per_cycle = on_hopper() ? 40 : 30;  // for each multiprocessor
  const int64_t loaded = stage_bytes() - width * kLineBytes * (cluster - 1) / cluster;
  // Hopper's step is twice as deep, at twice the rate.
  const double steps =
      std::max(4.0 * width, loaded / cache_bytes_per_cycle) * divide_up(product.k, step() * splits);
  if (on_hopper()) return steps + 300 + 3.0 * width;
  // A second block hides most of the start and the epilogue.
  return steps + (1500 + 16.0 * width) / (resident_blocks() == 1 ? 1 : 4);
}

double GemmPlan::cycles() const {
  constexpr double kMemoryBytesPerCycle = 1500;
  constexpr double kLaunch = 4000;
  const int64_t clusters = target.multiprocessors / cluster;
  const double filled = static_cast<double>(jobs()) / clusters;
  // Where rows are skipped, the last wave is half full on average.
  const double waves = skips == "rows" ? std::max(1.0, filled + 0.5) : std::ceil(filled);
  const double sums = 8.0 * splits * product.batch * product.m * product.n;
  return waves * job_cycles() + (splits > 1 ? kLaunch + sums / kMemoryBytesPerCycle : 0);
}

}  // namespace tenon::cuda
