// IDX: two zero bytes, a type code, the rank, each dimension, then the elements; all big-endian.
#include <fmt/format.h>

#include <array>
#include <bit>
#include <cmath>
#include <list>

#include "files.hpp"
#include "sources.hpp"

namespace tenon::data {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 40;

template <class Stored>
double decode(const uint8_t* big_endian) {
  std::array<uint8_t, sizeof(Stored)> bytes{};
  std::reverse_copy(big_endian, big_endian + bytes.size(), bytes.begin());
  return std::bit_cast<Stored>(bytes);
}

struct ElementType {
  uint8_t code;
  int64_t bytes;
  bool integral;
  double (*decode)(const uint8_t*);
};

constexpr uint8_t kUnsignedByte = 0x08;
constexpr std::array<ElementType, 6> kElementTypes = {{{kUnsignedByte, 1, true, decode<uint8_t>},
                                                       {0x09, 1, true, decode<int8_t>},
                                                       {0x0B, 2, true, decode<int16_t>},
                                                       {0x0C, 4, true, decode<int32_t>},
                                                       {0x0D, 4, false, decode<float>},
                                                       {0x0E, 8, false, decode<double>}}};

class IdxFile {
 public:
  IdxFile(const std::string& path, Dataset dataset)
      : file_(path, Discretion(dataset)), dataset_(dataset) {
    std::array<uint8_t, 4> word{};
    file_.read(word.data(), word.size());
    type_ = std::ranges::find(kElementTypes, word[2], &ElementType::code);
    const int rank = word[3];
    require(word[0] == 0 && word[1] == 0 && type_ != kElementTypes.end() && rank > 0, path,
            ": not an IDX file: bad magic number ",
            Discretion(dataset).either(
                fmt::format("0x{:08x} ", static_cast<uint32_t>(decode<uint32_t>(word.data())))),
            "at byte 0");
    require(rank <= TENON_MAX_RANK, path, ": byte 3 gives ", rank, " axes; the limit is ",
            TENON_MAX_RANK);
    double elements = 1;
    for (int axis = 0; axis < rank; ++axis) {
      file_.read(word.data(), word.size());
      shape_.push_back(static_cast<int64_t>(decode<uint32_t>(word.data())));
      elements *= static_cast<double>(shape_.back());
    }
    require(elements > 0, path, ": the header's shape ", shown_shape(), " is empty");
    require(elements <= kMaxElements, path, ": the header's shape ", shown_shape(),
            " is over the limit of 2^40 elements");
    file_.require_room(bytes(), text("the header's shape ", shown_shape()));
  }

  const std::string& path() const { return file_.path(); }
  const Shape& shape() const { return shape_; }
  std::string shown_shape() const { return Discretion(dataset_).shape(shape_); }
  const ElementType& type() const { return *type_; }

  void read_stored(void* into) { file_.read_rest(into, bytes(), dataset_); }

  template <class T>
  void read_as(T* into) {
    std::vector<uint8_t> stored(bytes());
    read_stored(stored.data());
    const int64_t count = element_count(shape_);
    for (int64_t i = 0; i < count; ++i) {
      into[i] = static_cast<T>(type_->decode(&stored[i * type_->bytes]));
      if (!std::isfinite(into[i])) {
        fail(TENON_ERROR_INPUT, path(), ": row ", i / (count / shape_[0]), " is not finite");
      }
    }
  }

 private:
  uint64_t bytes() const { return element_count(shape_) * type_->bytes; }

  InputFile file_;
  Dataset dataset_;
  const ElementType* type_ = nullptr;
  Shape shape_;
};

// One spelling for the many: "Test_Images.idx3-ubyte.gz" gives "t10k-images". Empty for a name that
// is not an IDX file's.
std::string plain_name(std::string name) {
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  std::ranges::replace_if(name, [](char c) { return c == '.' || c == '_'; }, '-');
  const size_t marker = name.rfind("-idx");
  if (marker == std::string::npos || std::count(&name[marker], &name[name.size()], '-') > 2) {
    return "";
  }
  name.resize(marker);
  if (name.ends_with("test-images") || name.ends_with("test-labels")) {
    name.replace(name.rfind("test"), 4, "t10k");
  }
  return name;
}

// The file for a role such as "train-images", or none. An unpacked copy wins over its gzip.
std::string find_file(const std::vector<ListedFile>& files, const std::string& role) {
  const ListedFile* found = nullptr;
  for (const ListedFile& file : files) {
    const std::string name = plain_name(file.lower_name);
    if (name != role && !name.ends_with("-" + role)) continue;
    if (found != nullptr) {
      require(plain_name(found->lower_name) == name, found->path, " and ", file.path,
              " could both be the ", role, "; keep each data set in a folder of its own");
    }
    if (found == nullptr || found->lower_name.ends_with(".gz")) found = &file;
  }
  return found != nullptr ? found->path : "";
}

size_t count_idx_files(const std::string& folder) {
  const std::vector<ListedFile> files = list_files(folder);
  const std::array roles = {"train-images", "train-labels", "t10k-images", "t10k-labels"};
  return std::ranges::count_if(roles, [&](const char* role) {
    return std::ranges::any_of(
        files, [&](const ListedFile& file) { return plain_name(file.lower_name).ends_with(role); });
  });
}

void check_pair(const IdxFile& images, const IdxFile& labels, Discretion discretion) {
  require(images.shape().size() > 1, images.path(), ": the header's shape ", images.shown_shape(),
          " has one axis, as labels do; images need more");
  require(labels.shape().size() == 1 && labels.type().integral, labels.path(),
          ": labels must be integers along one axis, but the header gives ",
          labels.type().integral ? "the shape " : "reals of shape ", labels.shown_shape());
  require(images.shape()[0] == labels.shape()[0], images.path(),
          discretion.either(text(" has ", images.shape()[0], " images, but ", labels.path(),
                                 " has ", labels.shape()[0], " labels"),
                            text(" and ", labels.path(), " differ in their number of rows")));
}

// Gives the job that fills the memory.
std::function<void()> add_images(IdxFile& images, tenon_split split, Dataset dataset) {
  Shape shape = images.shape();
  if (shape.size() == 3) shape.push_back(1);
  const bool pixels = images.type().code == kUnsignedByte;
  void* memory =
      dataset.add(split, TENON_COLUMN_INPUTS, pixels ? TENON_U8 : TENON_F32, shape, images.path());
  if (pixels) return [&images, memory] { images.read_stored(memory); };
  return [&images, memory] { images.read_as(static_cast<float*>(memory)); };
}

void load_idx(const std::string& folder, Options, Dataset dataset) {
  require_folder(folder);
  const std::vector<ListedFile> files = list_files(folder);
  std::list<IdxFile> opened;
  std::vector<std::function<void()>> jobs;
  for (const tenon_split split : {TENON_SPLIT_TRAIN, TENON_SPLIT_TEST}) {
    const std::string prefix = split == TENON_SPLIT_TRAIN ? "train" : "t10k";
    const std::string images_path = find_file(files, prefix + "-images");
    const std::string labels_path = find_file(files, prefix + "-labels");
    if (split == TENON_SPLIT_TEST && images_path.empty() && labels_path.empty()) break;
    const bool is_new = dataset.request().input != nullptr;
    if (split == TENON_SPLIT_TRAIN && is_new && !find_file(files, "t10k-images").empty()) continue;
    require(!images_path.empty(), folder, ": ", prefix, "-images-idx3-ubyte[.gz] is missing");
    require(!labels_path.empty(), folder, ": ", prefix, "-labels-idx1-ubyte[.gz] is missing");
    IdxFile& images = opened.emplace_back(images_path, dataset);
    IdxFile& labels = opened.emplace_back(labels_path, dataset);
    check_pair(images, labels, Discretion(dataset));
    const IdxFile& first = opened.front();
    require(std::equal(first.shape().begin() + 1, first.shape().end(), images.shape().begin() + 1,
                       images.shape().end()),
            images.path(), ": the images' shape ", images.shown_shape(), " does not go with ",
            first.shown_shape(), " in ", first.path());
    jobs.push_back(add_images(images, split, dataset));
    void* targets =
        dataset.add(split, TENON_COLUMN_TARGETS, TENON_I32, labels.shape(), labels.path());
    jobs.emplace_back([&labels, targets] { labels.read_as(static_cast<int32_t*>(targets)); });
  }
  run_in_parallel(dataset, jobs);
}

}  // namespace

constexpr Format kIdx{count_idx_files, load_idx};

}  // namespace tenon::data
