#include "clustering/search/device_rows.hpp"

#include "runtime/profile/hooks.hpp"

namespace tenon::search {
namespace {

tenon_matrix rows_from(tenon_matrix matrix, int64_t first, int64_t count) {
  matrix.values = static_cast<const char*>(matrix.values) +
                  first * matrix.columns * bytes_of_element(matrix.element);
  matrix.rows = count;
  return matrix;
}

}  // namespace

DeviceRows::DeviceRows(Engine& engine, const RowSource& source, tenon_metric metric)
    : engine_(engine), source_(source), metric_(metric), element_(source.element()) {
  // Another device's rows come by way of the host's doubles.
  if (source.home() != nullptr && !lies_in_reach()) {
    element_ = std::max<tenon_element>(element_, TENON_ELEMENT_F32);
  }
}

tenon_matrix DeviceRows::matrix_at(const void* values, int64_t rows) const {
  return {sizeof(tenon_matrix), values, rows, source_.columns(), element_};
}

uint64_t DeviceRows::row_bytes() const {
  return is_used_in_place() ? engine_.row_bytes(source_.columns()) : listed_row_bytes();
}

uint64_t DeviceRows::listed_row_bytes() const {
  return engine_.row_bytes(source_.columns()) + source_.columns() * bytes_of_element(element_) +
         sizeof(int32_t);
}

void DeviceRows::hold(Range range, bool lasts) {
  held_ = load(range, lasts);
  refuse_faults(held_, range.first);
  held_range_ = range;
}

bool DeviceRows::holds(Range range) const {
  return range.first >= held_range_.first &&
         range.first + range.count <= held_range_.first + held_range_.count;
}

void DeviceRows::check(Range range, int64_t block) {
  each_block(range, block, [&](Range part) { open(part); });
  is_checked_ = true;
}

Points DeviceRows::open(Range range) {
  if (holds(range)) {
    if (range.count == held_range_.count) return held_;
    return engine_.open(rows_from(held_.matrix, range.first - held_range_.first, range.count),
                        held_.storage, metric_, false);
  }
  Points points = load(range, false);
  if (!is_checked_) refuse_faults(points, range.first);
  return points;
}

Points DeviceRows::open(std::span<const int32_t> rows, bool lasts) {
  const Buffer storage = gather(rows, element_);
  return engine_.open(matrix_at(storage.as(), std::ssize(rows)), storage, metric_, lasts);
}

Buffer DeviceRows::gather(std::span<const int32_t> rows, tenon_element element) {
  Buffer storage = engine_.allocate(rows.size() * source_.columns() * bytes_of_element(element));
  const bool holds_all = holds({0, source_.rows()});
  if (holds_all || lies_in_reach()) {
    engine_.gather(holds_all ? held_.matrix : *source_.dense(), engine_.upload(rows).as<int32_t>(),
                   std::ssize(rows), storage.as(), element);
    return storage;
  }
  std::vector<Range> runs(rows.size());
  std::ranges::transform(rows, runs.begin(), [](int32_t row) { return Range{row, 1}; });
  if (element >= TENON_ELEMENT_F32) {
    upload(runs, storage.as(), element);
    return storage;
  }
  // Only dense rows have so narrow a type.
  const int64_t width = source_.columns() * bytes_of_element(element);
  std::string staged;
  for (const int32_t row : rows) {
    staged.append(static_cast<const char*>(source_.dense()->values) + row * width, width);
  }
  engine_.device().upload(storage.as(), staged.data(), staged.size());
  return storage;
}

Points DeviceRows::load(Range range, bool lasts) {
  if (is_used_in_place()) {
    return engine_.open(rows_from(*source_.dense(), range.first, range.count), {}, metric_, lasts);
  }
  const profile::Span span("load rows");
  const size_t bytes = range.count * source_.columns() * bytes_of_element(element_);
  const Buffer storage = engine_.allocate(bytes);
  const auto dense = [&] { return rows_from(*source_.dense(), range.first, range.count); };
  if (source_.dense() && lies_in_reach()) {
    engine_.gather(dense(), nullptr, range.count, storage.as(), element_);
  } else if (source_.dense() && source_.home() == nullptr) {
    engine_.device().upload(storage.as(), dense().values, bytes);
  } else {
    upload({&range, 1}, storage.as(), element_);
  }
  return engine_.open(matrix_at(storage.as(), range.count), storage, metric_, lasts);
}

void DeviceRows::upload(std::span<const Range> runs, char* to, tenon_element element) {
  const int64_t columns = source_.columns();
  const int64_t piece = std::max<int64_t>(1, (1 << 17) / columns);
  std::vector<double> wide;
  const auto send = [&] {
    const std::vector<float> narrow(wide.begin(),
                                    element == TENON_ELEMENT_F32 ? wide.end() : wide.begin());
    const size_t bytes = wide.size() * bytes_of_element(element);
    engine_.device().stop_if_interrupted();
    engine_.device().upload(
        to, narrow.empty() ? static_cast<const void*>(wide.data()) : narrow.data(), bytes);
    to += bytes;
    wide.clear();
  };
  for (const Range run : runs) {
    each_block(run, piece, [&](Range part) {
      const size_t filled = wide.size();
      wide.resize(filled + part.count * columns);
      source_.read(part.first, part.count, &wide[filled]);
      if (std::ssize(wide) >= piece * columns) send();
    });
  }
  if (!wide.empty()) send();
}

// The device finds the row, and the host's checks say what is wrong with it.
void DeviceRows::refuse_faults(const Points& points, int64_t first) const {
  const int64_t fault = engine_.find_fault(points);
  if (fault < 0) return;
  std::vector<double> values(source_.columns());
  source_.read(first + fault, 1, values.data());
  source_.check(first + fault, values, metric_);
  fail(TENON_ERROR_INPUT, source_.name(), ": row ", first + fault,
       " (counting from 0) cannot be measured");
}

}  // namespace tenon::search
