#include "clustering/search/row_source.hpp"

#include <cfloat>
#include <cmath>

#include "registry/loading/open_device.hpp"
#include "tenon/search.hpp"

namespace tenon::search {
namespace {

constexpr int64_t kMostColumns = int64_t{1} << 24;

// 0 if the searcher does not know the type.
tenon_element element_of(DLDataType type) {
  if (type.code == kDLBfloat) return TENON_ELEMENT_BF16;
  if (type.code == kDLFloat) {
    return type.bits == 16 ? TENON_ELEMENT_F16
                           : (type.bits == 32 ? TENON_ELEMENT_F32 : TENON_ELEMENT_F64);
  }
  if (type.code == kDLUInt && type.bits == 8) return TENON_ELEMENT_U8;
  if (type.code != kDLInt || type.bits < 32) return 0;
  return type.bits == 32 ? TENON_ELEMENT_I32 : TENON_ELEMENT_I64;
}

bool is_real_element(tenon_element element) {
  return element >= TENON_ELEMENT_F16 && element <= TENON_ELEMENT_F64;
}

}  // namespace

void check_metric(tenon_metric metric, bool takes_inner_product) {
  require(metric >= TENON_METRIC_EUCLIDEAN && metric <= TENON_METRIC_INNER_PRODUCT,
          "unknown metric ", metric);
  require(takes_inner_product || metric != TENON_METRIC_INNER_PRODUCT,
          "clustering takes the metric euclidean or cosine, not the inner product");
}

RowSource::RowSource(const tenon_rows* rows, const tensors::Site& site)
    : given_(copy_sized(rows, "the rows")),
      name_(given_.name != nullptr ? given_.name : "the points") {
  if (given_.tensor != nullptr) {
    tensor_.emplace(given_.tensor, name_, site, tensors::Borrowed::Reals::kAll);
    require(tensor_->shape().size() == 2, name_, ": the tensor must be [rows, columns], not ",
            tensor_->description());
    given_.rows = tensor_->rows();
    given_.columns = tensor_->columns();
    given_.element = element_of(tensor_->type());
    const bool is_usable = tensor_->on_device() || (tensor_->is_real() && tensor_->is_dense());
    given_.values = is_usable ? tensor_->data() : nullptr;
    if (tensor_->on_device()) home_ = site.device;
    if (tensor_->type().bits <= 16) element_ = TENON_ELEMENT_F32;
  } else {
    require(given_.read != nullptr, name_, ": there is no function to read the rows");
    require(is_real_element(given_.element) || (given_.element == 0 && given_.values == nullptr),
            name_, ": the rows' element must be a real type");
  }
  require(given_.rows >= 1 && given_.rows <= INT32_MAX, name_, ": there must be 1 to ", INT32_MAX,
          " rows, not ", given_.rows);
  require(columns() >= 1 && columns() <= kMostColumns, name_, ": there must be 1 to ", kMostColumns,
          " columns, not ", columns());
  if (given_.values != nullptr &&
      reinterpret_cast<uintptr_t>(given_.values) % bytes_of_element(given_.element) == 0) {
    dense_ = {sizeof(tenon_matrix), given_.values, given_.rows, columns(), given_.element};
  }
  // Rows that are read one by one are kept as floats at the least.
  if (is_real_element(given_.element)) {
    element_ = dense_ ? given_.element : std::max<tenon_element>(given_.element, TENON_ELEMENT_F32);
  }
}

RowSource::RowSource(std::string name, const tenon_matrix& rows, const tenon_device& device)
    : given_{.rows = rows.rows, .columns = rows.columns},
      name_(std::move(name)),
      element_(TENON_ELEMENT_F32),
      home_(&device),
      dense_(rows) {}

void RowSource::read(int64_t first, int64_t count, double* values) const {
  if (tensor_) return tensor_->read(first, count, values);
  if (given_.read != nullptr) {
    return call_plugin("the 'read' callback",
                       [&] { return given_.read(given_.user, first, count, values); });
  }
  std::vector<float> narrow(count * columns());
  home_->download(narrow.data(), static_cast<const float*>(dense_->values) + first * columns(),
                  narrow.size() * sizeof(float));
  std::ranges::copy(narrow, values);
}

void RowSource::check(int64_t row, std::span<const double> values, tenon_metric metric) const {
  const auto bad = std::ranges::find_if(values, [](double x) { return !(std::abs(x) <= FLT_MAX); });
  if (bad != values.end()) {
    fail(TENON_ERROR_INPUT, name_, ": row ", row, ", column ", bad - values.begin(),
         " (counting from 0) ",
         std::isnan(*bad)   ? "is NaN"
         : std::isinf(*bad) ? "is infinite"
                            : "is too large for float32");
  }
  require(metric != TENON_METRIC_COSINE ||
              std::ranges::any_of(values, [](double x) { return x * x >= DBL_MIN; }),
          name_, ": row ", row,
          " (counting from 0) has length zero, so it has no cosine with any other");
}

size_t RowSource::digest() const {
  const int64_t piece = std::clamp<int64_t>((1 << 16) / columns(), 1, rows());
  std::vector<double> values(piece * columns());
  size_t digest = 0;
  for (int64_t first = 0; first < rows(); first += piece) {
    const int64_t count = std::min(piece, rows() - first);
    read(first, count, values.data());
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                                 count * columns() * sizeof(double));
    digest = digest * 31 + std::hash<std::string_view>()(bytes);
  }
  return digest;
}

}  // namespace tenon::search
