// Clipping a weight that two layers share, against each sample's gradient worked out by hand.
#include <cmath>
#include <mutex>

#include "tenon/plugin.hpp"
#include "training/private_fixtures.hpp"

namespace tenon::test {
namespace {

constexpr int64_t kTiedSamples = 6;
constexpr int64_t kTiedPositions = 3;
constexpr int64_t kTiedWidth = 24;

// The parameter starts at zero, so that it ends as the sum of its updates. The layers add these.
double tied_entry(int64_t row, int64_t column) {
  return std::cos(static_cast<double>(row * kTiedWidth + column * column));
}
Value tied_matrix(Value parameter) {
  const Value column = iota(parameter.graph(), TENON_F32, parameter.shape(), 1);
  const Value row = iota(parameter.graph(), TENON_F32, parameter.shape(), 0);
  return parameter + emit("tenon.cos", {row * kTiedWidth + column * column});
}

void offer_tied_layers(const Registrar& registrar) {
  static constexpr auto kOwn = [](Scope scope) {
    const Value zeros = constant(scope.graph(), TENON_F32, {kTiedWidth, kTiedWidth}, 0);
    return tied_matrix(scope.parameter("w", zeros));
  };
  static constexpr auto kTimes = [](Value x, Value matrix, bool transposed) {
    const Value rows = reshape(x, {x.dim(0) * x.dim(1), kTiedWidth});
    return reshape(matmul(rows, matrix, false, transposed), x.shape());
  };
  registrar.layer({"owner_product", "x w"},
                  [](Scope scope, Options, Value x) { return kTimes(x, kOwn(scope), false); });
  registrar.layer({"owner_embedding", "The row of w that x starts with"},
                  [](Scope scope, Options, Value x) {
                    const Value tokens = cast(slice(x, 2, 0, 1), TENON_I32);
                    return reshape(gather(kOwn(scope), tokens), x.shape());
                  });
  registrar.layer({"sharer", "x w"}, [](Scope scope, Options, Value x) {
    return kTimes(x, tied_matrix(scope.shared("0.w")), false);
  });
  registrar.layer({"sharer_transposed", "x w^T"}, [](Scope scope, Options, Value x) {
    return kTimes(x, tied_matrix(scope.shared("0.w")), true);
  });
}

// One sample's gradients from each of the two uses. With h = x w and the loss <h w, t>, they are
// x^T (t w^T) and h^T t. An embedding is a product with one-hot rows.
std::array<Numbers, 2> tied_gradients(const double* x, const double* t, bool embeds,
                                      bool transposed) {
  std::array<Numbers, 2> uses{Numbers(kTiedWidth * kTiedWidth), Numbers(kTiedWidth * kTiedWidth)};
  for (int64_t at = 0; at < kTiedPositions; ++at, x += kTiedWidth, t += kTiedWidth) {
    Numbers input(x, x + kTiedWidth);
    if (embeds) {
      input.assign(kTiedWidth, 0);
      input[static_cast<size_t>(x[0])] = 1;
    }
    for (int64_t i = 0; i < kTiedWidth; ++i) {
      double h = 0;
      double dh = 0;
      for (int64_t j = 0; j < kTiedWidth; ++j) {
        h += input[j] * tied_entry(j, i);
        dh += t[j] * (transposed ? tied_entry(j, i) : tied_entry(i, j));
      }
      for (int64_t j = 0; j < kTiedWidth; ++j) {
        uses[0][j * kTiedWidth + i] += input[j] * dh;
        uses[1][transposed ? j * kTiedWidth + i : i * kTiedWidth + j] += h * t[j];
      }
    }
  }
  return uses;
}

class SharedClipping : public PrivateTraining {
 protected:
  SharedClipping() {
    static std::once_flag added;
    std::call_once(added, [] {
      training_context().add_plugin([](const tenon_host* table, tenon_registrar* registrar) {
        return enter_plugin(table, registrar, "tied_layers", "1", offer_tied_layers);
      });
    });
  }

  void check_tie(bool embeds, bool transposed) {
    const Shape shape{kTiedSamples, kTiedPositions, kTiedWidth};
    const Tensor inputs = random_tensor(shape, 1, embeds ? 0 : -1, embeds ? 4 : 1);
    const Tensor targets = random_tensor(shape, 2);
    Numbers expected(kTiedWidth * kTiedWidth);
    double largest_cross_term = 0;
    for (int64_t sample = 0; sample < kTiedSamples; ++sample) {
      const int64_t first = sample * kTiedPositions * kTiedWidth;
      auto [whole, second] =
          tied_gradients(&inputs.values[first], &targets.values[first], embeds, transposed);
      const double without_cross_term = std::hypot(norm_of(whole), norm_of(second));
      std::ranges::transform(whole, second, whole.begin(), std::plus());
      const double norm = norm_of(whole);
      largest_cross_term = std::max(largest_cross_term, std::abs(without_cross_term / norm - 1));
      for (size_t i = 0; i < whole.size(); ++i) expected[i] += whole[i] * std::min(1.0, 1 / norm);
    }
    ASSERT_GT(largest_cross_term, 0.01) << "these samples would not show a missing cross term";

    set_rows(inputs, targets);
    defaults["model.layers"] =
        text("[{ type = 'owner_", embeds ? "embedding" : "product", "' }, { type = 'sharer",
             transposed ? "_transposed" : "", "' }]");
    for (const char* method : {"auto", "formed"}) {
      Numbers error = sums({{"privacy.max_grad_norm", "1"}, {"privacy.gradients", method}});
      ASSERT_EQ(error.size(), expected.size());
      std::ranges::transform(error, expected, error.begin(), std::minus());
      EXPECT_LT(norm_of(error), 1e-4 * norm_of(expected)) << method;
    }
  }
};
TENON_ON_EVERY_DEVICE(SharedClipping);

TEST_P(SharedClipping, TwoProducts) { check_tie(false, false); }
TEST_P(SharedClipping, AProductAndItsTranspose) { check_tie(false, true); }
TEST_P(SharedClipping, AnEmbeddingTiedToAnOutputLayer) { check_tie(true, true); }

}  // namespace
}  // namespace tenon::test
