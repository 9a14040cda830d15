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
                               const ranks::Division& division, int64_t copies)
    : rows_(std::max<int64_t>(rows, 1)),
      rate_(rate),
      steps_(steps),
      slots_(slots),
      copies_(copies),
      draws_(enough_draws(rows)),
      digits_(geometric_digits(rate)) {
  if (division.divides()) {
    const auto own = division.fractions().begin() + ranks::world().rank();
    share_begin_ = std::accumulate(division.fractions().begin(), own, 0.0);
    if (own + 1 != division.fractions().end()) share_end_ = share_begin_ + *own;
  }
  if (rows == 0) share_end_ = share_begin_;
}

// An epoch needs more with a probability below exp(-200), by Bernstein's inequality.
int64_t PoissonSampler::enough_draws(int64_t rows) const {
  const double expected = rate_ * static_cast<double>(rows) * static_cast<double>(steps_);
  const auto draws = static_cast<int64_t>(expected + 20 * std::sqrt(expected) + 400);
  return (draws + kRadix - 1) / kRadix * kRadix;
}

uint64_t PoissonSampler::state_bytes(int64_t rows) const {
  return aligned(enough_draws(rows) * sizeof(int32_t)) +
         aligned(enough_draws(rows) * sizeof(int64_t));
}

uint64_t PoissonSampler::most_temporary_bytes(int64_t rows) const {
  constexpr int64_t kArrays = 8;
  return kArrays * sizeof(int64_t) * (enough_draws(rows) + steps_);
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
  const Value drawn = cast(successes % rows_, TENON_I32);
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
  const auto drawn = session.read<int32_t>(kDrawnState, draws_);
  std::vector<int32_t> positions(slots_);
  std::iota(positions.begin(), positions.end(), starts.at(step));
  std::vector<int32_t> rows = positions;
  for (int32_t& row : rows) row = row < starts.at(step + 1) ? drawn.at(row) : -1;
  session.write(kDrawnStepState, std::vector(slots_, static_cast<int32_t>(step)));
  session.write(kPositionsState, positions);
  session.write(kDrawnRowsState, rows);
}

std::vector<int32_t> PoissonSampler::read_rows(const Session& session,
                                               std::span<const int64_t> sizes, int64_t first,
                                               int64_t count) const {
  const auto start = sizes.begin() + first;
  std::vector<int32_t> drawn(std::reduce(start, start + count));
  if (!drawn.empty()) {
    const size_t skipped = std::reduce(sizes.begin(), start);
    read_part(session, {kDrawnState, skipped * sizeof(int32_t), drawn.size() * sizeof(int32_t)},
              drawn.data());
  }
  std::vector<int32_t> rows;
  auto next = drawn.begin();
  for (const int64_t size : sizes.subspan(first, count)) {
    for (const auto end = next + size; next != end; ++next) rows.insert(rows.end(), copies_, *next);
    rows.insert(rows.end(), (micro_batches(size) * slots_ - size) * copies_, -1);
  }
  return rows;
}

void PoissonSampler::move_to(Value step, Value positions, Value starts, Value drawn) const {
  assign(kDrawnStepState, step);
  assign(kPositionsState, positions);
  assign(kDrawnRowsState,
         select(less(positions, gather(starts, step + 1)), gather(drawn, positions), -1));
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
  Value rows = by_slot(graph, kDrawnRowsState);
  Value secrets =
      gather(state(graph, kSecretsState, TENON_I64, {draws_}), by_slot(graph, kPositionsState));
  if (copies_ > 1) {
    rows = reshape(broadcast(reshape(rows, {slots_, 1}), {slots_, copies_}), {slots_ * copies_});
    secrets = reshape(random_bits(secrets, {copies_}), rows.shape());
  }
  return {rows, secrets, less(end, first(kPositionsState) + (slots_ + 1))};
}

void PoissonSampler::advance(Value ends_step) const {
  const Graph graph = ends_step.graph();
  const Value starts = state(graph, kStartsState, TENON_I32, {steps_ + 1});
  const Value step = by_slot(graph, kDrawnStepState);
  const Value first_positions = gather(starts, step + 1) + iota(graph, TENON_I32, {slots_});
  move_to(select(ends_step, step + 1, step),
          select(ends_step, first_positions, by_slot(graph, kPositionsState) + slots_), starts,
          state(graph, kDrawnState, TENON_I32, {draws_}));
}

}  // namespace tenon::privacy
