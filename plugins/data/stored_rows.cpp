#include "stored_rows.hpp"

#include <limits>
#include <mutex>

#include "files.hpp"
#include "stored_file.hpp"
#include "tables/elements.hpp"

namespace tenon::data {
namespace {

// Element i of a row lies at `row * stride + offsets[i]`. Without offsets, rows are dense.
struct RowLayout {
  int64_t width;
  int64_t stride;
  std::vector<int64_t> offsets{};
};

// For [N, 2, 3] by column, the stride is 1 and the offsets are 0, 2N, 4N, N, 3N and 5N.
RowLayout row_layout(const StoredArray& array, bool channels_first) {
  Shape shape = array.shape;
  Shape strides = row_major_strides(shape);
  for (size_t axis = 0; array.by_column && axis < shape.size(); ++axis) {
    strides[axis] = axis == 0 ? 1 : strides[axis - 1] * shape[axis - 1];
  }
  RowLayout layout{element_count(shape) / shape[0], strides[0]};
  if (channels_first && shape[1] > 1) {
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
  } else if (!array.by_column) {
    return layout;
  }
  layout.offsets = {0};
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    for (const int64_t start : std::exchange(layout.offsets, {})) {
      for (int64_t i = 0; i < shape[axis]; ++i) layout.offsets.push_back(start + i * strides[axis]);
    }
  }
  return layout;
}

template <class From, class To>
To element_as(const char* elements, int64_t index) {
  if constexpr (std::is_integral_v<typename From::Stored> && std::is_integral_v<To>) {
    return static_cast<To>(+From::at(elements, index));
  } else {
    return static_cast<To>(static_cast<double>(From::at(elements, index)));
  }
}

template <class From, class To>
void copy_rows(const char* elements, const RowLayout& layout, int64_t first, int64_t count,
               void* rows) {
  To* next = static_cast<To*>(rows);
  if (!layout.offsets.empty()) {
    for (int64_t row = first; row < first + count; ++row) {
      const int64_t start = row * layout.stride;
      for (const int64_t offset : layout.offsets) {
        *next++ = element_as<From, To>(elements, start + offset);
      }
    }
    return;
  }
  elements += first * layout.width * sizeof(typename From::Stored);
  count *= layout.width;
  if constexpr (std::is_same_v<typename From::Stored, To> && !From::kIsSwapped) {
    std::memcpy(next, elements, count * sizeof(To));
  } else {
    for (int64_t i = 0; i < count; ++i) next[i] = element_as<From, To>(elements, i);
  }
}

// The first index from `first` whose element is outside the range, or `end`.
template <class From>
int64_t find_outside(const char* elements, int64_t first, int64_t end, double least, double most) {
  for (; first < end; ++first) {
    const auto value = static_cast<double>(From::at(elements, first));
    if (!(value >= least && value <= most)) break;
  }
  return first;
}

}  // namespace

ReadRows row_reader(const StoredArray& array, tenon_dtype dtype, bool channels_first) {
  const auto copy = with_element(array.type, array.big_endian, [&]<class From>(From) {
    if constexpr (std::is_integral_v<typename From::Stored>) {
      if (dtype == TENON_I32) return &copy_rows<From, int32_t>;
    }
    return dtype == TENON_U8 ? &copy_rows<Element<uint8_t>, uint8_t> : &copy_rows<From, float>;
  });
  return [copy, elements = array.elements, file = array.file,
          layout = row_layout(array, channels_first)](int64_t first, int64_t count, void* rows) {
    if (file) file->require_unchanged();
    copy(elements.get(), layout, first, count, rows);
  };
}

std::optional<int64_t> find_row_outside(const StoredArray& array, double least, double most,
                                        Dataset dataset) {
  const auto find = with_element(array.type, array.big_endian, [&]<class From>(From) {
    bool always_inside = false;
    if constexpr (std::is_integral_v<typename From::Stored>) {
      using Limits = std::numeric_limits<typename From::Stored>;
      always_inside =
          static_cast<double>(Limits::min()) >= least && static_cast<double>(Limits::max()) <= most;
    }
    return always_inside ? nullptr : &find_outside<From>;
  });
  if (find == nullptr) return std::nullopt;

  constexpr int64_t kPiece = 1 << 20;
  const int64_t rows = array.shape[0];
  const int64_t total = element_count(array.shape);
  std::optional<int64_t> found;
  std::mutex mutex;
  run_in_parallel(dataset, (total + kPiece - 1) / kPiece, [&](size_t piece) {
    int64_t index = static_cast<int64_t>(piece) * kPiece;
    const int64_t end = std::min(total, index + kPiece);
    while ((index = find(array.elements.get(), index, end, least, most)) < end) {
      const int64_t row = array.by_column ? index % rows : index / (total / rows);
      const std::scoped_lock lock(mutex);
      found = std::min(row, found.value_or(row));
      // What follows is in no earlier row, until another column starts.
      index = array.by_column ? index - row + rows : end;
    }
  });
  return found;
}

}  // namespace tenon::data
