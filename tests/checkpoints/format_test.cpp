// The checkpoint file, and the choice of the best epoch from the history in it.
#include <gtest/gtest.h>

#include <random>

#include "base/file.hpp"
#include "training/folder/best.hpp"
#include "training/folder/checkpoint.hpp"

namespace tenon::runs {
namespace {

Checkpoint example() {
  Checkpoint checkpoint;
  checkpoint.settings = {{"train.epochs", "9"}};
  checkpoint.data_hash = "abc";
  for (const double score : {0.1, 1.0 / 3, 0.3, double{NAN}}) {
    const int64_t number = std::ssize(checkpoint.history.epochs) + 1;
    checkpoint.history.epochs.push_back(
        {.number = number, .step = 7 * number, .extra = {{"nmi", score}}, .epsilon = INFINITY});
  }
  checkpoint.history.steps_done = 30;
  checkpoint.ledger = {{0.1, 1.1, 30}};
  checkpoint.states = {{"b", std::string("\0\1\2", 3)}, {"a", "xyzw"}};
  checkpoint.best_weights = "weights";
  return checkpoint;
}

std::string encode(const Checkpoint& checkpoint) {
  const std::string path = text(::testing::TempDir(), "tenon-", std::random_device()());
  write_checkpoint(path, checkpoint);
  std::string bytes = files::read_start(path, 1 << 16);
  files::remove(path);
  return bytes;
}

TEST(Checkpoint, ComesBackAsItWasWritten) {
  const Checkpoint written = example();
  const Checkpoint read = parse_checkpoint(encode(written), "file");
  EXPECT_EQ(read.states, written.states);
  EXPECT_EQ(read.best_weights, written.best_weights);
  const Epoch& second = read.history.epochs.at(1);
  EXPECT_EQ(second.extra.at(0).value, 1.0 / 3);
  EXPECT_TRUE(std::isnan(second.test_accuracy));
  EXPECT_EQ(second.epsilon, INFINITY);
  EXPECT_EQ(encode(read), encode(written));
}

TEST(Checkpoint, IsRefusedAfterAnyFlippedBitOrCut) {
  const std::string whole = encode(example());
  for (size_t at = 0; at < whole.size(); ++at) {
    EXPECT_THROW(parse_checkpoint(whole.substr(0, at), "file"), Error) << at;
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = whole;
      flipped[at] = static_cast<char>(flipped[at] ^ (1 << bit));
      EXPECT_THROW(parse_checkpoint(flipped, "file"), Error) << at;
    }
  }
}

TEST(Checkpoint, IsRefusedIfItsHeaderNestsDeep) {
  constexpr size_t kDepth = 200'000;
  const std::string header =
      text(R"({"settings":)", std::string(kDepth, '['), std::string(kDepth, ']'), "}");
  const uint64_t numbers[] = {1, header.size(), 0};
  const std::string prefix(reinterpret_cast<const char*>(numbers), sizeof(numbers));
  EXPECT_THROW(parse_checkpoint("TENONCKP" + prefix + header + std::string(32, 0), "file"), Error);
}

TEST(Best, FollowsAnExtraMetric) {
  const recipe::EarlyStopping rule{"recipe", "nmi", "auto", 0, 2};
  Best best;
  for (const Checkpoint saved = example(); const Epoch& epoch : saved.history.epochs) {
    EXPECT_EQ(best.consider(epoch, rule), epoch.number <= 2);
    // The fourth epoch has no score, so it uses up no patience.
    EXPECT_FALSE(best.is_out_of_patience(rule));
    EXPECT_EQ(best.is_out_of_patience({"recipe", "nmi", "auto", 0, 1}), epoch.number >= 3);
  }
  EXPECT_EQ(best.metric.value, 1.0 / 3);
}

}  // namespace
}  // namespace tenon::runs
