// A layer that reads its sequences' lengths must give the same whatever their padding holds.
#include "check/batch.hpp"
#include "check/compare.hpp"

namespace tenon::conformance {
namespace {

// Of a tensor [N, T, ...]: the sample's values from that position on.
std::span<double> from_position(Tensor& tensor, int64_t sample, int64_t position) {
  const std::span<double> row = row_of(tensor, sample);
  return row.subspan(position * std::ssize(row) / tensor.shape[1]);
}

}  // namespace

void check_padding(Trial& trial, const StateValues& start, const StateValues& got,
                   const Notes& notes) {
  constexpr double kTolerance = 1e-5;
  Tensor before = got.at("result 0");
  if (before.shape.size() > 3) {
    return notes.cannot("padding", "its result is neither a sequence nor a vector");
  }
  const std::vector<double>& lengths = start.at(kLengthsState).values;
  StateValues changed = start;
  Tensor& input = changed.at("input 0");
  // Within the example's range, since each value is another position's.
  Tensor others = input;
  std::ranges::reverse(others.values);
  for (int64_t sample = 0; sample < input.shape[0]; ++sample) {
    const auto length = static_cast<int64_t>(lengths[sample]);
    std::ranges::copy(from_position(others, sample, length),
                      from_position(input, sample, length).begin());
  }
  Tensor after = trial.run(changed).at("result 0");

  // A result with fewer positions may have lost as many real ones. One with more keeps at least the
  // input's, wherever it puts the new ones. [N, T] is taken for a number at each position.
  const int64_t positions = input.shape[1];
  if (before.shape.size() == 3 || before.shape == Shape{input.shape[0], positions}) {
    const int64_t lost = std::max<int64_t>(0, positions - before.shape[1]);
    for (int64_t sample = 0; sample < input.shape[0]; ++sample) {
      const int64_t real = std::max<int64_t>(0, static_cast<int64_t>(lengths[sample]) - lost);
      for (Tensor* result : {&before, &after}) {
        std::ranges::fill(from_position(*result, sample, real), 0);
      }
    }
  }
  const std::string fault = mismatch(after, before, kTolerance);
  notes.judge("padding", fault.empty() ? "" : "other padding changes its real results: " + fault);
}

}  // namespace tenon::conformance
