// Interprets a loop's instructions, one point at a time.
#include "loop.hpp"

#include "elements.hpp"
#include "random.hpp"

using namespace tenon;

namespace {

float real_result(tenon_opcode opcode, float a, float b) {
  switch (opcode) {
    case TENON_LOOP_NEG:
      return -a;
    case TENON_LOOP_ABS:
      return std::abs(a);
    case TENON_LOOP_EXP:
      return std::exp(a);
    case TENON_LOOP_LOG:
      return std::log(a);
    case TENON_LOOP_SQRT:
      return std::sqrt(a);
    case TENON_LOOP_TANH:
      return std::tanh(a);
    case TENON_LOOP_SIGMOID:
      return 1 / (1 + std::exp(-a));
    case TENON_LOOP_ERF:
      return std::erf(a);
    case TENON_LOOP_COS:
      return std::cos(a);
    case TENON_LOOP_ADD:
      return a + b;
    case TENON_LOOP_SUB:
      return a - b;
    case TENON_LOOP_MUL:
      return a * b;
    case TENON_LOOP_DIV:
      return a / b;
    case TENON_LOOP_MIN:
      return a < b || std::isnan(a) ? a : b;
    case TENON_LOOP_MAX:
      return a > b || std::isnan(a) ? a : b;
    case TENON_LOOP_LESS:
      return a < b ? 1 : 0;
    case TENON_LOOP_EQUAL:
      return a == b ? 1 : 0;
    default:
      fail(TENON_ERROR_UNSUPPORTED, "the plain backend lacks the opcode ", opcode, " for reals");
  }
}

// Overflow and division by zero may give any value, but must not trap.
uint64_t integer_result(tenon_opcode opcode, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (opcode) {
    case TENON_LOOP_NEG:
      return -x;
    case TENON_LOOP_ABS:
      return a < 0 ? -x : x;
    case TENON_LOOP_ADD:
      return x + y;
    case TENON_LOOP_SUB:
      return x - y;
    case TENON_LOOP_MUL:
      return x * y;
    case TENON_LOOP_DIV:
      return b == 0 || b == -1 ? x * y : a / b;
    case TENON_LOOP_MOD:
      return b == 0 || b == -1 ? 0 : a % b;
    case TENON_LOOP_MIN:
      return std::min(a, b);
    case TENON_LOOP_MAX:
      return std::max(a, b);
    case TENON_LOOP_LESS:
      return a < b ? 1 : 0;
    case TENON_LOOP_EQUAL:
      return a == b ? 1 : 0;
    case TENON_LOOP_HASH:
      return hash_pair(x, y);
    default:
      fail(TENON_ERROR_UNSUPPORTED, "the plain backend lacks the opcode ", opcode, " for integers");
  }
}

Element whole(tenon_dtype dtype, uint64_t bits) {
  return {0, dtype == TENON_I32 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits)};
}

bool reduces(tenon_opcode opcode) {
  return opcode >= TENON_LOOP_REDUCE_SUM && opcode <= TENON_LOOP_REDUCE_ARGMAX;
}

// An instruction, and what it holds while the loop runs.
struct Step : tenon_instruction {
  size_t slot = 0;  // of its buffer in the launch
  tenon_dtype stored_as = 0;
  bool late = false;  // it runs once the reduced axes have been gone through
  int64_t position = 0;
  Element value{};
  double total = 0;
  Element largest{};
};

class Loop : public Kernel {
 public:
  explicit Loop(Node node) : loop_(*loop_of(node)), point_(loop_.rank) {
    for (int32_t axis = loop_.rank; axis-- > 0;) {
      ((loop_.reduced_axes >> axis & 1) != 0 ? reduced_ : kept_).push_back(axis);
    }
    for (size_t i = 0; i < loop_.instruction_count; ++i) add_step(node, *loop_.instructions[i]);
  }

  void enqueue(const tenon_launch& launch) override {
    do {
      int64_t place = 0;
      do {
        for (Step& step : steps_) {
          if (reduces(step.opcode)) {
            accumulate(step, place);
          } else if (!step.late) {
            step.value = evaluate(step, launch.buffers);
          }
        }
        ++place;
      } while (advance(reduced_));
      for (Step& step : steps_) {
        if (step.late && !reduces(step.opcode)) step.value = evaluate(step, launch.buffers);
      }
    } while (advance(kept_));
  }

 private:
  void add_step(Node node, const tenon_instruction& instruction) {
    Step step{instruction};
    step.position = step.offset;
    step.slot = step.buffer;
    step.late = reduces(step.opcode);
    if (step.opcode == TENON_LOOP_STORE) {
      step.slot += node.inputs().size();
      step.stored_as = node.output(step.buffer).dtype();
      step.late = std::ranges::all_of(reduced_, [&](int axis) { return step.strides[axis] == 0; });
    } else if (step.opcode == TENON_LOOP_LOAD || step.opcode == TENON_LOOP_GATHER) {
      step.stored_as = node.input(step.buffer).dtype();
    }
    for (const int32_t earlier : step.operands) step.late |= earlier >= 0 && steps_[earlier].late;
    steps_.push_back(step);
  }

  // Moves to the next point along `axes`, or from the last one back to the first.
  bool advance(const std::vector<int32_t>& axes) {
    for (const int32_t axis : axes) {
      const int64_t move = point_[axis] + 1 < loop_.dims[axis] ? 1 : -point_[axis];
      point_[axis] += move;
      for (Step& step : steps_) step.position += move * step.strides[axis];
      if (move == 1) return true;
    }
    return false;
  }

  Element operand(const Step& step, int which) const {
    return step.operands[which] < 0 ? Element{} : steps_[step.operands[which]].value;
  }

  void accumulate(Step& step, int64_t place) const {
    const Element x = operand(step, 0);
    if (step.opcode == TENON_LOOP_REDUCE_SUM) {
      step.total = (place == 0 ? 0 : step.total) + x.real;
      const int64_t earlier = place == 0 ? 0 : step.value.integer;
      step.value = whole(step.dtype, integer_result(TENON_LOOP_ADD, earlier, x.integer));
      step.value.real = static_cast<float>(step.total);
    } else if (place == 0 || x.real > step.largest.real || x.integer > step.largest.integer ||
               std::isnan(x.real)) {
      step.largest = x;
      step.value = step.opcode == TENON_LOOP_REDUCE_MAX ? x : Element{0, place};
    }
  }

  Element evaluate(const Step& step, void* const* buffers) const {
    const Element a = operand(step, 0);
    const bool real = step.dtype == TENON_F32;
    switch (step.opcode) {
      case TENON_LOOP_LOAD:
        return load(buffers[step.slot], step.stored_as, step.position);
      case TENON_LOOP_GATHER:
        if (a.integer < 0 || a.integer >= step.integer) return {};
        return load(buffers[step.slot], step.stored_as, step.position + a.integer * step.step);
      case TENON_LOOP_STORE:
        store(buffers[step.slot], step.stored_as, step.position, a);
        return {};
      case TENON_LOOP_CONSTANT:
        return real ? Element{static_cast<float>(step.real)} : whole(step.dtype, step.integer);
      case TENON_LOOP_POSITION:
        return real ? Element{static_cast<float>(step.position)} : whole(step.dtype, step.position);
      case TENON_LOOP_CAST:
        if (real) return {a.integer != 0 ? static_cast<float>(a.integer) : a.real};
        return whole(step.dtype, a.integer + std::llrint(std::trunc(a.real)));
      case TENON_LOOP_UNIFORM:
        return {static_cast<float>(static_cast<uint64_t>(a.integer) >> 40) * 0x1p-24F};
      case TENON_LOOP_SELECT:
        return operand(step, a.real != 0 || a.integer != 0 ? 1 : 2);
      case TENON_LOOP_SECURE_BITS:
        return whole(step.dtype, secure_word(buffers[step.slot], a.integer, step.position));
      case TENON_LOOP_SECURE_NORMAL:
        return {static_cast<float>(secure_gaussian(buffers[step.slot], a.integer, step.position))};
      default:
        if (real) return {real_result(step.opcode, a.real, operand(step, 1).real)};
        return whole(step.dtype, integer_result(step.opcode, a.integer, operand(step, 1).integer));
    }
  }

  const tenon_loop& loop_;
  std::vector<int32_t> kept_;  // these two list axes from the last to the first
  std::vector<int32_t> reduced_;
  Shape point_;
  std::vector<Step> steps_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_loop(Node node) { return std::make_unique<Loop>(node); }
