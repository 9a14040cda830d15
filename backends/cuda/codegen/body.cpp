#include "codegen/body.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

namespace tenon::cuda {
namespace {

const char* pattern_of(const tenon_instruction& step, bool is_rough) {
  static const std::map<tenon_opcode, const char*> kRough{{TENON_LOOP_EXP, "rough_exp({0})"},
                                                          {TENON_LOOP_TANH, "rough_tanh({0})"},
                                                          {TENON_LOOP_ERF, "rough_erf({0})"}};
  if (is_rough && kRough.contains(step.opcode)) return kRough.at(step.opcode);
  static const std::map<tenon_opcode, const char*> kPatterns{
      {TENON_LOOP_CAST, "{0}"},
      {TENON_LOOP_NEG, "-{0}"},
      {TENON_LOOP_ABS, "abs({0})"},
      {TENON_LOOP_EXP, "expf({0})"},
      {TENON_LOOP_LOG, "logf({0})"},
      {TENON_LOOP_SQRT, "sqrtf({0})"},
      {TENON_LOOP_TANH, "tanhf({0})"},
      {TENON_LOOP_SIGMOID, "sigmoid({0})"},
      {TENON_LOOP_ERF, "erff({0})"},
      {TENON_LOOP_COS, "cosf({0})"},
      {TENON_LOOP_UNIFORM, "uniform({0})"},
      {TENON_LOOP_ADD, "{0} + {1}"},
      {TENON_LOOP_SUB, "{0} - {1}"},
      {TENON_LOOP_MUL, "{0} * {1}"},
      {TENON_LOOP_DIV, "{0} / {1}"},
      {TENON_LOOP_MOD, "{0} % {1}"},
      {TENON_LOOP_MIN, "smaller({0}, {1})"},
      {TENON_LOOP_MAX, "larger({0}, {1})"},
      {TENON_LOOP_LESS, "{0} < {1}"},
      {TENON_LOOP_EQUAL, "{0} == {1}"},
      {TENON_LOOP_HASH, "hash({0}, {1})"},
      {TENON_LOOP_SELECT, "{0} != 0 ? {1} : {2}"}};
  const auto found = kPatterns.find(step.opcode);
  if (found == kPatterns.end()) {
    fail(TENON_ERROR_UNSUPPORTED, "the CUDA backend does not know loop opcode ", step.opcode);
  }
  return found->second;
}

std::string literal(const tenon_instruction& step) {
  if (step.dtype != TENON_F32) return fmt::format("{:#x}ULL", static_cast<uint64_t>(step.integer));
  return fmt::format("__uint_as_float({:#x}U)",
                     std::bit_cast<uint32_t>(static_cast<float>(step.real)));
}

}  // namespace

Lanes unpacked(const std::string& pack, int64_t width) {
  Lanes lanes;
  for (int64_t i = 0; i < width; ++i) lanes.push_back(fmt::format("widen({}.at[{}])", pack, i));
  return lanes;
}

Body::Body(const Loop& loop, int64_t width, Arguments& arguments, std::string& code)
    : loop_(loop), width_(width), arguments_(arguments), code_(code), values_(loop.size()) {
  for (int32_t i = 0; i < loop.size(); ++i) {
    bool varies = lane_stride(loop[i]) != 0;
    for (const int32_t operand : loop[i].operands) varies |= operand >= 0 && varies_[operand];
    varies_.push_back(varies && !(loop.is_reduction(i) && loop.is_reduced(loop.rank() - 1)));
  }
}

bool Body::varies(int32_t i) const { return varies_[i]; }

const Lanes& Body::value(int32_t i) {
  if (!values_[i].empty()) return values_[i];
  for (const int32_t operand : loop_[i].operands) {
    if (operand >= 0) value(operand);
  }
  const Lanes expressions = loop_.is_secure(i)     ? draw(i)
                            : loop_[i].buffer >= 0 ? read(i)
                                                   : compute(i);
  for (const std::string& expression : expressions) {
    const std::string& name = values_[i].emplace_back(text("v", i, "_", values_[i].size()));
    code_ += fmt::format("const {} {} = {};\n", type_name(loop_[i].dtype), name, expression);
  }
  return values_[i];
}

void Body::forget_inner_values() {
  for (int32_t i = 0; i < loop_.size(); ++i) {
    if (loop_.is_inner(i)) values_[i].clear();
  }
}

void Body::announce_inner_loads() {
  for (int32_t i = 0; i < loop_.size(); ++i) {
    const tenon_instruction& step = loop_[i];
    if (step.opcode != TENON_LOOP_LOAD || !loop_.is_inner(i) || !is_packed(step)) continue;
    code_ += fmt::format("prefetch_far({} + {});\n",
                         arguments_.pointer(loop_.memory(i), step.offset), position(step));
  }
}

void Body::store(bool inner, const std::string& condition) {
  std::string stores;
  for (int32_t i = 0; i < loop_.size(); ++i) {
    if (!loop_.is_store(i) || loop_.is_inner(i) != inner) continue;
    const Lanes& result = value(loop_[i].operands[0]);
    Lanes lanes;
    for (int64_t l = 0; l < (lane_stride(loop_[i]) == 0 ? 1 : width_); ++l) {
      lanes.push_back(lane(result, l));
    }
    stores += fmt::format("store({} + {}, {});\n", arguments_.pointer(loop_.memory(i)),
                          position(loop_[i]), fmt::join(lanes, ", "));
  }
  if (!stores.empty()) code_ += fmt::format("if ({}) {{\n{}}}\n", condition, stores);
}

// Without the offset. Axes that the instruction walks as one share a division.
std::string Body::position(const tenon_instruction& step) const {
  std::string sum = "(Index{0}";
  for (const bool reduced : {false, true}) {
    const int64_t total = reduced ? loop_.inner_points() : loop_.outer_points();
    int64_t below = 1;
    int64_t extent = 1;
    int64_t stride = 0;
    const auto add_term = [&] {
      if (stride == 0 || extent == 1) return;
      sum += fmt::format(" + {} / {}{} * {}", reduced ? "inner" : "outer", below,
                         below * extent < total ? text(" % ", extent) : "", stride);
    };
    for (int32_t axis = loop_.rank(); axis-- > 0;) {
      if (loop_.is_reduced(axis) != reduced) continue;
      if (step.strides[axis] != stride * extent) {
        add_term();
        below *= std::exchange(extent, 1);
        stride = step.strides[axis];
      }
      extent *= loop_.dim(axis);
    }
    add_term();
  }
  return sum + ")";
}

int64_t Body::lane_stride(const tenon_instruction& step) const {
  return width_ == 1 ? 0 : step.strides[loop_.rank() - 1];
}

bool Body::is_packed(const tenon_instruction& step) const {
  const auto aligned = [&](int64_t elements) { return elements % width_ == 0; };
  return lane_stride(step) == 1 && aligned(step.offset) && aligned(step.step) &&
         std::all_of(step.strides, step.strides + loop_.rank() - 1, aligned) &&
         (step.operands[0] < 0 || !varies_[step.operands[0]]);
}

Lanes Body::read(int32_t i) {
  const tenon_instruction& step = loop_[i];
  const std::string first =
      text(arguments_.pointer(loop_.memory(i), step.offset), " + ", position(step));
  const auto fetch = [&](int64_t l, int64_t width) {
    const std::string place = text(first, " + ", l * lane_stride(step));
    if (step.opcode == TENON_LOOP_LOAD) return fmt::format("load<{}>({})", width, place);
    return fmt::format("(u64({0}) < {1} ? load<{2}>({3} + Index({0}) * {4}) : Pack<{5}, {2}>{{}})",
                       lane(values_[step.operands[0]], l), step.integer, width, place, step.step,
                       type_name(loop_.memory(i).dtype()));
  };
  if (is_packed(step)) {
    code_ += fmt::format("const auto pack{} = {};\n", i, fetch(0, width_));
    return unpacked(text("pack", i), width_);
  }
  Lanes lanes;
  for (int64_t l = 0; l < (varies_[i] ? width_ : 1); ++l) {
    lanes.push_back(unpacked(fetch(l, 1), 1)[0]);
  }
  return lanes;
}

// Neighbours share a block of the stream.
Lanes Body::draw(int32_t i) {
  const tenon_instruction& step = loop_[i];
  static const std::map<tenon_opcode, std::pair<const char*, int64_t>> kStreams{
      {TENON_LOOP_SECURE_BITS, {"chacha20_words", 8}},
      {TENON_LOOP_SECURE_NORMAL, {"secure_normals", 16}},
      {TENON_LOOP_SECURE_DISCRETE, {"secure_discretes", 16 / TENON_DISCRETE_DRAWS}}};
  const auto [function, in_a_block] = kStreams.at(step.opcode);
  const int64_t together = is_packed(step) ? std::min(width_, in_a_block) : 1;
  Lanes lanes;
  for (int64_t l = 0; l < (varies_[i] ? width_ : 1); l += together) {
    const std::string pack = text("pack", i, "_", l);
    code_ += fmt::format("const auto {} = {}<{}>({}, {}, {} + {}ULL);\n", pack, function, together,
                         arguments_.pointer(loop_.memory(i)), lane(values_[step.operands[0]], l),
                         position(step), step.offset + l * lane_stride(step));
    std::ranges::copy(unpacked(pack, together), std::back_inserter(lanes));
  }
  return lanes;
}

Lanes Body::compute(int32_t i) {
  const tenon_instruction& step = loop_[i];
  if (step.opcode == TENON_LOOP_CONSTANT) return {literal(step)};
  Lanes lanes;
  for (int64_t l = 0; l < (varies_[i] ? width_ : 1); ++l) {
    const auto operand = [&](int which) {
      return step.operands[which] < 0 ? "" : lane(values_[step.operands[which]], l);
    };
    lanes.push_back(step.opcode == TENON_LOOP_POSITION
                        ? text(position(step), " + ", step.offset + l * lane_stride(step))
                        : fmt::format(fmt::runtime(pattern_of(step, is_rough_)), operand(0),
                                      operand(1), operand(2)));
  }
  return lanes;
}

}  // namespace tenon::cuda
