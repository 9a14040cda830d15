#include "data/data_reader.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <numeric>

#include "base/file.hpp"
#include "registry/callbacks.hpp"

namespace tenon::training {
namespace {

// Row numbers are I32 on the device, and a cursor runs up to two batches past the last row.
constexpr int64_t kMaxRows = int64_t{1} << 29;
constexpr double kMaxBytes = 0x1p50;

// Faulting in small pages would take longer than reading a large column does.
std::shared_ptr<char[]> allocate(size_t bytes) {
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  if (bytes < kHugePageBytes) return std::make_unique_for_overwrite<char[]>(bytes);
  void* memory = nullptr;
  if (posix_memalign(&memory, kHugePageBytes, bytes) != 0) throw std::bad_alloc();
  madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<char*>(memory), std::free};
}

class Collector final : public tenon_dataset {
 public:
  Collector(Data& data, const tenon_data_request& request) : data_(data), request_(request) {}

  void* add(tenon_split which, tenon_column kind, const tenon_type& type,
            const std::string& origin) override {
    Column& column = kind == TENON_COLUMN_INPUTS ? split(which).inputs : split(which).targets;
    require(!column.memory, origin, ": the source has added this column already");
    check_type(type, kind, origin);
    column = make_column(type.dtype, shape_of(type), origin);
    return column.memory.get();
  }

  void add_class(const std::string& name) override { data_.class_names.push_back(name); }
  void set_vocabulary(int64_t tokens) override { data_.vocabulary = tokens; }
  const tenon_data_request& request() const override { return request_; }
  void name_row(tenon_split which, const std::string& name) override {
    split(which).row_names.push_back(name);
  }
  void settle(const tenon_attrs& options, bool from_rows) override {
    for (const auto& [key, value] : options.entries) {
      data_.settled.entries[key] = value;
      if (from_rows) data_.settled_from_rows.push_back(key);
    }
  }

 private:
  Split& split(tenon_split which) { return which == TENON_SPLIT_TRAIN ? data_.train : data_.test; }

  static void check_type(const tenon_type& type, tenon_column kind, const std::string& origin) {
    check_size(type, origin);
    require(kind == TENON_COLUMN_INPUTS || type.dtype == TENON_F32 ||
                (type.dtype == TENON_I32 && type.rank == 1),
            origin, ": targets must be class numbers, i32 [N], or f32 values");
  }

  Data& data_;
  const tenon_data_request& request_;
};

void check_split(const Split& split, const std::string& source, bool needs_targets,
                 bool is_private) {
  require(split.inputs.memory && (split.targets.memory || !needs_targets), source, " gave no ",
          split.name, split.inputs.memory ? " targets" : " inputs");
  require(split.row_names.empty() || std::ssize(split.row_names) == split.rows(), source, " named ",
          split.row_names.size(), " of its ", split.rows(), " rows");
  if (!split.targets.memory) return;
  require(split.targets.shape[0] == split.rows() || !is_private, split.inputs.origin, " and ",
          split.targets.origin, " do not have the same number of rows");
  require(split.targets.shape[0] == split.rows(), split.inputs.origin, " has ", split.rows(),
          " rows, but ", split.targets.origin, " has ", split.targets.shape[0]);
}

}  // namespace

void check_size(const tenon_type& type, const std::string& origin) {
  const Shape shape = shape_of(type);
  require(std::ranges::min(shape) >= 1, origin, " is empty: its shape is ", shape);
  const double bytes =
      std::accumulate(shape.begin(), shape.end(), static_cast<double>(element_bytes(type.dtype)),
                      [](double size, int64_t dim) { return size * dim; });
  require(shape[0] <= kMaxRows && bytes <= kMaxBytes, origin, " is too large: its shape is ", shape,
          ", and the limits are 2^29 rows and 2^50 bytes");
}

void check_tokens(const Column& inputs, int64_t vocabulary, bool is_private, int64_t first_row) {
  if (!inputs.memory || inputs.dtype != TENON_I32 || inputs.shape.size() != 2) return;
  const uint32_t limit = vocabulary > 0 && vocabulary < INT32_MAX ? vocabulary : INT32_MAX;
  const auto* start = reinterpret_cast<const int32_t*>(inputs.memory.get());
  for (int64_t row = 0; row < inputs.shape[0]; ++row, start += inputs.shape[1]) {
    const int32_t* end = start + inputs.shape[1];
    const int32_t* padding = std::find_if(start, end, [&](uint32_t t) { return t >= limit; });
    const int32_t* bad = std::find_if(padding, end, [](int32_t token) { return token != -1; });
    if (bad == end) continue;
    fail(TENON_ERROR_INPUT, inputs.origin, ": row ", first_row + row, " (counting from 0) has ",
         is_private ? "a wrong token" : text("the token ", *bad),
         bad != padding ? " after its padding, which belongs at the end"
                        : text(", but tokens run from 0 to ", limit - 1, ", and -1 is padding"));
  }
}

Column make_column(tenon_dtype dtype, Shape shape, std::string origin) {
  Column column{dtype, std::move(shape), std::move(origin), nullptr};
  column.memory = allocate(column.bytes());
  return column;
}

void check_alike(const Column& train, const Column& test) {
  require(train.dtype == test.dtype && train.sample_shape() == test.sample_shape(), "a sample is ",
          dtype_name(train.dtype), " ", train.sample_shape(), " in ", train.origin, ", but ",
          dtype_name(test.dtype), " ", test.sample_shape(), " in ", test.origin);
}

Data read_source(const recipe::UseOf<tenon_data_source>& source, const std::string& path,
                 const tenon_data_request& request) {
  require(path.empty() || files::exists(path), "the data path ", path, " does not exist");
  Data data;
  Collector collector(data, request);
  call_plugin(source.title.c_str(), [&] {
    return source.calls.load(source.self.get(), path.empty() ? nullptr : path.c_str(),
                             &source.options, &collector);
  });
  const bool is_new = request.input != nullptr;
  const bool has_test = data.test.inputs.memory || data.test.targets.memory;
  const bool needs_targets = !is_new || request.target != nullptr;
  if (!is_new || !has_test)
    check_split(data.train, source.title, needs_targets, request.is_private != 0);
  if (has_test) check_split(data.test, source.title, needs_targets, request.is_private != 0);
  check_tokens(data.train.inputs, data.vocabulary, request.is_private != 0);
  check_tokens(data.test.inputs, data.vocabulary, request.is_private != 0);
  return data;
}

}  // namespace tenon::training
