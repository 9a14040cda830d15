#include "codegen/gemm_plan.hpp"

#include <cstdlib>
#include <numeric>

#include "codegen/padding.hpp"

namespace tenon::cuda {
namespace {

constexpr int64_t kDepth = 64;  // of a step
constexpr int64_t kLineBytes = 128;

}  // namespace

Shape columns_read(Node node, Value operand) {
  return node.attrs().has("columns") ? node.attrs().ints("columns") : Shape{0, operand.dim(-1)};
}

bool is_gemm(Node node, const Target& target) {
  // Smaller products gain more from sharing a launch.
  constexpr int64_t kLeastMultiplications = 1 << 27;
  constexpr int64_t kLongestSide = 1 << 29;
  if (!target.has_warpgroups() || !is_matmul(node) || node.input(0).dtype() != TENON_BF16 ||
      std::getenv("TENON_CUDA_LIBRARIES") != nullptr) {
    return false;
  }
  const auto is_aligned = [&](Value matrix) {
    return matrix.dim(-1) % 8 == 0 && columns_read(node, matrix)[0] % 8 == 0;
  };
  const Product product(node);
  return is_aligned(node.input(0)) && is_aligned(node.input(1)) && is_aligned(node.output()) &&
         product.multiplications() >= kLeastMultiplications &&
         std::max({product.m, product.n, product.k, node.output().elements() / GemmPlan::kRows}) <
             kLongestSide;
}

GemmPlan::GemmPlan(Node node, const Target& target)
    : product(node),
      turns_a(node.attrs().flag("transpose_a")),
      turns_b(node.attrs().flag("transpose_b")),
      has_narrow_result(node.output().dtype() == TENON_BF16),
      has_equal_operands(!turns_a && turns_b && product.m == product.n &&
                         storage_of(node.input(0)) == storage_of(node.input(1))),
      skips(skips_padding(node) ? node.attrs().string("skips") : ""),
      group(skips.empty() ? 1 : node.attrs().integer("group")),
      multiprocessors(target.multiprocessors) {
  constexpr int64_t kLeastSteps = 8;
  const int64_t most_splits =
      std::clamp<int64_t>(product.k / (kLeastSteps * kDepth), 1, multiprocessors);
  GemmPlan tried = *this;
  for (tried.width = 256; tried.width > 0; tried.width -= 64) {
    for (tried.cluster = 1; tried.cluster <= (product.m > kRows ? 2 : 1); ++tried.cluster) {
      for (tried.splits = 1; tried.splits <= most_splits; ++tried.splits) {
        if (width == 0 || tried.cycles() < cycles()) *this = tried;
      }
    }
  }
}

int64_t GemmPlan::stage_bytes() const { return (width + (is_gram() ? 0 : kRows)) * kLineBytes; }

// The barriers, room to align the stages, and the rounded sums. The rows of a Gram matrix's last
// tile may reach past its last stage.
int64_t GemmPlan::other_bytes() const {
  return 2048 + (passes_on() ? kRows * (2 * width + 16) : is_gram() ? kRows * kLineBytes : 0);
}

int64_t GemmPlan::stages() const {
  constexpr int64_t kSharedBytes = 227 << 10;
  return std::min<int64_t>(8, (kSharedBytes - other_bytes()) / stage_bytes());
}

int64_t GemmPlan::shared_bytes() const { return other_bytes() + stages() * stage_bytes(); }

int64_t GemmPlan::jobs() const {
  return splits * product.batch * divide_up(product.m, kRows * cluster) *
         divide_up(product.n, width);
}

int64_t GemmPlan::blocks() const { return std::min(jobs(), multiprocessors / cluster) * cluster; }

int64_t GemmPlan::box_rows_a() const { return skips.empty() && !turns_a ? kRows : kDepth; }

int64_t GemmPlan::box_rows_b() const {
  if (turns_b && (skips.empty() || skips == "rows")) return width / cluster;
  return std::gcd(width / cluster, kDepth);
}

// A step waits for the tensor cores or for the L2 cache, whichever is slower.
double GemmPlan::cycles() const {
  constexpr double kCacheBytesPerCycle = 40;  // for each multiprocessor
  constexpr double kMemoryBytesPerCycle = 1500;
  constexpr double kLaunch = 4000;
  const int64_t loaded = stage_bytes() - width * kLineBytes * (cluster - 1) / cluster;
  const double step = std::max(4.0 * width, loaded / kCacheBytesPerCycle);
  const double job = step * divide_up(product.k, kDepth * splits) + 300 + 3.0 * width;
  const int64_t clusters = multiprocessors / cluster;
  const double filled = static_cast<double>(jobs()) / clusters;
  // Where rows are skipped, the last wave is half full on average.
  const double waves = skips == "rows" ? std::max(1.0, filled + 0.5) : std::ceil(filled);
  const double sums = 8.0 * splits * product.batch * product.m * product.n;
  return waves * job + (splits > 1 ? kLaunch + sums / kMemoryBytesPerCycle : 0);
}

}  // namespace tenon::cuda
