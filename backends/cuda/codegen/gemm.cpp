#include "codegen/gemm.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "codegen/body.hpp"
#include "codegen/padding.hpp"
#include "codegen/product.hpp"

namespace tenon::cuda {
namespace {

constexpr int64_t kLanes = 8;

std::string constants_of(Node node, const GemmPlan& plan) {
  static const std::map<std::string, const char*> kSkips{{"", "kNothing"},
                                                         {"rows", "kRows"},
                                                         {"depth", "kDepth"},
                                                         {"sample_square", "kSampleSquare"},
                                                         {"sample_depth", "kSampleDepth"}};
  const Product& p = plan.product;
  const std::string patches = plan.has_patches
                                  ? windows_type(node, node.input(0).shape(), node.input(1).shape(),
                                                 node.attrs().ints("shape"))
                                  : "void";
  return fmt::format(
      "struct Plan {{\n"
      "static constexpr int kBatch = {}, kM = {}, kN = {}, kK = {}, kWidth = {}, kStages = {},\n"
      "kCluster = {}, kSplits = {}, kGroup = {}, kBoxRowsA = {}, kBoxRowsB = {},\n"
      "kStep = {}, kBlockThreads = {}, kPitchA = {}, kPitchB = {};\n"
      "static constexpr bool kTurnsA = {}, kTurnsB = {}, kIsGram = {}, kHasPatches = {};\n"
      "using Patches = {};\n"
      "static constexpr Skips kSkips = Skips::{};\n}};\n",
      p.batch, p.m, p.n, p.k, plan.width, plan.stages(), plan.cluster, plan.splits, plan.group,
      plan.box_rows_a(), plan.box_rows_b(), plan.step(), plan.threads(), node.input(0).dim(-1),
      node.input(1).dim(-1), plan.turns_a, plan.turns_b, plan.is_gram(), plan.has_patches, patches,
      kSkips.at(plan.skips));
}

// Inline assembly has to name each of its registers.
std::string instruction_of(const GemmPlan& plan) {
  const int64_t width = plan.instruction_width();
  const int64_t count = width / 2;
  std::string code;
  for (int64_t first = 0; first < plan.width; first += width) {
    std::vector<std::string> names;
    std::vector<std::string> registers;
    for (int64_t i = 0; i < count; ++i) {
      names.push_back(text("%", i));
      registers.push_back(text("\"+f\"(s[", first / 2 + i, "])"));
    }
    code += fmt::format(
        "asm volatile(\"{{ .reg .pred p; setp.ne.b32 p, %{}, 0;"
        "wgmma.mma_async.sync.aligned.m64n{}k16.f32.bf16.bf16 {{{}}}, %{}, %{}, p, 1, 1, "
        "{:d}, {:d}; }}\"\n: {}\n: \"l\"(a), \"l\"(b + {}), \"r\"(adds));\n",
        count + 2, width, fmt::join(names, ","), count, count + 1, plan.turns_a, !plan.turns_b,
        fmt::join(registers, ","), first * 128 / 16);
  }
  return fmt::format(
      "const auto instruction = [](float (&s)[{}], u64 a, u64 b, int adds) {{\n{}}};\n",
      plan.width / 2, code);
}

// Whether the instruction's position is the same in every row of `columns` points.
bool follows_column(const Loop& loop, int32_t i, int64_t columns) {
  int64_t below = 1;
  for (int32_t axis = loop.rank(); axis-- > 0;) {
    below *= loop.dim(axis);
    if (loop[i].strides[axis] != 0 && columns % below != 0) return false;
  }
  return true;
}

// The output's gradient, and the images' patches.
std::string patch_operands(Node node, const GemmPlan& plan, Arguments& arguments) {
  const Product& p = plan.product;
  const Shape weights = node.attrs().ints("shape");
  const Patches patches{node.input(0).shape(),
                        {weights[1], weights[2]},
                        node.attrs().ints("stride"),
                        node.attrs().ints("padding")};
  return fmt::format(
      "{{{0}, {0}}}, {{{1}, {1}}}",
      arguments.tensor_map(node.input(1), {p.batch, p.k, p.m, p.m, plan.box_rows_a()}),
      arguments.tensor_map(node.input(0), {p.batch, p.k, p.n, p.n, plan.box_rows_b(), patches}));
}

// Hopper's copy engine needs a second map of an operand with padding, for one group of rows.
std::string operands_of(Node node, const GemmPlan& plan, Arguments& arguments) {
  if (plan.has_patches) return patch_operands(node, plan, arguments);
  const auto operand = [&](Value matrices, int64_t box_rows, bool is_padded) {
    const Shape columns = columns_read(node, matrices);
    if (!plan.on_hopper()) return arguments.pointer(matrices, columns[0]);
    const auto map = [&](int64_t rows) {
      return arguments.tensor_map(matrices, columns[0], columns[1], rows);
    };
    const std::string whole = map(box_rows);
    return text("{", whole, ", ", is_padded ? map(plan.group) : whole, "}");
  };
  const bool pads_a = !plan.skips.empty();
  const std::string a = operand(node.input(0), plan.box_rows_a(), pads_a);
  return text(a, ", ", operand(node.input(1), plan.box_rows_b(), pads_a && plan.skips != "rows"));
}

// Hopper's calls take the instruction first.
const char* first_argument(const GemmPlan& plan) { return plan.on_hopper() ? "instruction, " : ""; }

// The call of `pass_on`. The product has no memory if only its epilogue reads it.
std::string epilogue_of(const Unit& unit, const GemmPlan& plan, Arguments& arguments) {
  constexpr int kMostHeld = 2;  // vectors that a thread keeps in registers for a whole tile
  const Value result = unit[0].output();
  const std::string keeping = fmt::format(
      "return [=](Pack<bf16, 8> sums, bool inside) {{\n"
      "if (inside && {0} != nullptr) *reinterpret_cast<Pack<bf16, 8>*>({0} + outer) = sums;\n",
      arguments.pointer(result));
  const char* const for_row = "return [=](Index outer) {\n";
  std::string announced;
  std::string code;
  int64_t registers = 4;  // that a row takes until its epilogue ends
  if (unit.size() == 1) {
    code = for_row + keeping;
  } else {
    const Loop loop(unit[1]);
    Body body(loop, kLanes, arguments, code);
    const auto is_narrow = [](Value output) { return output.dtype() == TENON_BF16; };
    if (std::ranges::all_of(unit[1].outputs(), is_narrow)) body.allow_rough_functions();
    auto loads = std::views::iota(0, loop.size()) |
                 std::views::filter([&](int32_t i) { return loop[i].opcode == TENON_LOOP_LOAD; });
    int held = 0;
    for (const int32_t i : loads) {
      if (follows_column(loop, i, plan.product.n) && held++ < kMostHeld) body.value(i);
    }
    code += for_row;
    for (const int32_t i : loads) {
      if (storage_of(loop.memory(i)) == storage_of(result)) {
        body.bind(i, unpacked("sums", kLanes));
      } else if (loop.is_run(i)) {
        body.value(i);
        registers += 2 * element_bytes(loop.memory(i).dtype());
        announced += fmt::format("prefetch_far({} + outer);\n",
                                 arguments.pointer(loop.memory(i), loop[i].offset));
      } else if (!body.varies(i)) {
        ++registers;
        body.value(i);
      }
    }
    code += keeping;
    body.store(false, "inside");
  }
  const int64_t spare_registers = plan.on_hopper() ? 40 : 120;
  return fmt::format(
      "pass_on<{}>({}[&](Index outer) {{\n{}}}, [&](Index outer) {{\n{}}};\n}};\n}})",
      std::clamp<int64_t>(spare_registers / registers, 2, 4), first_argument(plan), announced,
      code);
}

Part adding_splits(const GemmPlan& plan, Value result, const std::string& sums,
                   Arguments& arguments) {
  const int64_t packs = result.elements() / 4;
  return {fmt::format("const i64 first = 4 * (i64{{block}} * kThreads + threadIdx.x);\n"
                      "if (first >= {0}) return;\nfloat total[4] = {{}};\n"
                      "#pragma unroll 8\nfor (i64 split = 0; split < {1}; ++split) {{\n"
                      "const auto part = load<4>({2} + split * {0} + first);\n"
                      "for (int i = 0; i < 4; ++i) total[i] += part.at[i];\n}}\n"
                      "store({3} + first, total[0], total[1], total[2], total[3]);\n",
                      result.elements(), plan.splits, sums, arguments.pointer(result)),
          divide_up(packs, kThreads)};
}

}  // namespace

bool can_follow_gemm(Node matmul, Node loop_node, const Target& target) {
  const GemmPlan plan(matmul, target);
  const Loop loop(loop_node);
  // Past this depth the pass that it saves is under a tenth of the time, which cuBLAS may make up.
  constexpr int64_t kDeepest = 3072;
  const bool pays = plan.on_hopper() || !plan.skips.empty() || plan.product.k <= kDeepest ||
                    is_generated_product(matmul);
  return pays && plan.passes_on() && loop.last_dim() % kLanes == 0 && !loop.is_secure() &&
         (plan.skips != "rows" || skips(loop_node, "rows"));
}

std::vector<Part> gemm_parts(const Unit& unit, const Target& target, Arguments& arguments) {
  const Node node = unit[0];
  const GemmPlan plan(node, target);
  const Value result = node.output();
  const std::string operands = operands_of(node, plan, arguments);
  const std::string real = plan.skips.empty() ? "nullptr" : arguments.pointer(node.input(2));
  const std::string sums = plan.splits > 1
                               ? arguments.scratch("float", 4 * plan.splits * result.elements())
                               : arguments.pointer(result);
  const std::string call = plan.passes_on() ? epilogue_of(unit, plan, arguments)
                                            : text("store_sums(", first_argument(plan), sums, ")");
  std::vector<Part> parts{
      {.code = fmt::format("{}Gemm<Plan, Index>({}, {}).{};\n",
                           plan.on_hopper() ? instruction_of(plan) : "", operands, real, call),
       .blocks = plan.blocks(),
       .shared_bytes = plan.shared_bytes(),
       .resident_blocks = plan.resident_blocks(),
       .threads = plan.threads(),
       .cluster = plan.cluster,
       .definitions = constants_of(node, plan)}};
  if (plan.splits > 1) parts.push_back(adding_splits(plan, result, sums, arguments));
  return parts;
}

}  // namespace tenon::cuda
