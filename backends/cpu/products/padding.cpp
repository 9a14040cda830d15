#include "products/padding.hpp"

#include <bit>

namespace tenon::cpu {
namespace {

// Of either sign. The inner loop has no branch, so it is vectorised.
bool has_only_zeros(const float* values, int64_t count) {
  constexpr int64_t kChunk = 2 * kLineFloats;
  int64_t i = 0;
  for (; i + kChunk <= count; i += kChunk) {
    uint32_t bits = 0;
    for (int64_t j = 0; j < kChunk; ++j) bits |= std::bit_cast<uint32_t>(values[i + j]);
    if (bits << 1U != 0) return false;
  }
  return std::all_of(values + i, values + count, [](float value) { return value == 0; });
}

class UnlessPadded : public Kernel {
 public:
  UnlessPadded(KernelPointer dense, const Matmul& matmul, Matmul::Axis axis, ThreadPool& pool)
      : matmul_(matmul),
        axis_(axis),
        dense_(std::move(dense)),
        skipping_(small_matmul(matmul, pool)) {}

  const char* method() const override { return dense_->method(); }
  size_t workspace_bytes() const override {
    return std::max(dense_->workspace_bytes(), skipping_->workspace_bytes());
  }

  void enqueue(const tenon_launch& launch) override {
    // A prime, so that the probes do not all fall on the same token of their samples.
    constexpr int64_t kProbes = 61;
    const Matmul& m = matmul_;
    const Matrix a{floats(launch, 0), m.transpose_a ? m.rows : m.depth, m.transpose_a};
    const Matrix b{floats(launch, 1), m.columns, false};
    int64_t padding = 0;
    for (int64_t probe = 0; probe < kProbes; ++probe) {
      const int64_t index = probe * m.length(axis_) / kProbes;
      const bool is_padding = axis_ == Matmul::kRows
                                  ? is_zero(a.from(index, 0).data, m.depth)
                                  : is_empty_step(a, b, index, m.rows, m.columns);
      padding += is_padding ? 1 : 0;
    }
    (is_much_padding(padding, kProbes) ? skipping_ : dense_)->enqueue(launch);
  }

 private:
  Matmul matmul_;
  Matmul::Axis axis_;
  KernelPointer dense_;
  KernelPointer skipping_;
};

}  // namespace

std::optional<Matmul::Axis> padded_axis(const Matmul& m) {
  constexpr int64_t kFewestTokens = 16;
  constexpr int64_t kFewestWeights = 1 << 15;
  const auto [tokens, width] =
      m.transpose_a ? std::pair(m.depth, m.rows) : std::pair(m.rows, m.depth);
  if (tokens < kFewestTokens || width * m.columns < kFewestWeights) return std::nullopt;
  // A skipped row is zero whatever b holds, and the other rows keep their bits.
  if (!m.transpose_a) return m.batch == 1 && !m.wide ? std::optional(Matmul::kRows) : std::nullopt;
  // Skipped steps move the cuts in every element's sum. Clipping's products sum over the samples,
  // or have a matrix for each.
  if (m.transpose_b || (m.data_independent && !m.wide)) return std::nullopt;
  return Matmul::kSteps;
}

// From the middle, since a drawing's border is blank.
bool is_zero(const float* values, int64_t count) {
  const int64_t half = count / 2;
  return has_only_zeros(values + half, count - half) && has_only_zeros(values, half);
}

bool is_empty_step(Matrix a, Matrix b, int64_t step, int64_t rows, int64_t columns) {
  return is_zero(a.from(0, step).data, rows) && is_zero(b.from(step, 0).data, columns);
}

KernelPointer unless_padded(KernelPointer dense, const Matmul& matmul, ThreadPool& pool) {
  const std::optional<Matmul::Axis> axis = padded_axis(matmul);
  return axis ? std::make_unique<UnlessPadded>(std::move(dense), matmul, *axis, pool)
              : std::move(dense);
}

}  // namespace tenon::cpu
