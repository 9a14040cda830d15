#include "privacy/step/poisson.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "compiler/passes/memory.hpp"
#include "runtime/ranks/world.hpp"
#include "runtime/transfers.hpp"

namespace tenon::privacy {
namespace {

constexpr const char* kThresholdsState = "poisson/thresholds";
constexpr const char* kDigitValuesState = "poisson/digit_values";
constexpr const char* kDrawnState = "poisson/drawn";      // the epoch's rows, step after step
constexpr const char* kSecretsState = "poisson/secrets";  // one for each of those
constexpr const char* kStartsState = "poisson/starts";    // where each step begins among them
// For each slot of the micro-batch that is ready: its step, its place in kDrawnState, and its row.
constexpr const char* kDrawnStepState = "poisson/step";
constexpr const char* kPositionsState = "poisson/positions";
constexpr const char* kDrawnRowsState = "poisson/rows";

constexpr int64_t kRadix = 16;

constexpr int64_t kThresholdWords = std::tuple_size_v<Threshold>;

// Each element plus all before it.
Value running_sums(Value x) {
  const int64_t count = x.dim(0);
  const int64_t groups = (count + kRadix - 1) / kRadix;
  const Graph graph = x.graph();
  const Value terms = reshape(pad(x, 0, 0, groups * kRadix - count), {groups, 1, kRadix});
  const Value included =
      less(iota(graph, TENON_I32, {kRadix}), iota(graph, TENON_I32, {kRadix, 1}) + 1);
  Value sums = reshape(sum(select(included, terms, 0), {2}), {groups, kRadix});
  if (groups > 1) {
    const Value totals = slice(sums, 1, kRadix - 1, 1);
    sums = sums + (reshape(running_sums(reshape(totals, {groups})), {groups, 1}) - totals);
  }
  return slice(reshape(sums, {groups * kRadix}), 0, 0, count);
}

// How many of `ascending` lie below each limit, as I32.
Value count_below(Value ascending, Value limits) {
  const int64_t count = ascending.dim(0);
  Value below = constant(limits.graph(), TENON_I32, limits.shape(), 0);
  for (auto leap = static_cast<int64_t>(std::bit_floor<uint64_t>(count)); leap > 0; leap /= 2) {
    const Value tried = minimum(below + leap, count);
    below = select(less(gather(ascending, tried - 1), limits), tried, below);
  }
  return below;
}

}  // namespace

PoissonSampler::PoissonSampler(int64_t rows, double rate, int64_t steps, int64_t slots,
                               const ranks::Division& division, Group group, int64_t canaries)
    : canaries_(canaries),
      rows_(std::max<int64_t>(rows + canaries, 1)),
      rate_(rate),
      steps_(steps),
      slots_(slots),
      group_(std::move(group)),
      draws_(enough_draws(rows)),
      digits_(geometric_digits(rate)) {
  if (division.divides()) {
    const auto own = division.fractions().begin() + ranks::world().rank();
    share_begin_ = std::accumulate(division.fractions().begin(), own, 0.0);
    if (own + 1 != division.fractions().end()) share_end_ = share_begin_ + *own;
  }
  if (rows + canaries == 0) share_end_ = share_begin_;
}

// An epoch needs more with a probability below exp(-200), by Bernstein's inequality.
int64_t PoissonSampler::enough_draws(int64_t rows) const {
  const double expected =
      rate_ * static_cast<double>(rows + canaries_) * static_cast<double>(steps_);
  const auto draws = static_cast<int64_t>(expected + 20 * std::sqrt(expected) + 400);
  return (draws + kRadix - 1) / kRadix * kRadix;
}

uint64_t PoissonSampler::state_bytes(int64_t rows) const {
  return aligned(enough_draws(rows) * group_.rows * sizeof(int32_t)) +
         aligned(enough_draws(rows) * sizeof(int64_t));
}

uint64_t PoissonSampler::most_temporary_bytes(int64_t rows) const {
  constexpr int64_t kArrays = 8;
  return kArrays * sizeof(int64_t) * (enough_draws(rows) * group_.rows + steps_);
}

void PoissonSampler::upload(const Session& session) const {
  std::vector<int64_t> thresholds;
  for (int64_t word = 0; word < kThresholdWords; ++word) {
    for (const Threshold& digit : digits_) {
      // The device compares signed numbers.
      thresholds.push_back(static_cast<int64_t>(digit[word] + (uint64_t{1} << 63)));
    }
  }
  std::vector<int64_t> values;
  while (values.size() < digits_.size()) values.push_back(int64_t{1} << values.size());
  session.write(kThresholdsState, thresholds);
  session.write(kDigitValuesState, values);
}

// A digit is set if its random words are below its threshold's. Later words settle a tie.
Value PoissonSampler::gaps(Value key, Value nonce) const {
  const Graph graph = key.graph();
  const int64_t digits = std::ssize(digits_);
  const Value thresholds = state(graph, kThresholdsState, TENON_I64, {kThresholdWords * digits, 1});
  Value is_set;
  for (int64_t word = kThresholdWords; word-- > 0;) {
    const Value limits = slice(thresholds, 0, word * digits, digits);
    const Value bits = secure_bits(key, nonce, {digits, draws_}, word * digits * draws_);
    is_set = is_set ? select(equal(bits, limits), is_set, less(bits, limits)) : less(bits, limits);
  }
  const Value values = state(graph, kDigitValuesState, TENON_I64, {digits, 1});
  return reshape(sum(select(is_set, values, 0), {0}), {draws_});
}

// The numbers of this rank's draws in order, and then draws_.
Value PoissonSampler::own_draws(Value key, Value nonce) const {
  const int64_t after_gaps = kThresholdWords * std::ssize(digits_) * draws_;
  const Value chances = uniform(secure_bits(key, nonce, {draws_}, after_gaps));
  const Value is_own = cast(less(chances, share_end_) - less(chances, share_begin_), TENON_I32);
  return count_below(running_sums(is_own), iota(key.graph(), TENON_I32, {draws_}) + 1);
}

void PoissonSampler::build_draw(Value key, Value layers_key, Value nonce) const {
  const Graph graph = key.graph();
  Value successes = running_sums(gaps(key, nonce) + 1) - 1;
  Value secrets = secure_bits(layers_key, nonce, {draws_});
  const Value ran_out = less(slice(successes, 0, draws_ - 1, 1), steps_ * rows_);
  if (share_end_ - share_begin_ < 1) {
    const Value own = own_draws(key, nonce);
    successes = select(less(own, draws_), gather(successes, own), steps_ * rows_);
    secrets = gather(secrets, own);
  }
  Value drawn = cast(successes % rows_, TENON_I32);
  Value number = drawn;
  if (canaries_ > 0) drawn = maximum(drawn - canaries_, 0);
  if (group_.draw_rows) drawn = reshape(group_.draw_rows(drawn, secrets), shape_of_rows(draws_));
  if (group_.rows > 1) number = reshape(number, {draws_, 1});
  if (canaries_ > 0) drawn = select(less(number, canaries_), -2 - number, drawn);
  Value starts = count_below(successes, iota(graph, TENON_I64, {steps_ + 1}) * rows_);
  starts = select(ran_out, full_like(starts, draws_), starts);
  assign(kDrawnState, drawn);
  assign(kSecretsState, secrets);
  assign(kStartsState, starts);
  move_to(constant(graph, TENON_I32, {slots_}, 0), iota(graph, TENON_I32, {slots_}), starts, drawn);
}

std::vector<int64_t> PoissonSampler::read_sizes(const Session& session) const {
  const auto starts = session.read<int32_t>(kStartsState, steps_ + 1);
  if (starts.back() >= draws_) fail(TENON_ERROR_FAILED, "the Poisson sampler ran out of draws");
  std::vector<int64_t> sizes(steps_);
  for (int64_t step = 0; step < steps_; ++step) sizes[step] = starts[step + 1] - starts[step];
  return sizes;
}

void PoissonSampler::seek(const Session& session, int64_t step) const {
  const auto starts = session.read<int32_t>(kStartsState, steps_ + 1);
  const auto drawn = session.read<int32_t>(kDrawnState, draws_ * group_.rows);
  std::vector<int32_t> positions(slots_);
  std::iota(positions.begin(), positions.end(), starts.at(step));
  std::vector<int32_t> rows(slots_ * group_.rows, -1);
  const int64_t filled = std::min<int64_t>(slots_, starts.at(step + 1) - starts[step]);
  std::copy_n(drawn.begin() + starts[step] * group_.rows, filled * group_.rows, rows.begin());
  session.write(kDrawnStepState, std::vector(slots_, static_cast<int32_t>(step)));
  session.write(kPositionsState, positions);
  session.write(kDrawnRowsState, rows);
}

std::vector<int32_t> PoissonSampler::read_rows(const Session& session,
                                               std::span<const int64_t> sizes, int64_t first,
                                               int64_t count) const {
  const auto start = sizes.begin() + first;
  std::vector<int32_t> drawn(std::reduce(start, start + count) * group_.rows);
  if (!drawn.empty()) {
    const size_t skipped = std::reduce(sizes.begin(), start) * group_.rows;
    read_part(session, {kDrawnState, skipped * sizeof(int32_t), drawn.size() * sizeof(int32_t)},
              drawn.data());
  }
  std::vector<int32_t> rows;
  auto next = drawn.begin();
  for (const int64_t size : sizes.subspan(first, count)) {
    for (int64_t sample = 0; sample < size; ++sample, next += group_.rows) {
      for (const int32_t row : std::span(next, group_.rows)) {
        rows.insert(rows.end(), group_.copies, row < 0 ? *next : row);
      }
    }
    rows.insert(rows.end(), (micro_batches(size) * slots_ - size) * group_.size(), -1);
  }
  return rows;
}

void PoissonSampler::move_to(Value step, Value positions, Value starts, Value drawn) const {
  assign(kDrawnStepState, step);
  assign(kPositionsState, positions);
  Value is_filled = less(positions, gather(starts, step + 1));
  if (group_.rows > 1) is_filled = reshape(is_filled, {slots_, 1});
  assign(kDrawnRowsState, select(is_filled, gather(drawn, positions), -1));
}

Shape PoissonSampler::shape_of_rows(int64_t samples) const {
  return group_.rows > 1 ? Shape{samples, group_.rows} : Shape{samples};
}

Value PoissonSampler::by_slot(Graph graph, const char* name) const {
  return state(graph, name, TENON_I32, {slots_});
}

PoissonSampler::MicroBatch PoissonSampler::ready(Graph graph) const {
  const auto first = [&](const char* name) {
    return reshape(slice(by_slot(graph, name), 0, 0, 1), {});
  };
  const Value end =
      gather(state(graph, kStartsState, TENON_I32, {steps_ + 1}), first(kDrawnStepState) + 1);
  const auto copied = [&](Value rows) {
    const int64_t count = slots_ * group_.rows;
    if (group_.copies > 1) rows = broadcast(reshape(rows, {count, 1}), {count, group_.copies});
    return group_.size() > 1 ? reshape(rows, {count * group_.copies}) : rows;
  };
  Value rows = state(graph, kDrawnRowsState, TENON_I32, shape_of_rows(slots_));
  const Value canaries = -2 - reshape(slice(reshape(rows, {slots_, -1}), 1, 0, 1), {slots_});
  if (canaries_ > 0) rows = maximum(rows, -1);
  const Value is_own = less(-1, rows);
  if (group_.rows > 1) rows = select(is_own, rows, slice(rows, 1, 0, 1));
  Value secrets =
      gather(state(graph, kSecretsState, TENON_I64, {draws_}), by_slot(graph, kPositionsState));
  if (group_.size() > 1) {
    secrets = reshape(random_bits(secrets, {group_.size()}), {slots_ * group_.size()});
  }
  return {copied(rows), copied(is_own), secrets, less(end, first(kPositionsState) + (slots_ + 1)),
          canaries};
}

void PoissonSampler::advance(Value ends_step) const {
  const Graph graph = ends_step.graph();
  const Value starts = state(graph, kStartsState, TENON_I32, {steps_ + 1});
  const Value step = by_slot(graph, kDrawnStepState);
  const Value first_positions = gather(starts, step + 1) + iota(graph, TENON_I32, {slots_});
  move_to(select(ends_step, step + 1, step),
          select(ends_step, first_positions, by_slot(graph, kPositionsState) + slots_), starts,
          state(graph, kDrawnState, TENON_I32, shape_of_rows(draws_)));
}

}  // namespace tenon::privacy
