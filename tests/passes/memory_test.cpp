// The arena, and plans that do not fit.
#include "compiler/passes/memory.hpp"

#include <random>

#include "passes/planner.hpp"

namespace tenon::test {
namespace {

class Memory : public PlannerTest {
 protected:
  static constexpr uint64_t kMatrixBytes = uint64_t{128} * 128 * 4;

  void assign_power(int exponent) {
    const Value x = input("x", {128, 128});
    Value power = x;
    for (int i = 1; i < exponent; ++i) power = matmul(power, x);
    assign("x", power);
  }
};

TEST_F(Memory, AChainReusesTwoBuffers) {
  assign_power(20);
  const Session session(device.get());
  session.compile(graph);
  EXPECT_EQ(session.usage().state_bytes, kMatrixBytes);
  EXPECT_EQ(session.usage().arena_bytes, 2 * kMatrixBytes);
}

TEST_F(Memory, ProgramsShareOneArena) {
  assign_power(3);
  const Session session(device.get());
  session.compile(graph);
  session.compile(graph);
  EXPECT_EQ(session.usage().arena_bytes, 2 * kMatrixBytes);
}

TEST_F(Memory, APlanThatDoesNotFitSaysWhatItNeeds) {
  assign_power(3);
  const auto allocate_within = [&](uint64_t bytes) {
    tenon_session_options options = session_options();
    options.max_memory = bytes;
    const Session session(device.get(), options);
    session.compile(graph);
    session.allocate();
  };
  constexpr uint64_t kNeeded = 3 * kMatrixBytes;
  EXPECT_NO_THROW(allocate_within(kNeeded));
  EXPECT_TRUE(refuses([&] { allocate_within(kNeeded - 1); }, TENON_ERROR_MEMORY,
                      {text(kNeeded), text(kNeeded - 1)}));
}

TEST_F(Memory, AFailedAllocationSaysThatThePlanFits) {
  assign("x", -input("x", {150, 1 << 20}));
  const Session session(device.get());
  session.compile(graph);
  EXPECT_TRUE(refuses([&] { session.allocate(); }, TENON_ERROR_FAILED,
                      {"fit in the 1073741824", "the memory is in pieces"}));
}

TEST(Arena, BuffersThatLiveTogetherNeverOverlap) {
  std::mt19937_64 engine(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 600; ++round) {
    std::vector<Lifetime> buffers(1 + engine() % 30);
    for (Lifetime& buffer : buffers) {
      const size_t first = engine() % 20;
      buffer = {1 + engine() % 3000, first, first + engine() % 6};
    }
    const auto [offsets, bytes] = (round % 2 == 0 ? pack_arena : pack_arena_loosely)(buffers);
    ASSERT_LE(bytes, pack_arena(buffers).bytes * 33 / 32);
    for (size_t a = 0; a < buffers.size(); ++a) {
      ASSERT_EQ(offsets[a] % kBufferAlignment, 0);
      ASSERT_LE(offsets[a] + buffers[a].bytes, bytes);
      for (size_t b = 0; b < a; ++b) {
        ASSERT_TRUE(buffers[a].last_task < buffers[b].first_task ||
                    buffers[b].last_task < buffers[a].first_task ||
                    offsets[a] + buffers[a].bytes <= offsets[b] ||
                    offsets[b] + buffers[b].bytes <= offsets[a])
            << "round " << round;
      }
    }
  }
}

TEST(Arena, NoBufferCouldLieLower) {
  std::mt19937_64 engine(2);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 100; ++round) {
    std::vector<Lifetime> buffers(60);
    const size_t tasks = 1 + engine() % 500;
    for (Lifetime& buffer : buffers) {
      const auto [first, last] = std::minmax({engine() % tasks, engine() % tasks});
      buffer = {1 + engine() % 1000, first, last};
    }
    const std::vector<size_t> offsets = pack_arena(buffers).offsets;
    const auto is_free = [&](size_t a, size_t offset) {
      for (size_t b = 0; b < buffers.size(); ++b) {
        if (b != a && buffers[a].first_task <= buffers[b].last_task &&
            buffers[b].first_task <= buffers[a].last_task &&
            offset < offsets[b] + buffers[b].bytes && offsets[b] < offset + buffers[a].bytes) {
          return false;
        }
      }
      return true;
    };
    for (size_t a = 0; a < buffers.size(); ++a) {
      size_t lowest = 0;
      while (!is_free(a, lowest)) lowest += kBufferAlignment;
      ASSERT_EQ(offsets[a], lowest) << "round " << round;
    }
  }
}

TEST(Arena, LoosePackingLetsMemoryRestWhereThereIsRoom) {
  const std::vector<Lifetime> buffers{{1 << 20, 0, 0}, {1 << 10, 1, 1}, {1 << 10, 2, 2}};
  const ArenaLayout tight = pack_arena(buffers);
  const ArenaLayout loose = pack_arena_loosely(buffers);
  EXPECT_EQ(tight.offsets[1], tight.offsets[2]);
  EXPECT_NE(loose.offsets[1], loose.offsets[2]);
  EXPECT_EQ(loose.bytes, tight.bytes);
}

}  // namespace
}  // namespace tenon::test
