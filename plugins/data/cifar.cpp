// CIFAR-10's binary batches: each record is a label byte, then the red, green and blue planes.
#include <array>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "files.hpp"
#include "sources.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr int64_t kSide = 32;
constexpr int64_t kChannels = 3;
constexpr int64_t kPlaneBytes = kSide * kSide;
constexpr int64_t kImageBytes = kPlaneBytes * kChannels;
constexpr int64_t kRecordBytes = 1 + kImageBytes;
constexpr uint64_t kMaxNamesBytes = 1 << 16;

struct Batches {
  std::map<int, std::string> train;
  std::string test;
  std::string names;
};

Batches find_batches(const std::string& folder) {
  constexpr std::string_view kPrefix = "data_batch_";
  Batches batches;
  for (const auto& [path, name] : list_files(folder)) {
    if (name == "test_batch.bin") batches.test = path;
    if (name == "batches.meta.txt") batches.names = path;
    if (!name.starts_with(kPrefix)) continue;
    int number = 0;
    const auto [rest, error] = std::from_chars(&name[kPrefix.size()], &name[name.size()], number);
    if (error == std::errc() && std::string_view(rest) == ".bin") batches.train[number] = path;
  }
  return batches;
}

size_t count_batches(const std::string& folder) {
  const Batches batches = find_batches(folder);
  return batches.train.size() + (batches.test.empty() ? 0 : 1);
}

std::vector<std::string> read_class_names(const std::string& path) {
  std::string content = read_bytes(path, kMaxNamesBytes);
  require(content.find('\0') == std::string::npos, path, ": this is not UTF-8 text");
  if (content.starts_with(kByteOrderMark)) content.erase(0, kByteOrderMark.size());
  std::ranges::replace(content, '\r', '\n');
  std::istringstream lines(content);
  std::vector<std::string> names;
  for (std::string line; std::getline(lines >> std::ws, line);) {
    names.push_back(line.substr(0, line.find_last_not_of(" \t") + 1));
  }
  return names;
}

int64_t count_records(const std::string& path, Discretion discretion) {
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(path));
  // A private batch may have lost its only record.
  require(bytes > 0 || discretion.is_private(), path, ": the file is empty");
  require(
      bytes % kRecordBytes == 0, path, ": truncated, or not a CIFAR-10 batch: ",
      discretion.either(text("record ", bytes / kRecordBytes, " ends at byte ", bytes, ", after ",
                             bytes % kRecordBytes, " of its ", kRecordBytes, " bytes"),
                        text("the last record has fewer than ", kRecordBytes, " bytes")));
  return bytes / kRecordBytes;
}

// `classes` is 0 where they have no names.
void read_batch(const std::string& path, int64_t records, size_t classes, uint8_t* pixels,
                int32_t* labels, Discretion discretion) {
  std::vector<char> buffer(1 << 18);
  std::ifstream file;
  file.rdbuf()->pubsetbuf(buffer.data(), std::ssize(buffer));
  file.open(path, std::ios::binary);
  require(file.is_open(), path, ": ", std::strerror(errno));
  std::array<uint8_t, kRecordBytes> record{};
  for (int64_t row = 0; row < records; ++row) {
    file.read(reinterpret_cast<char*>(record.data()), kRecordBytes);
    require(file.good(), path, ": cannot read record ", row);
    labels[row] = record[0];
    if (classes > 0 && record[0] >= classes) {
      fail(TENON_ERROR_INPUT, path, ": record ", row, " has ",
           discretion.either(text("the label ", labels[row], ", which"), "a label that"),
           " is out of range: batches.meta.txt names ", classes, " classes");
    }
    for (int64_t pixel = 0; pixel < kPlaneBytes; ++pixel, pixels += kChannels) {
      pixels[0] = record[1 + pixel];
      pixels[1] = record[1 + kPlaneBytes + pixel];
      pixels[2] = record[1 + 2 * kPlaneBytes + pixel];
    }
  }
}

void add_split(const std::vector<std::string>& paths, const std::string& origin, tenon_split split,
               size_t classes, Dataset dataset, std::vector<std::function<void()>>& jobs) {
  const Discretion discretion(dataset);
  std::vector<int64_t> counts(paths.size());
  int64_t total = 0;
  for (size_t i = 0; i < paths.size(); ++i) {
    total += counts[i] = count_records(paths[i], discretion);
  }
  const Shape shape{total, kSide, kSide, kChannels};
  auto* pixels = static_cast<uint8_t*>(
      dataset.add({"inputs", split, TENON_KIND_PIXELS, TENON_U8, shape, origin}));
  auto* labels = static_cast<int32_t*>(
      dataset.add({"targets", split, TENON_KIND_CLASSES, TENON_I32, {total}, origin}));
  for (size_t i = 0; i < paths.size(); ++i) {
    jobs.emplace_back(
        std::bind_front(read_batch, paths[i], counts[i], classes, pixels, labels, discretion));
    pixels += counts[i] * kImageBytes;
    labels += counts[i];
  }
}

void load_cifar(const std::string& folder, Options, Dataset dataset) {
  require_folder(folder);
  const Batches batches = find_batches(folder);
  require(!batches.train.empty(), folder,
          ": data_batch_1.bin is missing (Tenon reads the binary version of CIFAR-10)");
  std::vector<std::string> train;
  for (const auto& [number, path] : batches.train) {
    train.push_back(path);
    require(number <= std::ssize(train), folder, ": data_batch_", train.size(), ".bin is missing");
  }
  std::vector<std::string> names;
  if (!batches.names.empty()) names = read_class_names(batches.names);
  for (const std::string& name : names) dataset.add_class(name);

  std::vector<std::function<void()>> jobs;
  const std::string origin = train.size() == 1 ? train[0] : folder + "/data_batch_*.bin";
  add_split(train, origin, TENON_SPLIT_TRAIN, names.size(), dataset, jobs);
  if (!batches.test.empty()) {
    add_split({batches.test}, batches.test, TENON_SPLIT_TEST, names.size(), dataset, jobs);
  }
  run_in_parallel(dataset, jobs);
}

}  // namespace

constexpr Format kCifar{count_batches, load_cifar};

}  // namespace tenon::data
