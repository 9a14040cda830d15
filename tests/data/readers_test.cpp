#include <random>

#include "data/test_host.hpp"

namespace tenon::data_test {
namespace {

using namespace std::string_literals;
using Labels = std::vector<int32_t>;

class Idx : public InScratch {
 protected:
  Idx() {
    write_file(images, idx(8, {3, 5, 7}, pixels));
    write_file(labels, idx(8, {3}, "\2\0\xFF"s));
  }

  Loaded load_with(const fs::path& file, const std::string& content) {
    write_file(file, content);
    return load("idx", scratch);
  }

  const std::string pixels = random_bytes(105, 1);
  const fs::path images = scratch / "train-images-idx3-ubyte";
  const fs::path labels = scratch / "train-labels-idx1-ubyte";
};

TEST_F(Idx, GivesChannelsLastPixelsAndNoTestSplitWithoutItsFiles) {
  const Loaded loaded = load("idx", scratch);
  ASSERT_EQ(loaded.error, "");
  EXPECT_EQ(loaded.train_inputs.dtype, TENON_U8);
  EXPECT_EQ(loaded.train_inputs.shape, (Shape{3, 5, 7, 1}));
  EXPECT_EQ(loaded.train_inputs.bytes, pixels);
  EXPECT_EQ(loaded.train_inputs.kind, TENON_KIND_PIXELS);
  EXPECT_TRUE(loaded.train_inputs.is_row_source);
  EXPECT_EQ(loaded.train_targets.dtype, TENON_I32);
  EXPECT_EQ(loaded.train_targets.values<int32_t>(), (Labels{2, 0, 255}));
  EXPECT_EQ(loaded.train_targets.origin, labels);
  EXPECT_TRUE(loaded.test_inputs.shape.empty());
  EXPECT_TRUE(recognizes("idx", scratch));
  EXPECT_FALSE(recognizes("cifar", scratch));
}

TEST_F(Idx, ReadsEverySpellingAndPackingAlike) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
  for (const std::string name : {"t10k-images-idx3-ubyte.gz", "t10k-images.idx3-ubyte",
                                 "T10K-IMAGES.IDX3-UBYTE.GZ", "emnist-test_images_idx3_ubyte"}) {
    const uint32_t rows = 1 + random() % 3000;
    const std::string content = random_bytes(rows * 35, rows);
    const std::string plain = idx(8, {rows, 5, 7}, content);
    const size_t cut = random() % plain.size();
    write_file(scratch / "t10k-labels.idx1-ubyte", gzip(idx(8, {rows}, std::string(rows, 4))));
    for (const std::string& stored :
         {plain, gzip(plain), gzip(plain.substr(0, cut)) + gzip(plain.substr(cut))}) {
      const Loaded loaded = load_with(scratch / name, stored);
      EXPECT_TRUE(loaded.test_inputs.bytes == content) << name << ": " << loaded.error;
      EXPECT_EQ(loaded.test_targets.values<int32_t>(), Labels(rows, 4));
    }
    fs::remove(scratch / name);
  }
}

TEST_F(Idx, IgnoresWhatLiesBesideTheFiles) {
  for (const char* name : {"._train-images-idx3-ubyte", "train-images-idx3-ubyte.gz",
                           "train-images-idx3-ubyte.md5", "train-images.idx3-ubyte/inner"}) {
    write_file(scratch / name, "junk");
  }
  EXPECT_EQ(load("idx", scratch).train_inputs.bytes, pixels);
}

TEST_F(Idx, ConvertsWiderTypes) {
  write_file(labels, idx(0x0C, {3}, "\0\0\1\2\0\0\0\0\0\1\0\0"s));
  Loaded loaded = load_with(images, idx(0x0D, {3, 1}, "\x3F\x80\0\0\xC0\x20\0\0\0\0\0\0"s));
  EXPECT_EQ(loaded.train_inputs.values<float>(), (std::vector<float>{1, -2.5, 0}));
  EXPECT_EQ(loaded.train_targets.values<int32_t>(), (Labels{258, 0, 65536}));
  loaded = load_with(images, idx(0x0B, {3, 1}, "\xFF\xFE\1\0\0\7"s));
  EXPECT_EQ(loaded.train_inputs.values<float>(), (std::vector<float>{-2, 256, 7}));
  EXPECT_TRUE(is_refused(load_with(images, idx(0x0D, {3, 1}, "\0\0\0\0\x7F\xC0\0\0\0\0\0\0"s)),
                         {images, "row 1 is not finite"}));
}

TEST_F(Idx, RefusesAFileCutAtAnyByte) {
  const std::string plain = read_file(images);
  for (const std::string& whole : {plain, gzip(plain)}) {
    for (size_t size = 0; size < whole.size(); ++size) {
      EXPECT_TRUE(is_refused(load_with(images, whole.substr(0, size)), {images, "truncated"}))
          << size << " of " << whole.size();
    }
  }
  EXPECT_TRUE(is_refused(load_with(images, plain.substr(0, 100)), {"121 bytes", "has 100"}));
  EXPECT_TRUE(is_refused(load_with(images, gzip(plain.substr(0, 100))), {"byte 100", "121"}));
}

TEST_F(Idx, NeverMisreadsADamagedGzip) {
  const std::string packed = gzip(read_file(images));
  for (size_t place = 0; place < packed.size(); ++place) {
    std::string damaged = packed;
    damaged[place] ^= 0x10;
    const Loaded loaded = load_with(images, damaged);
    EXPECT_TRUE(loaded.status == TENON_OK ? loaded.train_inputs.bytes == pixels
                                          : bool(is_refused(loaded, {images})))
        << place << ": " << loaded.error;
  }
}

TEST_F(Idx, RefusesAHugeHeaderBeforeAskingForMemory) {
  for (const uint32_t side : {1'000U, 0xFFFFFFFFU}) {
    const std::string header = idx(8, {side, side, side}, "");
    for (const std::string& stored : {header, gzip(header)}) {
      const Loaded loaded = load_with(images, stored);
      EXPECT_TRUE(is_refused(loaded, {images, std::to_string(side)}));
      EXPECT_TRUE(loaded.train_inputs.shape.empty());
    }
  }
}

TEST_F(Idx, NamesWhatIsWrongWithAFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"<html>", "bad magic number 0x3c68746d at byte 0"},
      {idx(7, {3}, "abc"), "bad magic number 0x00000701"},
      {idx(8, std::vector<uint32_t>(9, 1), "a"), "9 axes"},
      {idx(8, {0}, ""), "empty"},
      {idx(8, {2}, "ab"), "has 3 images, but"},
      {idx(8, {3, 1}, "abc"), "integers along one axis"},
      {idx(8, {3}, "abcd"), "should end at byte 11"},
      {gzip(idx(8, {3}, "abcd")), "should end at byte 11"}};
  for (const auto& [content, cause] : cases) {
    EXPECT_TRUE(is_refused(load_with(labels, content), {labels, cause}));
  }
}

TEST_F(Idx, NamesWhatIsWrongWithAFolder) {
  EXPECT_TRUE(is_refused(load("idx", scratch / "absent"), {"absent", "No such file"}));
  EXPECT_TRUE(is_refused(load("idx", images), {images, "give the folder"}));
  EXPECT_TRUE(is_refused(load("idx"), {"--data"}));
  EXPECT_TRUE(is_refused(load_with(scratch / "t10k-labels-idx1-ubyte", idx(8, {1}, "a")),
                         {scratch, "t10k-images", "missing"}));
  EXPECT_TRUE(is_refused(load_with(scratch / "t10k-images-idx3-ubyte", idx(8, {1, 1, 2}, "ab")),
                         {"t10k-images", "[1, 1, 2]", "[3, 5, 7]"}));
  EXPECT_TRUE(is_refused(load_with(scratch / "other-train-images-idx3-ubyte", ""),
                         {images, "other-train-images", "could both be"}));
}

class Cifar : public InScratch {
 protected:
  // Appends what a reader should give to `pixels` and `labels`.
  void write_batch(const std::string& name, int records) {
    std::string batch;
    for (int record = 0; record < records; ++record) {
      const std::string image = random_bytes(3072, labels.size());
      pixels += image;
      labels.push_back(static_cast<int32_t>(labels.size() % 3));
      batch += static_cast<char>(labels.back());
      for (int channel = 0; channel < 3; ++channel) {
        for (int pixel = 0; pixel < 1024; ++pixel) batch += image[3 * pixel + channel];
      }
    }
    write_file(scratch / name, batch);
  }

  std::string pixels;
  Labels labels;
};

TEST_F(Cifar, JoinsBatchesInNumericOrderChannelsLast) {
  for (int number = 1; number <= 11; ++number) {
    write_batch(text("data_batch_", number, ".bin"), number);
  }
  write_batch("TEST_BATCH.BIN", 2);
  const Loaded loaded = load("cifar", scratch);
  ASSERT_EQ(loaded.error, "");
  EXPECT_EQ(loaded.train_inputs.shape, (Shape{66, 32, 32, 3}));
  EXPECT_TRUE(loaded.train_inputs.bytes + loaded.test_inputs.bytes == pixels);
  EXPECT_EQ(loaded.train_targets.values<int32_t>(), Labels(labels.begin(), labels.end() - 2));
  EXPECT_EQ(loaded.test_targets.values<int32_t>(), (Labels{0, 1}));
  EXPECT_TRUE(loaded.classes.empty());
  EXPECT_TRUE(recognizes("cifar", scratch));
  EXPECT_FALSE(recognizes("idx", scratch));
}

TEST_F(Cifar, ReadsClassNamesAsEditorsSaveThem) {
  write_batch("data_batch_1.bin", 3);
  for (const char* names : {"ant\nsea lion\nyak\n\n", "ant\rsea lion\ryak",
                            "\xEF\xBB\xBF"
                            "ant \r\n\r\n sea lion\r\nyak\r\n"}) {
    write_file(scratch / "batches.meta.txt", names);
    EXPECT_EQ(load("cifar", scratch).classes, (std::vector<std::string>{"ant", "sea lion", "yak"}));
  }
  write_file(scratch / "batches.meta.txt", "\xFF\xFEz\0\n\0"s);
  EXPECT_TRUE(is_refused(load("cifar", scratch), {"batches.meta.txt", "UTF-8"}));
  write_file(scratch / "batches.meta.txt", "ant\nyak\n");
  EXPECT_TRUE(is_refused(load("cifar", scratch), {"data_batch_1.bin", "record 2", "2 classes"}));
}

TEST_F(Cifar, NamesAMissingOrTruncatedBatch) {
  write_file(scratch / "data_batch_1", "the Python version");
  EXPECT_TRUE(is_refused(load("cifar", scratch), {"data_batch_1.bin is missing", "binary"}));
  write_batch("data_batch_1.bin", 1);
  write_batch("data_batch_3.bin", 1);
  EXPECT_TRUE(is_refused(load("cifar", scratch), {"data_batch_2.bin is missing"}));
  write_file(scratch / "data_batch_2.bin", std::string(5000, 0));
  EXPECT_TRUE(is_refused(load("cifar", scratch),
                         {"data_batch_2.bin", "truncated", "record 1", "byte 5000"}));
}

}  // namespace
}  // namespace tenon::data_test
