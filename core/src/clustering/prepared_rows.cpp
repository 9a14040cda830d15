#include "clustering/prepared_rows.hpp"

#include <cfloat>
#include <cmath>

#include "loading/open_device.hpp"
#include "registry/registry.hpp"
#include "runtime/transfers.hpp"

namespace tenon::clustering {
namespace {

constexpr int64_t kMostColumns = int64_t{1} << 24;
constexpr int64_t kValuesPerRead = int64_t{1} << 16;
// Differences and sums of such values stay finite in float32.
constexpr double kLargestOnDevice = 1e30;
constexpr const char* kCentreState = "rows/centre";
constexpr const char* kFactorState = "rows/factor";

// A centre with few digits keeps whole numbers, and their sums, exact.
double round_centre(double mean, double low, double high) {
  if (low == high) return low;
  return mean -
         std::remainder(mean, std::max(std::ldexp(1.0, std::ilogb(high - low) - 8), DBL_MIN));
}

}  // namespace

bool is_cosine(tenon_metric metric) {
  require(metric == TENON_METRIC_EUCLIDEAN || metric == TENON_METRIC_COSINE, "unknown metric ",
          metric);
  return metric == TENON_METRIC_COSINE;
}

PreparedRows::PreparedRows(const tenon_rows* source, bool normalise, const tensors::Site& site)
    : source_(copy_sized(source, "the rows")),
      name_(source_.name != nullptr ? source_.name : "the points"),
      normalise_(normalise),
      site_(site) {
  if (source_.tensor != nullptr) {
    tensor_.emplace(source_.tensor, name_, site);
    require(tensor_->shape().size() == 2, name_, ": the tensor must be [rows, columns], not ",
            tensor_->description());
    source_.rows = tensor_->rows();
    source_.columns = tensor_->columns();
  }
  require(tensor_ || source_.read != nullptr, name_, ": there is no function to read the rows");
  require(rows() >= 1 && rows() <= INT32_MAX, name_, ": there must be 1 to ", INT32_MAX,
          " rows, not ", rows());
  require(columns() >= 1 && columns() <= kMostColumns, name_, ": there must be 1 to ", kMostColumns,
          " columns, not ", columns());
  centre_.resize(columns());
}

PreparedRows::PreparedRows(const tenon_rows* source, Steps steps, const tensors::Site& site)
    : PreparedRows(source, steps.normalise, site) {
  low_.assign(columns(), INFINITY);
  high_.assign(columns(), -INFINITY);
  const bool on_device = home() != nullptr;
  const std::vector<double> sums = on_device ? survey_on_device() : survey_on_host();
  if (on_device) {
    converter_.emplace(*tensor_, [&](Value chunk) {
      return (normalised(chunk) - state(chunk.graph(), kCentreState, TENON_F32, {columns()})) *
             state(chunk.graph(), kFactorState, TENON_F32, {});
    });
  }
  if (!steps.centre) return;
  for (int64_t i = 0; i < columns(); ++i) {
    const double mean = std::clamp(sums[i] / static_cast<double>(rows()), low_[i], high_[i]);
    centre_[i] = round_centre(mean, low_[i], high_[i]);
    if (on_device) centre_[i] = static_cast<float>(centre_[i]);
  }
  // On the device its inverse must be a float, and rows of unit length may round otherwise when
  // they are loaded.
  unit_ = !on_device ? DBL_MIN : normalise_ ? 0x1p-20 : 0x1p-100;
  make_room_for(*this);
}

PreparedRows::PreparedRows(const tenon_rows* source, const PreparedRows& like)
    : PreparedRows(source, like.normalise_, like.site_) {
  require(columns() == like.columns(), name_, " has ", columns(), " columns, and ", like.name_,
          " has ", like.columns());
  centre_ = like.centre_;
  unit_ = like.unit_;
}

template <class Visit>
void PreparedRows::each_row(int64_t first, int64_t count, Visit visit) const {
  const int64_t piece = std::clamp<int64_t>(kValuesPerRead / columns(), 1, count);
  std::vector<double> values(piece * columns());
  for (int64_t done = 0; done < count; done += piece) {
    const int64_t now = std::min(piece, count - done);
    if (site_.device != nullptr) site_.device->stop_if_interrupted();
    if (tensor_) {
      tensor_->read(first + done, now, values.data());
    } else {
      call_plugin("the 'read' callback",
                  [&] { return source_.read(source_.user, first + done, now, values.data()); });
    }
    for (int64_t i = 0; i < now; ++i) {
      const std::span row = std::span(values).subspan(i * columns(), columns());
      check_and_normalise(first + done + i, row);
      visit(row);
    }
  }
}

std::vector<double> PreparedRows::survey_on_host() {
  std::vector<double> sums(columns());
  each_row(0, rows(), [&](std::span<const double> row) {
    for (size_t i = 0; i < row.size(); ++i) {
      sums[i] += row[i];
      low_[i] = std::min(low_[i], row[i]);
      high_[i] = std::max(high_[i], row[i]);
    }
  });
  return sums;
}

std::vector<double> PreparedRows::survey_on_device() {
  using tensors::without_leftovers;
  const tensors::Sweep sweep(*tensor_, [&](Value chunk) {
    const Value table = normalised(chunk);
    return concat(
        {sum(without_leftovers(table, 0), {0}), max(without_leftovers(-table, -FLT_MAX), {0}),
         max(without_leftovers(table, -FLT_MAX), {0})},
        0);
  });
  std::vector<double> sums(columns());
  sweep.summarise<float>(tensors::row_range(0, rows()), [&](int64_t, const auto& summary) {
    for (int64_t i = 0; i < columns(); ++i) {
      const double low = -summary[columns() + i];
      const double high = summary[2 * columns() + i];
      if (!(low >= -kLargestOnDevice && high <= kLargestOnDevice)) refuse_on_device();
      sums[i] += summary[i];
      low_[i] = std::min(low_[i], low);
      high_[i] = std::max(high_[i], high);
    }
  });
  return sums;
}

// The device finds the row, and the host's checks say what is wrong with it.
void PreparedRows::refuse_on_device() const {
  const int64_t row = tensors::first_faulty_row(*tensor_, [&](Value chunk) {
                        return 1 - less(abs(normalised(chunk)), kLargestOnDevice);
                      }).value_or(0);
  each_row(row, 1, [](std::span<const double>) {});
  fail(TENON_ERROR_INPUT, name_, ": row ", row, " (counting from 0) is too ",
       normalise_ ? "short or too long" : "large", " for the device's float32; scale the rows");
}

// A row without a direction becomes NaN.
Value PreparedRows::normalised(Value chunk) const {
  const Value table = tensors::as_table(chunk);
  if (!normalise_) return table;
  const Value scaled = table / max(abs(table), {1});
  return scaled / sqrt(sum(scaled * scaled, {1}));
}

void PreparedRows::make_room_for(const PreparedRows& others) {
  double reach = unit_ / 2;
  for (int64_t i = 0; i < std::min(columns(), others.columns()); ++i) {
    reach = std::max({reach, DBL_MIN, others.high_[i] - centre_[i], centre_[i] - others.low_[i]});
  }
  unit_ = std::ldexp(1.0, std::ilogb(reach) + 1);
}

void PreparedRows::load(std::span<const int32_t> rows, const Session& session,
                        const std::string& state) const {
  if (converter_) {
    converter_->session().write(kCentreState, std::vector<float>(centre_.begin(), centre_.end()));
    converter_->session().write(kFactorState, std::vector{static_cast<float>(1 / unit_)});
    return converter_->copy(rows, session, state);
  }
  // The device may still be at work on the rows before, so all are ready before the first is sent.
  staged_.resize(rows.size() * columns());
  tensors::each_run(rows, [&](int64_t place, int64_t first, int64_t count) {
    read(first, std::span(staged_).subspan(place * columns(), count * columns()));
  });
  write_part(session, {state, 0, staged_.size() * sizeof(float)}, staged_.data());
  if (std::ssize(rows) == this->rows()) staged_ = std::vector<float>();
}

void PreparedRows::check_and_normalise(int64_t row, std::span<double> values) const {
  const auto bad = std::ranges::find_if(values, [](double x) { return !(std::abs(x) <= FLT_MAX); });
  if (bad != values.end()) {
    fail(TENON_ERROR_INPUT, name_, ": row ", row, ", column ", bad - values.begin(),
         " (counting from 0) ",
         std::isnan(*bad)   ? "is NaN"
         : std::isinf(*bad) ? "is infinite"
                            : "is too large for float32");
  }
  if (!normalise_) return;
  double squares = 0;
  for (const double x : values) squares += x * x;
  require(squares > 0, name_, ": row ", row,
          " (counting from 0) has length zero, so it has no cosine with any other");
  const double factor = 1 / std::sqrt(squares);
  for (double& x : values) x *= factor;
}

void PreparedRows::read(int64_t first, std::span<float> values) const {
  float* next = values.data();
  const double factor = 1 / unit_;
  each_row(first, std::ssize(values) / columns(), [&](std::span<const double> row) {
    for (size_t i = 0; i < row.size(); ++i) {
      next[i] = static_cast<float>((row[i] - centre_[i]) * factor);
    }
    next += row.size();
  });
}

size_t PreparedRows::digest() const {
  size_t digest = 0;
  each_row(0, rows(), [&](std::span<const double> row) {
    const std::string_view bytes(reinterpret_cast<const char*>(row.data()), row.size_bytes());
    digest = digest * 31 + std::hash<std::string_view>()(bytes);
  });
  return digest;
}

void PreparedRows::restore(std::span<float> values) const {
  for (float* row = values.data(); row != values.data() + values.size(); row += columns()) {
    for (int64_t i = 0; i < columns(); ++i)
      row[i] = static_cast<float>(row[i] * unit_ + centre_[i]);
  }
}

}  // namespace tenon::clustering
