#include "catalogue.hpp"

namespace tenon::data {
namespace {

NamedSet mnist() {
  const auto gzipped = [](const std::string& name, uint64_t bytes, const char* sha256) {
    return Archive{name + ".gz", {{name, bytes, sha256}}};
  };
  return {
      {"mnist", "70,000 handwritten digits (LeCun, Cortes and Burges)"},
      kIdx,
      "mnist",
      4,
      {.whole = 60'000, .sample = 4000},
      {"https://ossci-datasets.s3.amazonaws.com/mnist",
       "https://storage.googleapis.com/cvdf-datasets/mnist", "https://yann.lecun.com/exdb/mnist"},
      {gzipped("train-images-idx3-ubyte", 47'040'016,
               "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db"),
       gzipped("train-labels-idx1-ubyte", 60'008,
               "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5"),
       gzipped("t10k-images-idx3-ubyte", 7'840'016,
               "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7"),
       gzipped("t10k-labels-idx1-ubyte", 10'008,
               "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2")}};
}

NamedSet cifar10() {
  constexpr uint64_t kBatchBytes = 30'730'000;
  const std::vector<Member> members = {
      {"batches.meta.txt", 4096, ""},
      {"data_batch_1.bin", kBatchBytes,
       "cee916563c9f80d84e3cc88e17fdc0941787f1244f00a67874d45b261883ada5"},
      {"data_batch_2.bin", kBatchBytes,
       "a591ca11fa1708a91ee40f54b3da4784ccd871ecf2137de63f51ada8b3fa57ed"},
      {"data_batch_3.bin", kBatchBytes,
       "bbe8596564c0f86427f876058170b84dac6670ddf06d79402899d93ceea26f67"},
      {"data_batch_4.bin", kBatchBytes,
       "014e562d6e23c72197cc727519169a60359f5eccd8945ad5a09d710285ff4e48"},
      {"data_batch_5.bin", kBatchBytes,
       "755304fc0b379caeae8c14f0dac912fbc7d6cd469eb67a1029a08a39453a9add"},
      {"test_batch.bin", kBatchBytes,
       "8e2eb146ae340b09e24670f29cabc6326dba54da8789dab6768acf480273f65b"}};
  return {{"cifar10", "60,000 small photos in ten classes (Krizhevsky, Nair and Hinton)"},
          kCifar,
          "cifar-10-batches-bin",
          6,
          {.whole = 50'000},
          {"https://www.cs.toronto.edu/~kriz",
           "https://mindspore-website.obs.cn-north-4.myhuaweicloud.com/notebook/datasets"},
          {{"cifar-10-binary.tar.gz", members}}};
}

NamedSet imdb() {
  const auto table = [](const std::string& split) {
    const std::string folder = "aclImdb/" + split;
    return Member{split + ".csv", 64 << 20, "", {folder + "/neg/", folder + "/pos/"}};
  };
  return {{"imdb", "50,000 film reviews, negative or positive (Maas and others)",
           text_csv_options({.vocabulary = "28996"})},
          kTextCsv,
          "imdb",
          2,
          {.whole = 25'000},
          {"https://ai.stanford.edu/~amaas/data/sentiment"},
          {{"aclImdb_v1.tar.gz",
            {table("train"), table("test")},
            84'125'825,
            "c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe"}}};
}

NamedSet names() {
  const std::vector<Member> members = {
      {"Arabic.txt", 13'190, "6f424a8dbe51cbbbabab7a57d38b617210125e4e3991f3c657cb79b8f104bafc"},
      {"Chinese.txt", 1247, "49263ef55a8cb1740e841d65cad8214b2f9b5b869bc534c811746422496fa91e"},
      {"Czech.txt", 3919, "145bbbd6d0816578f03388e92c264d39ef1c60df920b081d371fa5c5cc055a8e"},
      {"Dutch.txt", 2351, "924f32b635170eae561f84538632138fc07d4c8bbd70ba3fb980de1ecc4d2af3"},
      {"English.txt", 27'125, "9cca037066d3d5989e24bc01801416162de506b5e28e15b7c092a47905d29bf2"},
      {"French.txt", 2178, "81e65b36c60ed5b89a17422f6edcadbb89546f38ad69e960e64e7ba682012a95"},
      {"German.txt", 5610, "7449cd590b97a733e18d613a4155decd77ec35dc5f8aadd7a82204dce4f051db"},
      {"Greek.txt", 1981, "3555b5186de7f401e6d991b088e9e644ca3099116477818c25ab5793801389e6"},
      {"Irish.txt", 1858, "cf8c7013256252a88d2503127b87282a11f21b2ff6db1bded68834c19a1ec058"},
      {"Italian.txt", 5657, "f88414c27d0606a11a678b4859277828c2565d6cc4d9ee932deef6e94f3b35e4"},
      {"Japanese.txt", 7622, "e0e717e114fec3e7eade4d9dabe0067c475f43147e36a22b47902ee76ad9e67f"},
      {"Korean.txt", 423, "cd54221ccb362a6cba4c78828838cf3268a0e59744767a37cf6ec4b74036b136"},
      {"Polish.txt", 1165, "45bab898af2f60ed3a728bbf6980e28821011a7caa53227553b5785903a40826"},
      {"Portuguese.txt", 554, "50a8735f41f4f73757c8ce5b16cb0275cd86b2b214bcbc8c9805f508cb131c53"},
      {"Russian.txt", 85'605, "43b3e64ce351f77f1ac9e0cdf7566012d127f4371875fd25208845b5c9d6f7c3"},
      {"Scottish.txt", 752, "78d0252711d87d948ea86fe34826c51d2d794a8e52d15b5d6f7b6244d45d62dd"},
      {"Spanish.txt", 2284, "1bcb462ed3316756a85781d68232bddae04498fdddd5d9219c53fd1fbdeba7a7"},
      {"Vietnamese.txt", 339, "f3f9e4164ab47601178a6e45b216464a64122f49d05541f24bf18a757253281d"}};
  return {{"names", "20,074 surnames from 18 languages (Robertson's PyTorch tutorial)",
           text_lines_options({.kind = "bytes", .length = "20"})},
          kTextLines,
          "names",
          members.size(),
          {.whole = 20'074},
          {"https://download.pytorch.org/tutorial"},
          {{"data.zip", members, 8 << 20}}};
}

}  // namespace

std::vector<NamedSet> named_sets() { return {mnist(), cifar10(), imdb(), names()}; }

}  // namespace tenon::data
