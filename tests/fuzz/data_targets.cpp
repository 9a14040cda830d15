// IDX, CIFAR and labelled texts.
#include "data/test_host.hpp"
#include "fuzz/targets.hpp"

namespace tenon::fuzz {
namespace {

using data_test::gzip;
using data_test::idx;

Seeds idx_seeds() {
  const std::string labels = kNextFile + idx(0x08, {2}, "\1\2");
  const std::string pixels = idx(0x08, {2, 2, 3}, std::string(12, '\7'));
  return {pixels + labels,
          gzip(pixels) + labels,
          pixels + labels + kNextFile + pixels + labels,
          idx(0x0D, {2, 1, 1, 2}, std::string(16, '\x3F')) + labels,
          idx(0x0E, {2, 1}, std::string(16, '\x3F')) + labels,
          idx(0x0B, {1, 2}, "\1\2\3\4") + kNextFile + gzip(idx(0x0C, {1}, std::string(4, '\0')))};
}

void read_idx(const std::string& input, const fs::path& folder) {
  const std::vector<std::string> files = split_files(input, 4);
  const std::array names{"train-images-idx3-ubyte", "train-labels-idx1-ubyte",
                         "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"};
  for (size_t i = 0; i < files.size(); ++i) {
    if (!files[i].empty()) write(folder / names.at(i), files[i]);
  }
  load("idx", folder);
}

Seeds cifar_seeds() {
  const std::string record(3073, '\1');
  return {kNextFile + record, "\xEF\xBB\xBF cat\r\ndog\r\n\r\n" + kNextFile + record + record,
          "cat\ndog\n" + kNextFile + record + kNextFile + record};
}

void read_cifar(const std::string& input, const fs::path& folder) {
  const std::vector<std::string> files = split_files(input, 3);
  if (!files[0].empty()) write(folder / "batches.meta.txt", files[0]);
  write(folder / "data_batch_1.bin", files[1]);
  if (!files[2].empty()) write(folder / "test_batch.bin", files[2]);
  load("cifar", folder);
}

Seeds text_seeds() {
  return {"text,label\nGood film<br />,pos\n\"Bad, \"\"very\"\"\nbad\",neg\n",
          "\xEF\xBB\xBFReviews\r\n\r\nID;Label;Text\r\n1;1;caf\xC3\xA9\r\n;;\r\n2;0;it's 4\r\n",
          "text,label\n\u0E20\u0E32\u0E29\u0E32 \u597D\u3067\u30AB e\u0301.g. \uFB01,x\n",
          "text,label\na,x\nb,y\n" + kNextFile + "label,text\ny,c\n"};
}

void read_texts(const std::string& input, const fs::path& folder) {
  load("text_csv", write_splits(input, folder),
       {{"length", "8"}, {"tokens", input.size() % 2 ? "words" : "bytes"}});
}

}  // namespace

std::vector<Target> data_targets() {
  return {{"idx", idx_seeds, read_idx},
          {"cifar", cifar_seeds, read_cifar},
          {"text_csv", text_seeds, read_texts}};
}

}  // namespace tenon::fuzz
