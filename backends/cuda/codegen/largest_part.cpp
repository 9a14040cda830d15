// Calls of device_code/largest.cuh.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "codegen/similarity.hpp"

namespace tenon::cuda {
namespace {

constexpr int64_t kTileColumns = 128;
constexpr int64_t kSlabDepth = 32;
constexpr int64_t kSlabBytes = 4 * kTileColumns * kSlabDepth;

// The most that a block may ask for.
int64_t shared_limit(const Target& target) {
  return (target.architecture == 90 ? 227 : target.architecture == 80 ? 163 : 99) << 10;
}

// The `Scores` of device_code/scores.cuh.
struct Scores {
  Scores(Node node, int64_t tiles, tenon_precision precision, const Target& target)
      : rows(node.input(0).dim(0)), depth(node.input(0).dim(1)) {
    constexpr int64_t kSmall = int64_t{1} << 23;
    // In few dimensions rounding matters most, and strictness costs least.
    const bool strict =
        precision == TENON_PRECISION_FP32 || node.attrs().flag("strict") || depth < kSlabDepth;
    const bool grouped =
        !strict && target.architecture == 90 && rows * tiles * kTileColumns * depth >= kSmall;
    unit = strict ? "kStrict" : grouped ? "kWarpgroup" : "kWarp";
    // More rows in a block halve the traffic to the cache, if there are enough blocks.
    own = !strict && rows > 128 * target.multiprocessors ? 2 : 1;
    const int64_t fewest_stages = grouped ? 4 : 2;
    for (const bool keeps : {true, false}) {
      keeps_rows = keeps;
      for (stages = 5; stages >= fewest_stages; --stages) {
        if (shared_bytes() <= shared_limit(target) && (tiles > 1 || !keeps)) return;
      }
    }
    // Two stages of two slabs fit any GPU.
    own = 1;
    stages = 2;
  }

  int64_t shared_bytes() const {
    constexpr int64_t kOffsetsAndAlignment = 5 << 10;
    const int64_t row_slabs = keeps_rows ? divide_up(depth, kSlabDepth) : stages;
    return (stages + row_slabs * own) * kSlabBytes + kOffsetsAndAlignment;
  }
  int64_t block_rows() const { return 128 * own; }
  int64_t blocks() const { return divide_up(rows, block_rows()); }
  // A last wave that would leave most of the GPU idle is made of half blocks. These come before.
  int64_t whole_blocks(const Target& target) const {
    const int64_t rest = blocks() % target.multiprocessors;
    const bool halves = own == 2 && 2 * rest <= target.multiprocessors &&
                        blocks() - rest <= 8 * target.multiprocessors;
    return halves ? blocks() - rest : blocks();
  }
  Scores halved() const {
    Scores halves = *this;
    halves.own = 1;
    return halves;
  }
  std::string type() const {
    return fmt::format("Scores<{}, {}, {}, {}, {}, Unit::{}>", rows, depth, own, stages, keeps_rows,
                       unit);
  }

  int64_t rows;
  int64_t depth;
  const char* unit;
  int64_t own;
  int64_t stages = 0;
  bool keeps_rows = false;
};

std::string pointers(Node node, Arguments& arguments) {
  std::vector<std::string> names;
  for (const Values& values : {node.inputs(), node.outputs()}) {
    for (const Value value : values) names.push_back(arguments.pointer(value));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

Part largest_product(Node node, tenon_precision precision, const Target& target,
                     Arguments& arguments) {
  constexpr int64_t kSlots = kTileColumns / 4;
  const int64_t sets = node.input(1).dim(0);
  const int64_t size = node.input(1).dim(1);
  const bool small = size <= kSlots;
  const int64_t tiles =
      small ? divide_up(sets, 4 * (kSlots / size)) : sets * divide_up(size, kTileColumns);
  const Scores scores(node, tiles, precision, target);
  const auto call = [&](const Scores& own, const std::string& first_row) {
    return fmt::format("largest_of_{}_sets<{}, {}, {}>({}, {});\n", small ? "small" : "large",
                       own.type(), sets, size, pointers(node, arguments), first_row);
  };
  Part part{call(scores, text("i64{block} * ", scores.block_rows())), scores.blocks(),
            scores.shared_bytes()};
  if (const int64_t whole = scores.whole_blocks(target); whole < part.blocks) {
    const Scores halves = scores.halved();
    part.code = text("if (block < ", whole, ") ", part.code, "else ",
                     call(halves, text("(i64{block} + ", whole, ") * ", halves.block_rows())));
    part.blocks = halves.blocks() - whole;
  }
  return part;
}

Part top_products(Node node, tenon_precision precision, const Target& target,
                  Arguments& arguments) {
  const int64_t others = node.input(1).dim(0);
  const int64_t count = node.output().dim(1);
  const Scores scores(node, divide_up(others, kTileColumns), precision, target);
  // Room for those kept, for as many again and their spread among lanes, and for one more tile.
  const int64_t capacity = divide_up(2 * count + count / 4 + 32 + kTileColumns, 32) * 32;
  const int64_t blocks = std::min(scores.blocks(), target.multiprocessors);
  const int64_t entries = scores.block_rows() * capacity;
  const std::string buffers = pointers(node, arguments);
  const std::string lists =
      arguments.scratch("Entry", 8 * std::min(blocks * entries, scores.rows * capacity));
  const auto waves = [&](const Scores& own, int64_t first, int64_t end) {
    return fmt::format(
        "for (i64 turn = block + {}; turn < {}; turn += {}) {{\n"
        "top_products<{}, {}, {}, {}>({}, {} + i64{{block}} * {}, turn * {});\n}}\n",
        first, end, blocks, own.type(), others, count, capacity, buffers, lists, entries,
        own.block_rows());
  };
  const int64_t whole = scores.whole_blocks(target);
  std::string code = waves(scores, 0, whole);
  if (whole < scores.blocks()) code += waves(scores.halved(), 2 * whole, scores.halved().blocks());
  return {code, blocks, scores.shared_bytes()};
}

}  // namespace

Part largest_part(Node node, tenon_precision precision, const Target& target,
                  Arguments& arguments) {
  if (node.op() == "tenon.largest_product") {
    return largest_product(node, precision, target, arguments);
  }
  if (node.op() == "tenon.top_products") return top_products(node, precision, target, arguments);
  const Value x = node.input(0);
  return {fmt::format("top_k<{}, {}, {}>({}, (i64{{block}} * kThreads + threadIdx.x) / 32);\n",
                      x.dim(0), x.dim(1), node.output().dim(1), pointers(node, arguments)),
          divide_up(32 * x.dim(0), kThreads), 0};
}

}  // namespace tenon::cuda
