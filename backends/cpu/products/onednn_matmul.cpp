// Matrix products. Each thread runs oneDNN on a piece of the result.
#include "onednn.hpp"
#include "products/matmul.hpp"
#include "products/multiply.hpp"

namespace tenon::cpu {
namespace {

// The strides of a [batch, rows, columns] matrix.
Shape strides_of(int64_t rows, int64_t columns, bool transposed) {
  return transposed ? Shape{rows * columns, 1, rows} : Shape{rows * columns, columns, 1};
}

class OnednnMatmul : public Kernel {
 public:
  explicit OnednnMatmul(ThreadPool& pool) : pool_(pool) {}

  bool prepare(const Matmul& matmul, tenon_dtype real) {
    const auto [batch, m, k, n, transpose_a, transpose_b, wide, data_independent] = matmul;
    const Shape size{batch, m, n};
    const Shape a = strides_of(m, k, transpose_a);
    const Shape b = strides_of(k, n, transpose_b);
    const Shape c = strides_of(m, n, false);

    const size_t axis = size[0] >= pool_.size() ? 0 : (m >= n ? 1 : 2);
    const int64_t unit = axis == 2 ? 16 : 1;
    const int64_t units = divide_up(size[axis], unit);
    const int parts = pool_.parts_for(matmul.multiply_adds() / kMultiplyAddsPerCycle, units);
    for (int part = 0; part < parts; ++part) {
      const Range range = share(units, part, parts);
      const int64_t first = range.begin * unit;
      Shape piece = size;
      piece[axis] = std::min(range.end * unit, size[axis]) - first;
      const auto type = data_type(real);
      const dnnl::matmul::primitive_desc descriptor(
          engine(), Layout({piece[0], piece[1], k}, type, a),
          Layout({piece[0], k, piece[2]}, type, b), Layout(piece, type, c), strict_attributes(),
          true);
      if (!is_usable(descriptor, real)) return false;
      Primitive primitive(descriptor, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
      const size_t scratchpad = workspace_.add(primitive.scratchpad_bytes());
      const int64_t bytes = first * element_bytes(real);
      pieces_.push_back({std::move(primitive), axis == 2 ? 0 : bytes * a[axis],
                         axis == 1 ? 0 : bytes * b[axis], bytes * c[axis], scratchpad});
    }
    return true;
  }

  const char* method() const override { return "oneDNN"; }
  size_t workspace_bytes() const override { return workspace_.bytes(); }

  void enqueue(const tenon_launch& launch) override {
    pool_.run(static_cast<int>(pieces_.size()), [&](int part) {
      const Piece& piece = pieces_[part];
      piece.primitive.run(
          {offset_by(launch.buffers[0], piece.a), offset_by(launch.buffers[1], piece.b),
           offset_by(launch.buffers[2], piece.c), offset_by(launch.workspace, piece.scratchpad)});
    });
  }

 private:
  struct Piece {
    Primitive primitive;
    int64_t a;  // offsets in bytes
    int64_t b;
    int64_t c;
    size_t scratchpad;
  };

  ThreadPool& pool_;
  Workspace workspace_;
  std::vector<Piece> pieces_;
};

}  // namespace

KernelPointer onednn_matmul(const Matmul& matmul, tenon_dtype real, ThreadPool& pool) {
  auto kernel = std::make_unique<OnednnMatmul>(pool);
  return kernel->prepare(matmul, real) ? std::move(kernel) : nullptr;
}

}  // namespace tenon::cpu
