// Labelled texts and their tokens, and random data.
#include <numeric>
#include <random>
#include <set>

#include "data/test_host.hpp"

namespace tenon::data_test {
namespace {

using Numbers = std::vector<int32_t>;
using Names = std::vector<std::string>;

class Text : public InScratch {
 protected:
  Loaded table(const std::string& content, Settings settings = {}) const {
    write_file(scratch / "own.csv", content);
    settings.insert({{"tokens", "bytes"}, {"length", "40"}});
    return load("text_csv", scratch / "own.csv", settings);
  }

  Numbers words(const std::string& content, const std::string& length = "4") const {
    const Settings settings = {{"tokens", "words"}, {"length", length}, {"vocabulary", "1000000"}};
    return table("text,label\n\"" + content + "\",0", settings).train_inputs.values<int32_t>();
  }
};

// What rows of byte tokens spell.
Names texts(const Column& inputs) {
  Names rows;
  for (const int32_t token : inputs.values<int32_t>()) {
    if (token == 256) rows.emplace_back();
    if (token >= 0 && token < 256) rows.back() += static_cast<char>(token);
  }
  return rows;
}

TEST_F(Text, BytesLieBetweenMarksAndAreCutToTheLength) {
  const Loaded loaded = table("text,label\né,b\nabcdef,a\n,b\n", {{"length", "5"}});
  EXPECT_EQ(loaded.train_inputs.shape, (Shape{3, 5})) << loaded.error;
  EXPECT_EQ(loaded.train_inputs.values<int32_t>(),
            (Numbers{256, 0xC3, 0xA9, 257, -1, 256, 97, 98, 99, 257, 256, 257, -1, -1, -1}));
  EXPECT_EQ(loaded.train_targets.values<int32_t>(), (Numbers{1, 0, 1}));
  EXPECT_EQ(loaded.vocabulary, 259);
  EXPECT_TRUE(is_refused(table("text,label\na,b", {{"length", "2"}}), {"at least 3"}));
}

TEST_F(Text, WordsAreHashedWithFnv1a) {
  // From the hash's published test vectors.
  constexpr int32_t kA = 0xE40C292CU % 1'000'000;
  constexpr int32_t kFoobar = 0xBF9CF968U % 1'000'000;
  EXPECT_EQ(words("A, (FooBar)!"), (Numbers{kA, kFoobar, -1, -1}));
  EXPECT_EQ(words("a—a…foobar", "2"), (Numbers{kA, kA}));
  EXPECT_EQ(words("?!"), Numbers(4, -1));
  EXPECT_EQ(words("ÉTÉ «Привет» don’t"), words("été привет don't"));
  EXPECT_EQ(std::ranges::count(words("été привет don't"), -1), 1);
}

TEST_F(Text, ATableAsPeopleSaveItGivesTheCleanResult) {
  for (const char* content :
       {"text,label\n\"a, \"\"b\"\"\",pos\n\"c\nd\",neg\n",
        "\xEF\xBB\xBFtext,label\r\n\"a, \"\"b\"\"\",pos\r\n\"c\r\nd\",neg",
        "Label;TEXT\rpos;a, \"b\"\rneg;\"c\rd\"\r",
        "id\ttext\tlabel\n1\ta, \"b\"\tpos\n2\t\"c\nd\"\tneg\n",
        ("\"Reviews\" of text, 2024\n\n,,\n Text , \"label\",\n\"a, \"\"b\"\"\", POS ,\n,,\n"
         "text,label\n\"c\nd\" ,neg\n\n")}) {
    const Loaded loaded = table(content);
    EXPECT_EQ(texts(loaded.train_inputs), (Names{"a, \"b\"", "c\nd"})) << content << loaded.error;
    EXPECT_EQ(loaded.train_targets.values<int32_t>(), (Numbers{1, 0})) << content;
  }
  EXPECT_EQ(
      texts(table("Stars,Review\n3,ok", {{"text", "review"}, {"label", "STARS"}}).train_inputs),
      Names{"ok"});
}

TEST_F(Text, AnyQuotedTextComesBack) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (const char separator : {',', ';', '\t'}) {
    Names written(200, "x");
    std::string content = text("text", std::string(1, separator), "label\n");
    for (std::string& row : written) {
      for (int i = random() % 12; i > 0; --i) row += "\",;\t\n a"[random() % 7];
      row += 'y';
      content += '"';
      for (const char c : row) content.append(c == '"' ? 2 : 1, c);
      content += {'"', separator, '0', '\n'};
    }
    EXPECT_EQ(texts(table(content).train_inputs), written);
  }
}

TEST_F(Text, MistakesAreNamedWithTheirLine) {
  const std::vector<std::pair<std::string, Names>> cases = {
      {"\n", {"own.csv", "empty"}},
      {"text,label\n", {"own.csv", "no texts"}},
      {"Title\nreview,label\na,b", {"own.csv:2:", "'review,label'", "'text' and 'label'"}},
      {"text,label,Text\na,b,c", {"two columns named 'text'"}},
      {"text,label\n\"a\nb\",x\n\nc, d,x", {":5:", "3 fields", "in quotes"}},
      {"text,label\na,x\n\"b,x\n", {":3:", "none closes"}},
      {"text,label\n\"a\" b,x", {":2:", "after its closing quote"}},
      {"text,label\na,x\nb", {":3:", "label is missing"}},
      {"text,label\na,1\nb,n/a", {":3:", "'n/a' is a name", "'classes'"}},
      {"text,label\na,0\nb,70000", {":3:", "'70000' is not a whole number", "'classes'"}},
      {"text;label\na;0,5", {":2:", "'0,5' is not a whole number"}},
      {"text,label\na,x\ncaf\xE9,x", {":3:", "not UTF-8"}},
      {std::string("\xFF\xFEt\0e\0", 6), {":1:", "not UTF-8"}},
      {"text,label\n" + std::string(70'000, ','), {":2:", "65,536 fields"}}};
  for (const auto& [content, parts] : cases) EXPECT_TRUE(is_refused(table(content), parts));
}

TEST_F(Text, SizesPastTheLimitsAreRefused) {
  std::string content = "text,label\n";
  for (int row = 0; row <= 1 << 16; ++row) content += text("a,c", row, "\n");
  EXPECT_TRUE(is_refused(table(content), {"65536 different labels"}));
  EXPECT_TRUE(is_refused(table(content, {{"length", "1048576"}}), {"2^32 tokens"}));
  fs::resize_file(scratch / "own.csv", uint64_t{5} << 30);
  EXPECT_TRUE(is_refused(load("text_csv", scratch / "own.csv"), {"over the limit"}));
}

TEST_F(Text, LabelsAreNumbersOrListedNames) {
  EXPECT_EQ(table("text,label\na,10\nb,2.0\nc,02\nd,0").train_targets.values<int32_t>(),
            (Numbers{10, 2, 2, 0}));
  EXPECT_EQ(table("text,label\na,10\nb,2.0\nc,-1").classes, (Names{"-1", "2", "10"}));
  const std::string content = "text,label\na,1\nb,-1\n";
  EXPECT_EQ(table(content, {{"classes", "1, 0, -1"}}).train_targets.values<int32_t>(),
            (Numbers{0, 2}));
  EXPECT_TRUE(is_refused(table(content, {{"classes", "0,1"}}), {":3:", "not in 'classes'"}));
  EXPECT_TRUE(is_refused(table(content, {{"classes", "a,a"}}), {"'a' twice"}));
}

TEST_F(Text, TheTestSplitHasTheClassesOfTheTrainingSplit) {
  write_file(scratch / "Train.csv", "text,label\na,Zebra\nb,ant\nc,moth\n");
  write_file(scratch / "test.tsv", "label\ttext\nzebra\td\n");
  EXPECT_TRUE(recognizes("text_csv", scratch));
  const Loaded loaded = load("text_csv", scratch);
  EXPECT_EQ(loaded.classes, (Names{"ant", "moth", "Zebra"})) << loaded.error;
  EXPECT_EQ(loaded.test_targets.values<int32_t>(), Numbers{2});
  write_file(scratch / "test.tsv", "label\ttext\nbee\td\n");
  EXPECT_TRUE(is_refused(load("text_csv", scratch), {"test.tsv:2:", "'bee'", "training labels"}));
  fs::remove(scratch / "Train.csv");
  EXPECT_TRUE(is_refused(load("text_csv", scratch), {"train.csv is missing"}));
}

TEST_F(Text, HiddenAndSystemFilesChangeNoLabel) {
  write_file(scratch / "Welsh.TXT", "\xEF\xBB\xBFJones \r\n\r\nEvans");
  EXPECT_TRUE(is_refused(load("text_lines", scratch), {"two or more", "Welsh.TXT"}));
  write_file(scratch / "czech.txt", "Novak\n");
  for (const char* name : {".DS_Store", "._czech.txt", "Thumbs.db", "desktop.ini", "~$czech.txt",
                           "czech.txt~", "README.txt", ".ipynb_checkpoints/a.txt", "b.txt/c"}) {
    write_file(scratch / name, "stray\n");
  }
  const Loaded loaded = load("text_lines", scratch, {{"tokens", "bytes"}});
  EXPECT_EQ(loaded.classes, (Names{"czech", "Welsh"})) << loaded.error;
  EXPECT_EQ(texts(loaded.train_inputs), (Names{"Novak", "Jones", "Evans"}));
  EXPECT_EQ(loaded.train_targets.values<int32_t>(), (Numbers{0, 1, 1}));
}

TEST(RandomData, IsSeededAndUnitNormal) {
  const Settings settings = {{"shape", "99"}, {"rows", "1001"}, {"target_shape", "3"}};
  const Loaded loaded = load("random", {}, settings);
  ASSERT_EQ(loaded.train_targets.shape, (Shape{1001, 3})) << loaded.error;
  const auto values = loaded.train_inputs.values<float>();
  const double count = values.size();
  EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / count, 0, 0.015);
  EXPECT_NEAR(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count, 1,
              0.02);
  EXPECT_NE(loaded.test_inputs.values<float>()[0], values[0]);
  EXPECT_TRUE(load("random", {}, settings).train_inputs.bytes == loaded.train_inputs.bytes);
  EXPECT_NE(load("random", {}, {{"shape", "99"}, {"seed", "1"}}).train_inputs.values<float>()[0],
            values[0]);
}

TEST(RandomData, PadsTokensOnlyIfAsked) {
  Settings settings = {{"shape", "4"}, {"kind", "tokens"}, {"vocabulary", "3"}};
  const auto seen = [&] {
    const Numbers tokens = load("random", {}, settings).train_inputs.values<int32_t>();
    return std::set(tokens.begin(), tokens.end());
  };
  EXPECT_EQ(seen(), (std::set{0, 1, 2}));
  settings["min_length"] = "1";
  EXPECT_EQ(seen(), (std::set{-1, 0, 1, 2}));
  settings["min_length"] = "5";
  EXPECT_TRUE(is_refused(load("random", {}, settings), {"'min_length' is 5"}));
}

}  // namespace
}  // namespace tenon::data_test
