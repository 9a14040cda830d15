// The screened search against the plain one, on every instruction set.
#include "similarity/screen.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <bit>
#include <cmath>
#include <random>

#include "loop/step.hpp"
#include "similarity/product_search.hpp"

namespace tenon::test {
namespace {

using Floats = std::vector<float>;

constexpr size_t kSlack = cpu::kVectorBytes / sizeof(float);

class Screening : public ::testing::Test {
 protected:
  struct Operands {
    Floats rows;
    Floats others;
    Floats offsets;
  };

  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  int64_t between(int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(random_);
  }

  Floats normal(int64_t count, float deviation = 1) {
    Floats values(count);
    for (float& value : values) value = std::normal_distribution(0.0F, deviation)(random_);
    return values;
  }

  Operands gaussian(const cpu::SearchShape& shape) {
    return {normal(shape.rows * shape.width), normal(shape.sets * shape.set_size * shape.width),
            normal(shape.sets * shape.set_size)};
  }

  // The bits of the scores, then the places.
  static std::vector<uint32_t> results(Kernel& kernel, const cpu::SearchShape& shape,
                                       const Operands& operands) {
    const Floats result(shape.rows * shape.sets, NAN);
    std::array memories{operands.rows,    operands.others,
                        operands.offsets, result,
                        result,           Floats(kernel.workspace_bytes() / sizeof(float), NAN)};
    std::vector<void*> buffers;
    for (Floats& memory : memories) {
      memory.resize(memory.size() + kSlack, NAN);
      buffers.push_back(memory.data());
    }
    const cpu::ComputeMode mode;
    kernel.enqueue({.buffers = buffers.data(), .workspace = buffers.back()});
    std::vector<uint32_t> bits;
    for (const Floats& output : {memories[3], memories[4]}) {
      for (const float value : output)
        bits.push_back(std::bit_cast<uint32_t>(std::isnan(value) ? NAN : value));
    }
    return bits;
  }

  // `change` turns Gaussian operands into the case at hand.
  template <class Change>
  void expect_plain_results(const Change& change) {
    for (int trial = 0; trial < 12 && !HasFailure(); ++trial) {
      const cpu::SearchShape shape{between(1, trial % 4 == 0 ? 1100 : 80),
                                   between(1, trial % 4 == 1 ? 700 : 40), between(1, 2),
                                   between(1, trial % 4 == 2 ? 2500 : 300)};
      Operands operands = gaussian(shape);
      change(shape, operands);
      cpu::ThreadPool& pool = pools_[trial % pools_.size()];
      for (const int64_t target : targets_) {
        SCOPED_TRACE(text(Shape{shape.rows, shape.width, shape.sets, shape.set_size}, " on ",
                          hwy::TargetName(target)));
        hwy::SetSupportedTargetsForTest(target);
        EXPECT_EQ(results(*cpu::screened_largest_product(shape, pool), shape, operands),
                  results(*cpu::plain_largest_product(shape, pool), shape, operands));
      }
    }
  }

  // For rows that fit in one panel.
  static std::vector<int32_t> contenders(const Operands& operands, int64_t width) {
    const int64_t panel = cpu::panel_columns();
    const auto rounded = [&](Floats vectors) {
      const int64_t count = std::ssize(vectors) / width;
      vectors.resize(vectors.size() + kSlack);
      Floats transposed(width * panel);
      Floats result(cpu::round_up(count, panel) * cpu::rounded_width(width));
      for (int64_t first = 0; first < count; first += panel) {
        cpu::transpose(std::min(panel, count - first), width, &vectors[first * width], width,
                       transposed.data(), panel);
        cpu::round_panel(transposed.data(), width, &result[first * cpu::rounded_width(width)]);
      }
      return result;
    };
    const int64_t others = std::ssize(operands.offsets);
    Floats bars(panel, -INFINITY);
    Floats ceilings(cpu::round_up(others, panel) * panel);
    std::vector<int32_t> list(others);
    list.resize(cpu::list_contenders(
        {rounded(operands.rows).data(), rounded(operands.others).data(), operands.offsets.data(),
         std::ssize(operands.rows) / width, others, width, bars.data(), ceilings.data()},
        list.data()));
    return list;
  }

  const std::vector<int64_t>& targets() const { return targets_; }

 private:
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): failures must repeat
  std::vector<int64_t> targets_ = hwy::SupportedAndGeneratedTargets();
  std::array<cpu::ThreadPool, 3> pools_{cpu::ThreadPool(1), cpu::ThreadPool(2), cpu::ThreadPool(7)};
};

TEST_F(Screening, ChangesNoBitOnGaussianVectors) {
  expect_plain_results([](const cpu::SearchShape&, Operands&) {});
}

TEST_F(Screening, TellsApartOthersThatRoundAlike) {
  expect_plain_results([&](const cpu::SearchShape& shape, Operands& operands) {
    const int64_t distinct = between(1, 40) * shape.width;
    const Floats jitter = normal(std::ssize(operands.others), 1e-5F);
    for (int64_t i = distinct; i < std::ssize(operands.others); ++i) {
      // Every third is a copy, which ties.
      operands.others[i] =
          operands.others[i % distinct] + (i / shape.width % 3 > 0 ? jitter[i] : 0);
    }
    std::ranges::fill(operands.offsets, 0.5F);
  });
}

TEST_F(Screening, ChangesNoBitAtAnyScaleOrPlace) {
  for (const float scale : {0.0F, 1e-30F, 1e-19F, 1e-12F, 1e17F, 1e25F}) {
    expect_plain_results([&](const cpu::SearchShape&, Operands& operands) {
      const float other_scale = between(0, 1) == 0 ? scale : 1;
      for (float& value : operands.rows) value *= scale;
      for (float& value : operands.others) value *= other_scale;
      for (float& value : operands.offsets) value *= scale * other_scale;
    });
  }
  expect_plain_results([](const cpu::SearchShape&, Operands& operands) {
    for (Floats* values : {&operands.rows, &operands.others}) {
      for (float& value : *values) value += 3000;
    }
  });
}

TEST_F(Screening, ChangesNoBitWhereSomeValuesAreNotFinite) {
  for (const float odd : {NAN, INFINITY, -INFINITY, 3e38F}) {
    expect_plain_results([&](const cpu::SearchShape&, Operands& operands) {
      for (Floats* values : {&operands.rows, &operands.others, &operands.offsets}) {
        for (int64_t left = between(0, 2); left > 0; --left) {
          (*values)[between(0, std::ssize(*values) - 1)] = odd;
        }
      }
    });
  }
}

// The squares, added in turn, stay finite; the product, added by blocks, does not.
TEST_F(Screening, KeepsAProductThatOverflows) {
  const cpu::SearchShape shape{1, 256, 1, 3};
  Floats row(shape.width);
  row[0] = std::nextafter(0x1p64F, 0.0F);
  std::fill(row.begin() + 128, row.end(), 0x1p51F);
  Operands operands{row, Floats(3 * shape.width), {0, 2e38F, -3e38F}};
  std::ranges::copy(row, operands.others.end() - shape.width);
  cpu::ThreadPool pool(1);
  EXPECT_EQ(results(*cpu::screened_largest_product(shape, pool), shape, operands),
            results(*cpu::plain_largest_product(shape, pool), shape, operands));
}

// Every element of a vector of equal ones rounds the same way, so the errors add up.
TEST_F(Screening, KeepsTheLargestWhereRoundingDoesItsWorst) {
  for (const int64_t target : targets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int64_t width = 32; width <= 2048; width += 7) {
      Operands operands{Floats(width, 1), Floats(3 * width), {-1, 0, 0}};
      std::fill_n(&operands.others[width], width, 1);
      // The last one is zero, and so has no error.
      for (const float lead : {-1e-5F, 1e-5F}) {
        operands.offsets[2] = static_cast<float>(width) * (1 + lead);
        EXPECT_EQ(std::ranges::count(contenders(operands, width), lead > 0 ? 2 : 1), 1) << width;
      }
    }
  }
}

TEST_F(Screening, LeavesLittleMoreThanOneOtherForEachRow) {
  for (const int64_t target : targets()) {
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_LE(contenders(gaussian({8, 128, 1, 1000}), 128).size(), 12) << hwy::TargetName(target);
  }
}

}  // namespace
}  // namespace tenon::test
