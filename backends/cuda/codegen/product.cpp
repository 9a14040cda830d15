#include "codegen/product.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <numeric>

#include "codegen/body.hpp"
#include "codegen/padding.hpp"
#include "codegen/tiling.hpp"

namespace tenon::cuda {
namespace {

bool same_memory(Value a, Value b) { return a && b && storage_of(a) == storage_of(b); }

class ProductWriter {
 public:
  ProductWriter(Node matmul, std::optional<Node> epilogue, const Setting& setting,
                Arguments& arguments)
      : node_(matmul),
        slice_(setting.slice),
        product_(matmul),
        tiling_(choose_tiling(product_, setting)),
        arguments_(arguments),
        epilogue_(epilogue),
        width_(choose_width()) {
    if (epilogue_) body_.emplace(*epilogue_, width_, arguments, code_);
  }

  Part write(tenon_precision precision) && {
    const Tiling& t = tiling_;
    code_ += fmt::format("using Sums = {};\n", t.type(product_.k, precision));
    locate_tile();
    const int64_t own_n = precision == TENON_PRECISION_FP32 ? 2 * t.own_n : t.own_n;
    auto [left, right] = factors_of(node_, arguments_);
    if (divides_rows()) left.reading.insert(0, "row = smaller<Index>(row, end_m - 1);\n");
    declare_operand(0, left, product_.m, t.own_m);
    declare_operand(1, right, product_.n, own_n);

    // With one item for each thread, the epilogue's own loads overlap with the product's.
    const int64_t trips = divide_up(items(), kThreads);
    if (trips == 1) start_item("threadIdx.x");
    multiply();
    if (trips > 1) {
      code_ += fmt::format("#pragma unroll 2\nfor (int trip = 0; trip < {}; ++trip) {{\n", trips);
      start_item("trip * kThreads + threadIdx.x");
    }
    finish_item();
    if (trips > 1) code_ += "}\n";
    code_ += "}\n";
    return {std::move(code_), slice_ ? slice_->blocks() : t.tiles(product_) * t.shares,
            t.shared_bytes()};
  }

 private:
  bool divides_rows() const { return slice_ && slice_->blocks() > 1 && product_.batch == 1; }

  // In a slice, the block goes through all tiles of its own rows or matrices.
  void locate_tile() {
    const Product own = slice_ ? product_.in(*slice_) : product_;
    if (slice_) {
      code_ += fmt::format(
          "for (unsigned tile = 0, share = 0; tile < {}; ++tile) {{\nif (tile > 0) "
          "__syncthreads();\n",
          tiling_.tiles(own));
    } else {
      code_ += fmt::format("{{\nconst unsigned tile = block / {0}, share = block % {0};\n",
                           tiling_.shares);
    }
    const bool divides_matrices = slice_ && !divides_rows();
    code_ += fmt::format(
        "constexpr unsigned kDown = {0}, kAcross = {1};\n"
        "const Index matrix = Index(block) * {2} + tile / (kDown * kAcross);\n"
        "const int start_m = block * {3}, end_m = {4};\n"
        "const int first_m = start_m + tile / kAcross % kDown * Sums::kRows;\n"
        "const int first_n = tile % kAcross * Sums::kColumns;\n",
        divide_up(own.m, tiling_.rows()), divide_up(own.n, tiling_.columns()),
        divides_matrices ? own.batch : 0, divides_rows() ? own.m : 0,
        divides_rows() ? text("smaller<int>(start_m + ", own.m, ", ", product_.m, ")")
                       : text(product_.m));
    if (divides_matrices) code_ += fmt::format("if (matrix >= {}) break;\n", product_.batch);
  }

  int64_t items() const { return tiling_.rows() * tiling_.columns() / width_; }

  int64_t choose_width() const {
    const int64_t share = divide_up(tiling_.rows() * tiling_.columns(), kThreads);
    return std::gcd(std::gcd(product_.n, epilogue_ ? epilogue_->last_dim() : 0),
                    std::min<int64_t>(share, 4));
  }

  void declare_operand(int number, const Factor& factor, int64_t rows, int64_t own) {
    code_ += fmt::format(
        "const auto read{0} = [&](Index row, Index k) {{\nconstexpr int kWidth = {5};\n{1}}};\n"
        "const Operand<{2}, {3}, {4}, {5}, Index, decltype(read{0})> operand{0}{{read{0}}};\n",
        number, factor.reading, rows, product_.k, factor.depth_is_contiguous,
        std::gcd(factor.run, factor.depth_is_contiguous ? 4 : std::gcd(own, 4)));
  }

  void multiply() {
    code_ += "Sums::multiply(operand0, operand1, first_m, first_n, share);\n";
    if (tiling_.shares == 1) return;
    const int64_t tiles = tiling_.tiles(product_);
    const int64_t floats = tiling_.shares * tiling_.rows() * tiling_.columns();
    const std::string partial = arguments_.scratch("float", 4 * floats * tiles);
    code_ += fmt::format("if (!Sums::collect<{}>({} + tile * {}, {} + tile, share)) return;\n",
                         tiling_.shares, partial, floats, arguments_.counters(tiles));
  }

  void start_item(const char* number) {
    code_ += fmt::format(
        "const unsigned item = {0};\n"
        "const int row = item / {1} % Sums::kRows, column = item % {1} * {2};\n"
        "const bool inside = item < {3} && first_m + row < end_m && first_n + column < {5};\n"
        "const Index outer = inside ? (matrix * {4} + first_m + row) * {5} + first_n + column : "
        "(matrix * {4} + start_m) * {5};\n",
        number, tiling_.columns() / width_, width_, items(), product_.m, product_.n);
    if (!epilogue_) return;
    const Loop& loop = *epilogue_;
    std::vector<bool> waits(loop.size());
    for (int32_t i = 0; i < loop.size(); ++i) {
      const bool is_product = same_memory(loop.memory(i), node_.output());
      if (is_product) body_->bind(i, unpacked("sums", width_));
      waits[i] = is_product || std::ranges::any_of(loop[i].operands, [&](int32_t operand) {
                   return operand >= 0 && waits[operand];
                 });
      if (!waits[i] && !loop.is_store(i)) body_->value(i);
    }
  }

  // The product has no memory if only its epilogue reads it.
  void finish_item() {
    const std::string result = arguments_.pointer(node_.output());
    const bool is_kept = arguments_.is_redirected(node_.output());
    code_ += fmt::format(
        "const auto sums = Sums::total<{0}, {1}>(row, column);\n"
        "if (inside && {4}) store({2} + outer, {3});\n",
        width_, tiling_.shares == 1 ? tiling_.layers() : 1, result,
        fmt::join(unpacked("sums", width_), ", "), is_kept ? "true" : result + " != nullptr");
    if (body_) body_->store(false, "inside");
  }

  Node node_;
  std::optional<Slice> slice_;
  Product product_;
  Tiling tiling_;
  Arguments& arguments_;
  std::optional<Loop> epilogue_;
  int64_t width_;
  std::string code_;
  std::optional<Body> body_;
};

}  // namespace

bool is_generated_product(Node node) {
  if (node.op() == "tenon.conv2d_sample_gradients") return true;
  if (!is_product(node) || skips_padding(node) || std::getenv("TENON_CUDA_LIBRARIES") != nullptr)
    return false;
  constexpr int64_t kSmall = int64_t{1} << 30;
  // A product this thin, or a convolution with so few weights, is bound by memory at any size.
  constexpr int64_t kThin = 32;
  constexpr int64_t kFewWeights = 8192;
  const Product product(node);
  if (std::max({product.m, product.n, product.k}) >= kSmall) return false;
  if (is_matmul(node)) {
    return product.multiplications() <= kSmall ||
           std::min({product.m, product.n, product.k}) <= kThin;
  }
  const Value weights = node.op() == "tenon.conv2d_weight_gradient" ? node.output() : node.input(1);
  return product.multiplications() <= kSmallConvolution || weights.elements() <= kFewWeights;
}

bool can_follow(Node matmul, Node loop) {
  return !Loop(loop).reduces() && takes_each_once(matmul, loop);
}

bool takes_each_once(Node matmul, Node loop_node) {
  const Loop loop(loop_node);
  if (loop.outer_points() * loop.inner_points() != matmul.output().elements()) return false;
  bool reads = false;
  for (int32_t i = 0; i < loop.size(); ++i) {
    const Value memory = loop.memory(i);
    if (same_memory(memory, matmul.output())) {
      if (loop[i].opcode != TENON_LOOP_LOAD || !loop.is_dense(i)) return false;
      reads = true;
    }
    if (loop.is_store(i) &&
        (same_memory(memory, matmul.input(0)) || same_memory(memory, matmul.input(1)))) {
      return false;
    }
  }
  return reads;
}

Part product_part(Node matmul, std::optional<Node> epilogue, const Setting& setting,
                  Arguments& arguments) {
  return ProductWriter(matmul, epilogue, setting, arguments).write(setting.precision);
}

int64_t product_cycles(Node matmul, std::optional<Node> epilogue, const Setting& setting) {
  const Product product(matmul);
  // An epilogue's loads are under way while the product's are.
  return choose_tiling(product, setting).cycles(product, setting) +
         (epilogue ? loop_cycles(*epilogue, setting) - kTripToCache : 0);
}

}  // namespace tenon::cuda
