// IDX: two zero bytes, a type code, the rank, each dimension, then the elements; all big-endian.
#include <fmt/format.h>

#include <array>
#include <list>

#include "files.hpp"
#include "sources.hpp"
#include "stored_rows.hpp"
#include "tables/cells.hpp"
#include "tables/elements.hpp"
#include "text/labels.hpp"

namespace tenon::data {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 40;

// The largest double that rounds to a finite float.
constexpr double kLargestFinite = 0x1.fffffefffffffp127;

struct ElementType {
  uint8_t code;
  const char* name;  // NumPy's

  int64_t bytes() const { return name[1] - '0'; }
  bool is_integral() const { return name[0] != 'f'; }
};

constexpr uint8_t kUnsignedByte = 0x08;
constexpr std::array<ElementType, 6> kElementTypes = {
    {{kUnsignedByte, "u1"}, {0x09, "i1"}, {0x0B, "i2"}, {0x0C, "i4"}, {0x0D, "f4"}, {0x0E, "f8"}}};

uint32_t number_in(const std::array<uint8_t, 4>& word) {
  return Element<uint32_t, true>::at(reinterpret_cast<const char*>(word.data()), 0);
}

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
            Discretion(dataset).either(fmt::format("0x{:08x} ", number_in(word))), "at byte 0");
    require(rank <= TENON_MAX_RANK, path, ": byte 3 gives ", rank, " axes; the limit is ",
            TENON_MAX_RANK);
    double elements = 1;
    for (int axis = 0; axis < rank; ++axis) {
      file_.read(word.data(), word.size());
      shape_.push_back(number_in(word));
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

  // Gives the job that checks the values and, if they are gzipped, fills the column.
  std::function<void()> add(const DataColumn& column) {
    if (!file_.is_gzipped()) {
      const auto [mapped, start] = file_.map_rest(bytes());
      StoredArray array = array_at({mapped, start});
      array.file = mapped;
      dataset_.add(column, row_reader(array, column.dtype));
      return [this, array] { require_finite(array); };
    }
    return [this, dtype = column.dtype, memory = dataset_.add(column)] { read_all(dtype, memory); };
  }

  void read_all(tenon_dtype dtype, void* memory) {
    if (dtype == TENON_U8) return file_.inflate_rest(memory, bytes());
    const auto content = std::make_shared<std::vector<char>>(bytes());
    file_.inflate_rest(content->data(), bytes());
    const StoredArray array = array_at({content, content->data()});
    require_finite(array);
    row_reader(array, dtype)(0, shape_[0], memory);
  }

 private:
  uint64_t bytes() const { return element_count(shape_) * type_->bytes(); }

  StoredArray array_at(std::shared_ptr<const char> elements) const {
    return {std::move(elements), type_->name, shape_, true};
  }

  void require_finite(const StoredArray& array) const {
    if (const auto row = find_row_outside(array, -kLargestFinite, kLargestFinite, dataset_)) {
      fail(TENON_ERROR_INPUT, path(), ": row ", *row, " is not finite");
    }
  }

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
  require(labels.shape().size() == 1 && labels.type().is_integral(), labels.path(),
          ": labels must be integers along one axis, but the header gives ",
          labels.type().is_integral() ? "the shape " : "reals of shape ", labels.shown_shape());
  require(images.shape()[0] == labels.shape()[0], images.path(),
          discretion.either(text(" has ", images.shape()[0], " images, but ", labels.path(),
                                 " has ", labels.shape()[0], " labels"),
                            text(" and ", labels.path(), " differ in their number of rows")));
}

DataColumn inputs_in(const IdxFile& images, tenon_split split) {
  Shape shape = images.shape();
  if (shape.size() == 3) shape.push_back(1);
  if (images.type().code == kUnsignedByte) {
    return {"inputs", split, TENON_KIND_PIXELS, TENON_U8, shape, images.path()};
  }
  return {"inputs", split, TENON_KIND_NUMBERS, TENON_F32, shape, images.path()};
}

// Other names, such as those of a model that was trained on CIFAR's files, go with class numbers.
bool names_labels(Options options) {
  const std::string first = options.strings("classes").at(0);
  return read_number(first.substr(0, first.find(','))).has_value();
}

// Each label is the name of a listed class.
void add_named_labels(IdxFile& file, const Classes& classes, tenon_split split) {
  std::vector<int32_t> rows(file.shape()[0]);
  file.read_all(TENON_I32, rows.data());
  LabelSet labels;
  for (size_t row = 0; row < rows.size(); ++row) {
    rows[row] = labels.add(std::to_string(rows[row]),
                           [&] { return text(file.path(), ": row ", row, " (counting from 0)"); });
  }
  classes.add_targets(labels, rows, split, file.path());
}

void load_idx(const std::string& folder, Options options, Dataset dataset) {
  require_folder(folder);
  const std::vector<ListedFile> files = list_files(folder);
  std::optional<Classes> classes;
  if (options.has("classes") && dataset.wants_targets()) {
    classes.emplace(options, LabelSet(), dataset, LabelsFrom::kCells);
  }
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
    if (!dataset.wants_targets()) {
      IdxFile& images = opened.emplace_back(images_path, dataset);
      jobs.push_back(images.add(inputs_in(images, split)));
      continue;
    }
    if (split == TENON_SPLIT_TEST && labels_path.empty()) {
      pass_over_unlabelled(images_path, dataset);
      break;
    }
    require(!labels_path.empty(), folder, ": ", prefix, "-labels-idx1-ubyte[.gz] is missing");
    IdxFile& images = opened.emplace_back(images_path, dataset);
    IdxFile& labels = opened.emplace_back(labels_path, dataset);
    check_pair(images, labels, Discretion(dataset));
    const IdxFile& first = opened.front();
    require(std::equal(first.shape().begin() + 1, first.shape().end(), images.shape().begin() + 1,
                       images.shape().end()),
            images.path(), ": the images' shape ", images.shown_shape(), " does not go with ",
            first.shown_shape(), " in ", first.path());
    jobs.push_back(images.add(inputs_in(images, split)));
    if (classes && names_labels(options)) {
      add_named_labels(labels, *classes, split);
    } else {
      jobs.push_back(labels.add(
          {"targets", split, TENON_KIND_CLASSES, TENON_I32, labels.shape(), labels.path()}));
    }
  }
  run_in_parallel(dataset, jobs);
}

}  // namespace

constexpr Format kIdx{count_idx_files, load_idx};

}  // namespace tenon::data
