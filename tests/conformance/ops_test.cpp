// Runs the table of cases, forward and backward, on every backend.
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "check/table.hpp"
#include "conformance/bare_device.hpp"
#include "conformance/twin.hpp"

namespace tenon::test {
namespace {

class Ops : public DeviceTest {
 protected:
  static void check(const std::string& family) { check(family, precisions_for(family)); }
  static void check(const std::string& family, const std::vector<tenon_precision>& precisions) {
    const Cases& cases = op_cases().at(family);
    Twins twins;
    for (const Case& c : cases)
      build_case(twins.emplace_back(text(family, " case ", twins.size())), c);

    for (const tenon_precision precision : precisions) {
      SCOPED_TRACE(precision_name(precision));
      const TwinSession session(device(), twins, session_options(precision));
      for (size_t i = 0; i < cases.size(); ++i) {
        const StateValues got = session.run(i);
        for (const auto& [name, state] : twins[i].states()) {
          EXPECT_TRUE(matches(got.at(name), *state.after, tolerance(cases[i], precision)))
              << twins[i].full_name(name) << twins[i].listing();
        }
        EXPECT_TRUE(same_bits(got, session.run(i))) << twins[i].name() << twins[i].listing();
      }
    }
  }
};
TENON_ON_EVERY_DEVICE(Ops);

TEST_P(Ops, Pointwise) { check("pointwise"); }
TEST_P(Ops, Shapes) { check("shapes"); }
TEST_P(Ops, Indexing) { check("indexing"); }
TEST_P(Ops, Reductions) { check("reductions"); }
TEST_P(Ops, Windows) { check("windows"); }
TEST_P(Ops, Statistics) { check("statistics"); }
TEST_P(Ops, Streams) { check("streams"); }
TEST_P(Ops, SampleGradientsAtEveryPrecision) { check("sample gradients"); }
TEST_P(Ops, MatmulAtEveryPrecision) { check("matmul"); }
TEST_P(Ops, ConvolutionsAtEveryPrecision) { check("convolutions"); }
TEST_P(Ops, GroupedConvolutionsAtEveryPrecision) { check("grouped convolutions"); }
TEST_P(Ops, Resampling) { check("resampling"); }
TEST_P(Ops, SimilarityAtEveryPrecision) {
  check("short similarity");
  check("similarity");
}
TEST_P(Ops, RecurrentAtEveryPrecision) {
  for (const char* family : {"short recurrent", "recurrent"}) check(family);
}
TEST_P(Ops, AttentionAtEveryPrecision) { check("attention"); }
TEST_P(Ops, FastProducts) { check("fast products"); }

TEST_P(Ops, Decompositions) {
  const BareDevice bare(device());
  for (const char* family : {"convolutions", "grouped convolutions", "attention"})
    check(family, {TENON_PRECISION_FP32, TENON_PRECISION_BF16});
  for (const char* family : {"short similarity", "indexing", "windows", "statistics",
                             "sample gradients", "short recurrent"})
    check(family, {TENON_PRECISION_FP32});
}

// A backend may have the host pad these. Small whole numbers make every precision exact.
TEST_P(Ops, LargeProductsWithOddRows) {
  constexpr int64_t kRows = 1031;
  constexpr int64_t kColumns = 1035;
  constexpr int64_t kDepth = 1033;
  for (const int turns : {0, 1, 2, 3}) {
    const bool turns_a = (turns & 1) != 0;
    const bool turns_b = (turns & 2) != 0;
    const OwnedGraph graph(shared_context().get());
    // -1, 0 and 1, by a row or column and a depth.
    const auto factor = [&](int64_t outer, bool is_depth_first, int64_t period) {
      const Shape shape = is_depth_first ? Shape{kDepth, outer} : Shape{outer, kDepth};
      const Value depth = iota(graph, TENON_I32, shape, is_depth_first ? 0 : 1);
      const Value other = iota(graph, TENON_I32, shape, is_depth_first ? 1 : 0);
      return cast((other + 1) * (depth + 1) % period % 3 - 1, TENON_F32);
    };
    assign("product", matmul(factor(kRows, turns_a, 1039), factor(kColumns, !turns_b, 1049),
                             turns_a, turns_b));
    const auto precision = turns % 3 == 0 ? TENON_PRECISION_TF32 : TENON_PRECISION_BF16;
    const Session session(device(),
                          {.size = sizeof(tenon_session_options), .precision = precision});
    tenon_program* program = session.compile(graph);
    session.allocate();
    session.run(program);
    const auto product = session.read<float>("product", kRows * kColumns);
    for (int64_t at = kRows * kColumns - 1; at >= 0; at -= 997) {
      int64_t sum = 0;
      for (int64_t k = 1; k <= kDepth; ++k) {
        sum += ((at / kColumns + 1) * k % 1039 % 3 - 1) * ((at % kColumns + 1) * k % 1049 % 3 - 1);
      }
      // BF16 holds whole numbers up to 256.
      if (std::abs(sum) <= 256) {
        ASSERT_EQ(product[at], sum) << "at " << at << " of case " << turns;
      }
    }
  }
}

// Of the forward and backward passes through so many layers.
uint64_t attention_arena_bytes(tenon_device* device, int64_t tokens, int layers) {
  const OwnedGraph graph(shared_context().get());
  const Value x = state(graph, "x", TENON_F32, {1, tokens, 2, 8});
  const Value lengths = state(graph, "lengths", TENON_I32, {1});
  Value y = x;
  for (int i = 0; i < layers; ++i)
    y = emit("tenon.attention", {y, y * 2, y * 3, lengths}, {{"scale", 1.0}});
  assign("gradient", differentiate(y, x, {x})[0]);
  const Session session(device);
  session.compile(graph);
  return session.usage().arena_bytes;
}

TEST_P(Ops, AttentionKeepsNoScoresForItsGradient) {
  EXPECT_LE(attention_arena_bytes(device(), 8192, 1), 9 * attention_arena_bytes(device(), 1024, 1));
  const BareDevice bare(device());
  EXPECT_LE(attention_arena_bytes(device(), 1024, 8),
            attention_arena_bytes(device(), 1024, 1) * 5 / 4);
}

// The table holds its numbers in float64, which drops a hash's lowest bits.
TEST_P(Ops, HashIsRightInAll64Bits) {
  const std::vector<uint64_t> keys{0, 1, UINT64_MAX, 0x0123456789ABCDEF, uint64_t{1} << 63};
  const OwnedGraph graph(shared_context().get());
  const Value key = state(graph, "key", TENON_I64, {std::ssize(keys)});
  constexpr int64_t kCounter = 0x7EDCBA9876543211;
  assign("bits", hash(key, kCounter));
  const Session session(device());
  tenon_program* program = session.compile(graph);
  session.allocate();
  session.write("key", keys);
  session.run(program);
  const auto bits = session.read<uint64_t>("bits", keys.size());
  for (size_t i = 0; i < keys.size(); ++i) EXPECT_EQ(bits[i], reference_hash(keys[i], kCounter));
}

TEST(Table, HasACaseForEveryStandardOp) {
  // Every case reads and assigns states. No backend runs an exchange between ranks.
  std::set<std::string> covered{"tenon.state", "tenon.assign", "tenon.all_sum",
                                "tenon.from_first_rank"};
  for (const auto& [family, cases] : op_cases()) {
    for (const Case& c : cases) covered.insert("tenon." + c.op);
  }
  std::set<std::string> standard;
  const auto described = nlohmann::json::parse(shared_context().describe_plugins());
  for (const auto& plugin : described.at("plugins")) {
    if (plugin.at("name") != "ops") continue;
    for (const auto& op : plugin.at("ops")) standard.insert(op.at("name").get<std::string>());
  }
  EXPECT_EQ(covered, standard);
}

double dot(const Tensor& a, const Tensor& b) {
  return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

void check_against_differences(const Case& c, size_t varied) {
  constexpr double kStep = 1e-6;
  Twin twin("differences");
  const Twin::Terms inputs = add_inputs(twin, c);
  const Twin::Term result = twin.apply(c.op, inputs, c.attrs);
  if (result->dtype != TENON_F32) return;
  const Twin::Term seed = add_seed(twin, c, result);
  const Tensor direction = random_tensor(inputs[varied]->shape, 9);
  const double slope = dot(*twin.gradients(result, seed, {inputs[varied]})[0], direction);

  const auto moved_by = [&](double step) {
    Tensor moved = *inputs[varied];
    for (size_t i = 0; i < moved.values.size(); ++i) moved.values[i] += step * direction.values[i];
    Twin::Terms operands = inputs;
    operands[varied] = twin.input("moved", moved);
    return dot(*twin.apply(c.op, operands, c.attrs), *seed);
  };
  EXPECT_NEAR((moved_by(kStep) - moved_by(-kStep)) / (2 * kStep), slope,
              1e-4 * (1 + std::abs(slope)))
      << twin.listing();
}

TEST(Table, TheReferenceGradientsMatchFiniteDifferences) {
  constexpr int64_t kMostElements = 5000;
  const auto smooth_and_small = [](const Input& input) {
    return !input.whole && input.listed.empty() && input.dtype == TENON_F32 &&
           element_count(input.shape) <= kMostElements;
  };
  for (const auto& [family, cases] : op_cases()) {
    for (const Case& c : cases) {
      for (size_t i = 0; i < c.inputs.size() && c.check == Check::kAll; ++i) {
        if (smooth_and_small(c.inputs[i])) check_against_differences(c, i);
      }
    }
  }
}

}  // namespace
}  // namespace tenon::test
