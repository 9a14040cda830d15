// A fixed convolution that makes the patches of the first training batch uncorrelated.
#include "windows.hpp"

namespace tenon::layers {
namespace {

// The rotations below take time in the square of this.
constexpr int64_t kMostPatchValues = 64;
constexpr int64_t kSweeps = 6;

// Jacobi's method. A round rotates all pairs of axes whose numbers have one sum, modulo the size.
struct Eigen {
  explicit Eigen(Value symmetric)
      : size(symmetric.dim(0)),
        row(iota(symmetric.graph(), TENON_I32, {size, 1})),
        column(reshape(row, {1, size})),
        matrix(symmetric),
        vectors(cast(equal(row, column), TENON_F32)) {
    for (int64_t round = 0; round < kSweeps * size; ++round) {
      rotate((size + round % size - row) % size);
    }
  }

  Value at(Value i, Value j) const { return gather(reshape(matrix, {size * size}), i * size + j); }
  Value values() const { return at(row, row); }

  void rotate(Value partner) {
    const Value low = minimum(row, partner);
    const Value high = maximum(row, partner);
    const Value gap = (at(low, low) - at(high, high)) * 0.5;
    const Value shared = select(high - low, at(low, high), 0);
    const Value reach = abs(gap) + sqrt(gap * gap + shared * shared);
    const Value tangent = select(reach, select(less(gap, 0), -shared, shared) / reach, 0);
    const Value cosine = 1 / sqrt(1 + tangent * tangent);
    const Value sine = select(equal(row, low), tangent, -tangent) * cosine;
    const auto turn = [&](Value x) {
      return x * cosine + gather(x, reshape(partner, {size})) * sine;
    };
    matrix = turn(transpose(turn(matrix), {1, 0}));
    vectors = turn(vectors);
  }

  int64_t size;
  Value row;
  Value column;
  Value matrix;
  Value vectors;  // one in each row
};

// [2 D, KH, KW, C]: each eigenvector of the patches' second moments, scaled, then their negations.
Value whitening_filters(Value images, const Window& window, double epsilon) {
  const Value unfolded =
      emit("tenon.unfold", {images},
           {{"kernel", window.kernel}, {"stride", window.stride}, {"padding", window.padding}});
  const int64_t size = window.kernel[0] * window.kernel[1] * images.dim(3);
  require(size <= kMostPatchValues, "a patch has ", size, " values, and the limit is ",
          kMostPatchValues);
  const int64_t count = unfolded.elements() / size;
  const Value patches = reshape(unfolded, {count, size});
  const Value moments =
      mean(reshape(patches, {count, size, 1}) * reshape(patches, {count, 1, size}), {0});
  const Eigen eigen(reshape(moments, {size, size}));
  const Value filters = eigen.vectors / sqrt(maximum(eigen.values(), 0) + epsilon);
  return reshape(concat({filters, -filters}, 0),
                 {2 * size, window.kernel[0], window.kernel[1], images.dim(3)});
}

Value whiten(Scope scope, Options options, Value input) {
  require_images(input);
  const Window window(options, input);
  window.require_fit(input);
  const Value filters = whitening_filters(input, window, options.real("epsilon"));
  const Value weight = scope.buffer("weight", transpose(filters, {0, 3, 1, 2}));
  const Value output = conv2d(input, transpose(weight, {0, 2, 3, 1}), window);
  if (!options.flag("bias")) return output;
  return output + scope.parameter("bias", constant(scope.graph(), TENON_F32, {output.dim(3)}, 0));
}

}  // namespace

void offer_whitening(const Registrar& registrar) {
  offer_on_reals(registrar,
                 {"whiten",
                  "A fixed convolution that decorrelates the patches of the first training rows",
                  {{"kernel", TENON_OPTION_INTS, "2", "Size of the patches", 1, kMaxWindow},
                   {"stride", TENON_OPTION_INTS, "1", "Distance between windows", 1, kMaxWindow},
                   {"padding", TENON_OPTION_INTS, "0", "Zeros added on each side", 0, kMaxWindow},
                   {"epsilon", TENON_OPTION_REAL, "5e-4", "Added to each eigenvalue", 1e-12, 1e12},
                   kBias}},
                 whiten);
}

}  // namespace tenon::layers
