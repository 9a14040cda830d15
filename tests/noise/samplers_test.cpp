// What the samplers draw from fixed keys, against the exact distributions.
#include <boost/math/distributions/chi_squared.hpp>
#include <numbers>
#include <numeric>

#include "privacy/noise/noise.hpp"
#include "privacy/noise/tables.hpp"
#include "support/devices.hpp"
#include "tenon/backend.h"
#include "tenon/ops.hpp"
#include "tenon/testing.h"

namespace tenon::test {
namespace {

using Counts = std::vector<double>;

// Pearson's test, which the true distribution would fail for one key in a million.
void expect_fit(const Counts& counts, const std::function<double(int64_t bin)>& chance) {
  const double total = std::reduce(counts.begin(), counts.end());
  double statistic = 0;
  for (int64_t bin = 0; bin < std::ssize(counts); ++bin) {
    const double expected = total * chance(bin);
    statistic += (counts[bin] - expected) * (counts[bin] - expected) / expected;
  }
  EXPECT_LT(statistic, quantile(boost::math::chi_squared(counts.size() - 1.0), 1 - 1e-6));
}

// Quarters of a deviation out to `reach` of them, and all that lies beyond on either side. At these
// widths, the discrete Gaussian's sums are the normal integrals to many more digits than count.
class GaussianBins {
 public:
  explicit GaussianBins(int64_t reach) : reach_(reach), counts_(2 * reach + 2) {}

  void add(double deviations) {
    const auto bin = static_cast<int64_t>(std::floor(4 * deviations));
    ++counts_[std::clamp(bin, -reach_ - 1, reach_) + reach_ + 1];
  }
  void expect_normal() const {
    const auto below = [&](int64_t bin) {
      if (bin == 0 || bin == std::ssize(counts_)) return bin == 0 ? 0.0 : 1.0;
      return std::erfc((reach_ + 1 - bin) / 4.0 / std::numbers::sqrt2) / 2;
    };
    expect_fit(counts_, [&](int64_t bin) { return below(bin + 1) - below(bin); });
    const double expected = std::reduce(counts_.begin(), counts_.end()) * below(1);
    for (const double tail : {counts_.front(), counts_.back()}) {
      EXPECT_NEAR(tail, expected, 5 * std::sqrt(expected));
    }
  }

 private:
  int64_t reach_;
  Counts counts_;
};

// Each run gives the stream of the next nonce.
class DeviceNoise {
 public:
  DeviceNoise(tenon_device* device, int64_t count, bool decomposed = false)
      : session_(device), count_(count) {
    const OwnedGraph graph(shared_context().get());
    const Value nonce = state(graph, "nonce", TENON_I64, {});
    const Value source = state(graph, "source", TENON_I32, {TENON_DISCRETE_SIZE});
    const Node node = Graph(graph).emit("tenon.secure_discrete", {source, nonce},
                                        {{"shape", Shape{count}}, {"offset", 64}});
    tenon_value* noise = node.output().get();
    if (decomposed) check(tenon_node_decompose(node.get(), &noise));
    assign("noise", noise);
    assign("nonce", nonce + 1);
    program_ = session_.compile(graph);
    session_.allocate();
    std::vector<uint32_t> words{3, 1, 4, 1, 5, 9, 2, 6};
    std::ranges::copy(privacy::gaussian_table(), std::back_inserter(words));
    session_.write("source", words);
    session_.write("nonce", std::vector<int64_t>{0});
  }

  std::vector<int32_t> next() const {
    session_.run(program_);
    return session_.read<int32_t>("noise", count_);
  }

 private:
  Session session_;
  int64_t count_;
  tenon_program* program_;
};

class Noise : public DeviceTest {};
TENON_ON_EVERY_DEVICE(Noise);

TEST_P(Noise, IsTheDiscreteGaussianInItsTailsAndItsLowDigits) {
  constexpr int64_t kRadix = TENON_DISCRETE_RADIX;
  const DeviceNoise noise(device(), 1 << 22);
  GaussianBins bins(20);
  // A sum of draws that did not overlap enough would ripple with these periods.
  Counts low(kRadix * kRadix);
  Counts high(kRadix);
  for (int run = 0; run < 32; ++run) {
    for (const int32_t value : noise.next()) {
      bins.add(value / privacy::kNarrowDeviation);
      const int64_t raised = value + 4096 * kRadix * kRadix * kRadix;
      ++low[raised % (kRadix * kRadix)];
      ++high[raised / (kRadix * kRadix) % kRadix];
    }
  }
  bins.expect_normal();
  expect_fit(low, [](int64_t) { return 1.0 / kRadix / kRadix; });
  expect_fit(high, [](int64_t) { return 1.0 / kRadix; });
}

// About 16 of these draws tie with their thresholds.
TEST_P(Noise, IsTheSameOnTheCpuAndFromTheDecomposition) {
  constexpr int64_t kCount = (1 << 18) + 3;
  const DeviceNoise own(device(), kCount);
  const DeviceNoise on_cpu(shared_device("cpu"), kCount, !on_gpu());
  const DeviceNoise decomposed(device(), kCount, true);
  for (int run = 0; run < 16; ++run) {
    const std::vector<int32_t> expected = on_cpu.next();
    ASSERT_TRUE(own.next() == expected) << run;
    if (on_gpu()) {
      ASSERT_TRUE(decomposed.next() == expected) << run;
    }
  }
}

TEST(HostNoise, IsGaussianAroundTheValue) {
  privacy::RandomStream random({1});
  for (const double deviation : {0.01, 3e5}) {
    GaussianBins bins(14);
    for (int i = 0; i < 200'000; ++i) {
      bins.add((privacy::with_gaussian_noise(-123456, deviation, random) + 123456) / deviation);
    }
    bins.expect_normal();
  }
}

TEST(HostNoise, TheCountsIsDiscreteLaplace) {
  privacy::RandomStream random({2});
  for (const int64_t scale : {1, 7}) {
    const int64_t reach = 8 * scale;
    Counts counts(2 * reach + 1);
    for (int i = 0; i < 500'000; ++i) {
      ++counts[std::clamp(privacy::discrete_laplace(scale, random), -reach, reach) + reach];
    }
    const double ratio = std::exp(-1 / static_cast<double>(scale));
    expect_fit(counts, [&](int64_t bin) {
      const int64_t size = std::abs(bin - reach);
      return std::pow(ratio, size) / (1 + ratio) * (size == reach ? 1 : 1 - ratio);
    });
  }
}

}  // namespace
}  // namespace tenon::test
