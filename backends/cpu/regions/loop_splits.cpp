// A part of a loop is a loop too, with a shorter axis and later positions.
#include "loop/program.hpp"
#include "regions/split.hpp"

namespace tenon::cpu {
namespace {

// An axis of a loop, seen as [any, count, run].
struct Seam {
  int axis;
  int64_t count;
  int64_t run;
};

// The buffer that an instruction touches, or -1.
int64_t buffer_of(const tenon_instruction& instruction, Node node) {
  if (instruction.opcode == TENON_LOOP_STORE) return std::ssize(node.inputs()) + instruction.buffer;
  const bool reads = instruction.opcode <= TENON_LOOP_GATHER || is_secure(instruction.opcode);
  return reads ? instruction.buffer : -1;
}

std::optional<Seam> seam_for(Node node, const Wish& wish) {
  const tenon_loop& loop = *loop_of(node);
  const auto [count, inner] = wish.cut;
  if (count == 1) return std::nullopt;
  for (const tenon_instruction* instruction : instructions_of(loop)) {
    if (std::cmp_not_equal(buffer_of(*instruction, node), wish.buffer)) continue;
    for (int axis = 0; axis < loop.rank; ++axis) {
      const int64_t stride = instruction->strides[axis];
      if (contains(loop.reduced_axes, axis) || stride == 0 || inner % stride != 0) continue;
      if (loop.dims[axis] % (count * inner / stride) == 0) return Seam{axis, count, inner / stride};
    }
  }
  return std::nullopt;
}

// 0 if one index of the seam reaches into the elements of another.
int64_t inner_of(const tenon_loop& loop, const tenon_instruction& instruction, Seam seam) {
  const int64_t inner = instruction.strides[seam.axis] * seam.run;
  if (inner == 0 || is_secure(instruction.opcode) || instruction.offset < 0) return 0;
  const int64_t period = inner * seam.count;
  int64_t reach = instruction.offset % period;
  if (instruction.opcode == TENON_LOOP_GATHER) {
    reach += (instruction.integer - 1) * (instruction.step % period);
  }
  for (int axis = 0; axis < loop.rank; ++axis) {
    const int64_t length = axis == seam.axis ? seam.run : loop.dims[axis];
    reach += (length - 1) * (instruction.strides[axis] % period);
  }
  return reach < inner ? inner : 0;
}

// Moves the axes from `axis` on one place back.
void repeat_axis(int64_t* per_axis, int axis) {
  std::shift_right(per_axis + axis, per_axis + TENON_MAX_LOOP_RANK, 1);
  per_axis[axis] = per_axis[axis + 1];
}

// Calls use(loop) with the part, which lasts only so long.
template <class Use>
auto with_part(const tenon_loop& whole, Seam seam, Range range, const Use& use) {
  tenon_loop loop = whole;
  const int64_t period = seam.count * seam.run;
  const int64_t repeats = loop.dims[seam.axis] / period;
  loop.dims[seam.axis] = range.size() * seam.run;
  if (repeats > 1) {
    repeat_axis(loop.dims, seam.axis);
    loop.dims[seam.axis] = repeats;
    loop.reduced_axes += loop.reduced_axes >> seam.axis << seam.axis;
    ++loop.rank;
  }
  std::vector<tenon_instruction> instructions;
  std::vector<const tenon_instruction*> addresses;
  instructions.reserve(loop.instruction_count);
  for (const tenon_instruction* original : instructions_of(whole)) {
    tenon_instruction& instruction = instructions.emplace_back(*original);
    instruction.offset += range.begin * seam.run * instruction.strides[seam.axis];
    if (repeats > 1) {
      repeat_axis(instruction.strides, seam.axis);
      instruction.strides[seam.axis] *= period;
    }
    addresses.push_back(&instruction);
  }
  loop.instructions = addresses.data();
  return use(loop);
}

KernelPointer part_of_loop(Node node, Seam seam, Range range, bool /*data_independent*/,
                           ThreadPool& pool) {
  const LoopSource whole = LoopSource::of(node);
  return with_part(whole.loop, seam, range, [&](const tenon_loop& part) {
    return loop_kernel({part, whole.inputs, whole.outputs}, pool);
  });
}

bool parts_sum_alike(Node node, Seam seam, int64_t first, int64_t second) {
  const auto order = [&](int64_t count) {
    return with_part(*loop_of(node), seam, {0, count},
                     [](const tenon_loop& part) { return Tiling(part).sum_order(); });
  };
  return order(first) == order(second);
}

Split split_at(Node node, Seam seam) {
  const tenon_loop& loop = *loop_of(node);
  const std::vector<Value> buffers = buffers_of(node);
  Split split{.count = seam.count,
              .inners = std::vector<int64_t>(buffers.size(), -1),
              .make = std::bind_front(part_of_loop, node, seam)};
  if (loop.reduced_axes != 0) split.sums_alike = std::bind_front(parts_sum_alike, node, seam);
  for (const tenon_instruction* instruction : instructions_of(loop)) {
    const int64_t buffer = buffer_of(*instruction, node);
    if (buffer < 0) continue;
    const int64_t inner = inner_of(loop, *instruction, seam);
    int64_t& known = split.inners[buffer];
    known = known < 0 || known == inner ? inner : 0;
    if (inner > 0 && inner < kLineFloats && buffers[buffer].elements() > inner * seam.count) {
      split.unit = kLineFloats;
    }
  }
  std::ranges::replace(split.inners, -1, 0);
  return split;
}

// By the rows of the largest result, as the product that reads it may be, or else by its elements.
std::vector<Wish> own_wishes(Node node) {
  const std::vector<Value> buffers = buffers_of(node);
  const auto outputs = std::span(buffers).subspan(node.inputs().size());
  const auto largest = std::ranges::max_element(outputs, {}, &Value::elements);
  if (largest == outputs.end() || largest->elements() == 1) return {};
  const size_t buffer = &*largest - buffers.data();
  const int64_t rows = largest->dim(0);
  return {{buffer, {rows, largest->elements() / rows}}, {buffer, {largest->elements(), 1}}};
}

}  // namespace

std::vector<Split> loop_splits(Node node, const std::vector<Wish>& wishes, int threads) {
  const Program program(LoopSource::of(node));
  if (program.sums_cached_rows(threads)) return {};
  std::vector<Split> splits;
  for (const Wish& wish : wishes.empty() ? own_wishes(node) : wishes) {
    const std::optional<Seam> seam = seam_for(node, wish);
    if (!seam || loop_of(node)->rank == TENON_MAX_LOOP_RANK) continue;
    splits.push_back(split_at(node, *seam));
    if (!wishes.empty()) break;  // any other seam would refuse this wish
  }
  splits.push_back({.inners = std::vector<int64_t>(buffers_of(node).size()),
                    .make = [node](Range /*all*/, bool /*data_independent*/, ThreadPool& pool) {
                      return loop_kernel(LoopSource::of(node), pool);
                    }});
  for (Split& split : splits) split.cycles = program.cycles;
  std::erase_if(splits, [&](const Split& split) { return !split.keeps_busy(threads); });
  return splits;
}

}  // namespace tenon::cpu
