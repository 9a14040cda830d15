// Products whose operands fit in the cache as they lie. Each thread takes a piece of the work.
#include "products/matmul.hpp"
#include "products/multiply.hpp"
#include "products/sparse.hpp"

namespace tenon::cpu {
namespace {

// Below these, looking for zeros costs more than it can save.
constexpr double kFewestSparseTerms = 1 << 20;
constexpr int64_t kShortestSparseSide = 32;
// A piece's rows or columns that go through a sparse product together.
constexpr int64_t kSparseRows = 384;
constexpr int64_t kSparseColumns = 128;

enum class Way : uint8_t { kDense, kSkipInA, kSkipInB };

class SmallMatmul : public Kernel {
 public:
  SmallMatmul(const Matmul& m, Matmul::Axis split, Range range, ThreadPool& pool)
      : matmul_(m),
        pool_(pool),
        panel_(std::min(panel_columns(), round_up(m.columns, kLineFloats))),
        split_(split),
        range_(range),
        parts_(pool.parts_for(m.multiply_adds() / kMultiplyAddsPerCycle,
                              divide_up(range.size(), Matmul::unit(split)))),
        may_skip_(!m.wide && !m.data_independent && m.batch == 1 &&
                  m.multiply_adds() >= kFewestSparseTerms &&
                  std::min({m.rows, m.depth, m.columns}) >= kShortestSparseSide),
        packs_(m.transpose_b || (!m.is_small() && m.rows > kBlockRows)),
        a_rows_(evenly_spaced(m.rows, m.transpose_a ? 1 : m.depth)),
        a_steps_(evenly_spaced(m.depth, m.transpose_a ? m.rows : 1)),
        b_steps_(evenly_spaced(m.depth, packs_ ? panel_ : m.columns)),
        c_rows_(evenly_spaced(m.rows, m.columns)),
        partials_(workspace_.add_floats(m.rows * m.columns, split_ == kSteps ? parts_ - 1 : 0)) {
    if (packs_) pool.reserve_scratch(m.depth * panel_ * sizeof(float));
    if (may_skip_) pool.reserve_scratch(kTransposedBytes + sparse_scratch_bytes(kSparseRows));
  }

  const char* method() const override { return "direct"; }
  size_t workspace_bytes() const override { return workspace_.bytes(); }

  void enqueue(const tenon_launch& launch) override {
    const Matmul& m = matmul_;
    pool_.run(parts_, [&](int part) {
      const auto own = [&](Matmul::Axis axis) {
        if (axis != split_) return Range{0, m.length(axis)};
        const auto [begin, end] = share_units(range_.size(), Matmul::unit(axis), part, parts_);
        return Range{range_.begin + begin, range_.begin + end};
      };
      const Range steps = own(kSteps);
      float* c = split_ == kSteps && part > 0 ? partials_.of(launch, part - 1) : floats(launch, 2);
      const auto [first, end] = own(kBatch);
      for (int64_t i = first; i < end; ++i) {
        const Matrix a{floats(launch, 0) + i * m.rows * m.depth, m.transpose_a ? m.rows : m.depth,
                       m.transpose_a};
        const Matrix b{floats(launch, 1) + i * m.depth * m.columns,
                       m.transpose_b ? m.depth : m.columns, m.transpose_b};
        const Piece piece{
            a.from(0, steps.begin), b.from(steps.begin, 0), c + i * m.rows * m.columns, own(kRows),
            steps.size(),           own(kColumns),          pool_.scratch(part)};
        const Way way = may_skip_ ? quickest_way(piece) : Way::kDense;
        if (way == Way::kDense) run_dense(piece);
        if (way == Way::kSkipInA) skip_in_a(piece);
        if (way == Way::kSkipInB) skip_in_b(piece);
      }
    });
    if (split_ != kSteps) return;
    add_partials(launch, partials_, parts_ - 1, m.rows * m.columns, floats(launch, 2), pool_);
  }

 private:
  using enum Matmul::Axis;

  struct Piece {
    Matrix a;
    Matrix b;
    float* c;
    Range rows;
    int64_t depth;
    Range columns;
    std::byte* scratch;
  };

  static constexpr size_t kTransposedBytes = kSparseColumns * kSparseRows * sizeof(float);

  // The costs are relative to the dense product, and were measured. Only the piece's own elements
  // are looked at, since other threads may still be writing the rest.
  static Way quickest_way(const Piece& piece) {
    const auto passes = [](double count, int64_t reuse) {
      return 7 * count / static_cast<double>(reuse);
    };
    const int64_t rows = piece.rows.size();
    const int64_t columns = piece.columns.size();
    const Matrix a = piece.a.from(piece.rows.begin, 0);
    const Matrix b = piece.b.from(0, piece.columns.begin);
    const double in_a = 1.5 * sampled_density(a, rows, piece.depth) +
                        passes(a.is_transposed ? 2 : 1, columns) + passes(0.5, rows);
    const double in_b = 1.5 * sampled_density(b, piece.depth, columns) +
                        passes(b.is_transposed ? 1 : 2, rows) + passes(1.5, piece.depth);
    if (std::min(in_a, in_b) >= 1) return Way::kDense;
    return in_a <= in_b ? Way::kSkipInA : Way::kSkipInB;
  }

  void run_dense(const Piece& piece) const {
    const Matmul& m = matmul_;
    const auto [first, end] = piece.columns;
    Product product{.rows = piece.rows.size(),
                    .depth = piece.depth,
                    .columns = end - first,
                    .a_rows = OffsetSpan(a_rows_).subspan(piece.rows.begin),
                    .a_steps = a_steps_,
                    .b_steps = b_steps_,
                    .c_rows = OffsetSpan(c_rows_).subspan(piece.rows.begin)};
    if (!packs_) return multiply(product, piece.a.data, piece.b.data + first, piece.c + first);
    auto* panel = reinterpret_cast<float*>(piece.scratch);
    for (int64_t column = first; column < end; column += panel_) {
      product.columns = std::min(panel_, end - column);
      if (m.transpose_b) {
        transpose(product.columns, piece.depth, piece.b.from(0, column).data, m.depth, panel,
                  panel_);
      } else {
        for (int64_t step = 0; step < piece.depth; ++step) {
          std::copy_n(piece.b.from(step, column).data, product.columns, panel + step * panel_);
        }
      }
      multiply(product, piece.a.data, panel, piece.c + column);
    }
  }

  void skip_in_a(const Piece& piece) const {
    const int64_t column = piece.columns.begin;
    for (int64_t row = piece.rows.begin; row < piece.rows.end; row += kSparseRows) {
      multiply_sparse({std::min(kSparseRows, piece.rows.end - row), piece.depth,
                       piece.columns.size(), piece.a.from(row, 0), piece.b.from(0, column),
                       piece.c + row * matmul_.columns + column, matmul_.columns},
                      piece.scratch);
    }
  }

  // Makes the transpose of the result, a block at a time.
  void skip_in_b(const Piece& piece) const {
    auto* transposed = reinterpret_cast<float*>(piece.scratch);
    for (int64_t row = piece.rows.begin; row < piece.rows.end; row += kSparseRows) {
      const int64_t rows = std::min(kSparseRows, piece.rows.end - row);
      const int64_t pitch = round_up(rows, kLineFloats);
      for (int64_t first = piece.columns.begin; first < piece.columns.end;
           first += kSparseColumns) {
        const int64_t columns = std::min(kSparseColumns, piece.columns.end - first);
        multiply_sparse({columns, piece.depth, rows, piece.b.from(0, first).transposed(),
                         piece.a.from(row, 0).transposed(), transposed, pitch},
                        piece.scratch + kTransposedBytes);
        transpose(columns, rows, transposed, pitch, piece.c + row * matmul_.columns + first,
                  matmul_.columns);
      }
    }
  }

  Matmul matmul_;
  ThreadPool& pool_;
  int64_t panel_;
  Matmul::Axis split_;  // among threads
  Range range_;         // of that axis
  int parts_;
  bool may_skip_;  // the terms with a zero
  bool packs_;     // b, a panel at a time
  Offsets a_rows_;
  Offsets a_steps_;
  Offsets b_steps_;
  Offsets c_rows_;
  Workspace workspace_;
  Workspace::Floats partials_;  // of every part but the first, if they share the steps
};

}  // namespace

KernelPointer small_matmul(const Matmul& matmul, ThreadPool& pool) {
  const Matmul::Axis axis = matmul.axis_to_split(pool.size());
  return small_matmul(matmul, axis, {0, matmul.length(axis)}, pool);
}

KernelPointer small_matmul(const Matmul& matmul, Matmul::Axis axis, Range range, ThreadPool& pool) {
  return std::make_unique<SmallMatmul>(matmul, axis, range, pool);
}

}  // namespace tenon::cpu
