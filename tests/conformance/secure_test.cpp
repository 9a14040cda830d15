// The random streams, fused with the ops around them.
#include "check/cases/cases.hpp"
#include "conformance/twin.hpp"

namespace tenon::test {
namespace {

using Term = Twin::Term;

class Secure : public DeviceTest {};
TENON_ON_EVERY_DEVICE(Secure);

// The table holds its numbers in float64, which drops a word's lowest bits.
TEST_P(Secure, BitsAreChaCha20InAll64Bits) {
  const SecureKey key{1, -2, INT32_MIN, INT32_MAX, 0x01234567, 0, -0x789ABCDE, 8};
  constexpr int64_t kNonce = -0x7EDCBA9876543211;
  constexpr int64_t kCount = 3001;
  // The block counter passes 2^32 in the second and the third.
  const std::vector<int64_t> firsts{0, (int64_t{1} << 35) - 1003, (int64_t{1} << 35) - 24,
                                    (int64_t{1} << 39) + 5};
  const OwnedGraph graph(shared_context().get());
  const Value key_state = state(graph, "key", TENON_I32, {std::ssize(key)});
  const Value nonce_state = state(graph, "nonce", TENON_I64, {});
  for (const int64_t first : firsts) {
    assign(text("from ", first), secure_bits(key_state, nonce_state, {kCount}, first));
  }
  const Session session(device());
  tenon_program* program = session.compile(graph);
  session.allocate();
  session.write("key", std::vector(key.begin(), key.end()));
  session.write("nonce", std::vector{kNonce});
  session.run(program);
  for (const int64_t first : firsts) {
    EXPECT_EQ(session.read<uint64_t>(text("from ", first), kCount),
              reference_stream(key, kNonce, first, kCount));
  }
}

struct Use {
  const char* name;
  Shape shape;
  std::function<Term(Twin&, Term)> apply;
  double terms = 1;  // that one element of the result sums
};

std::vector<Use> uses() {
  const auto with = [](const char* op, const Attrs& attrs) {
    return [=](Twin& t, Term x) { return t.apply(op, {x}, attrs); };
  };
  const auto view = [&](const Shape& shape, int64_t offset, const Shape& strides) {
    return with("view", {{"shape", shape}, {"offset", offset}, {"strides", strides}});
  };
  const auto over = [&](const char* op, const Shape& axes) { return with(op, {{"axes", axes}}); };
  return {{"transposed", {37, 50}, over("transpose", {1, 0})},
          {"channels last", {5, 3, 4, 4}, over("transpose", {0, 2, 3, 1})},
          {"every third", {3000}, view({999}, 1, {3})},
          {"short rows", {2000}, view({64, 5}, 2, {31, 1})},
          {"aligned rows", {4096}, view({32, 64}, 0, {128, 1})},
          {"one of many", {100}, view({}, 77, {})},
          {"repeated", {70, 1}, with("broadcast", {{"shape", Shape{70, 9}}})},
          {"total", {70001}, over("reduce_sum", {0}), 70001},
          {"row sums", {33, 130}, over("reduce_sum", {1}), 130},
          {"column sums", {300, 20}, over("reduce_sum", {0}), 300},
          {"row maxima", {257, 7}, over("reduce_max", {1})},
          {"added to a state", {4099, 16}, [](Twin& t, Term x) {
             const Term sum = t.apply("add", {t.input("weights", random_tensor(x->shape, 5)), x});
             t.assign("weights", sum);
             return sum;
           }}};
}

TEST_P(Secure, StreamsAreRightInsideOtherOps) {
  const std::vector<Use> all = uses();
  Twins twins;
  for (const bool normal : {false, true}) {
    // The normals' block counter passes 2^32, from inside a block and from the start of one.
    for (const int64_t offset : {int64_t{0}, (int64_t{1} << 36) - 21, (int64_t{1} << 36) - 48}) {
      for (const Use& use : all) {
        Twin& t = twins.emplace_back(text(use.name, " ", twins.size()));
        const Term key = t.input("key", Input{{8}, -0x1p31, 0x1p31, TENON_I32, true}.make(1));
        const Term step = t.input("step", {{}, {0x1p40}, TENON_I64});
        const Term nonce = t.apply("add", {step, t.constant_like(step, 3)});
        const Term stream = t.apply(normal ? "secure_normal" : "secure_bits", {key, nonce},
                                    {{"shape", use.shape}, {"offset", offset}});
        t.assign("result", use.apply(t, normal ? stream : t.apply("uniform", {stream})));
      }
    }
  }
  const TwinSession session(device(), twins, session_options());
  for (size_t i = 0; i < twins.size(); ++i) {
    // 16 roundings of a radius, which is below 8, for each term; or of the sum of their sizes.
    const double terms = all[i % all.size()].terms;
    const double allowed = 16 * 0x1p-24 * (terms + 8);
    EXPECT_TRUE(matches(session.run(i).at("result"), *twins[i].states().at("result").after,
                        [=](auto&, size_t) { return allowed; }))
        << twins[i].name() << twins[i].listing();
  }
}

}  // namespace
}  // namespace tenon::test
