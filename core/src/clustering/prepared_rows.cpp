#include "clustering/prepared_rows.hpp"

#include <cfloat>
#include <cmath>
#include <numeric>

#include "registry/loading/open_device.hpp"
#include "registry/registry.hpp"
#include "runtime/transfers.hpp"

namespace tenon::clustering {
namespace {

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

PreparedRows::PreparedRows(const search::RowSource& source, tenon_metric metric)
    : source_(source), metric_(metric), centre_(source.columns()) {
  const bool on_device = source.home() != nullptr && source.tensor()->dtype() != 0;
  if (on_device) tensor_ = source.tensor();
  low_.assign(columns(), INFINITY);
  high_.assign(columns(), -INFINITY);
  const std::vector<double> sums = on_device ? survey_on_device() : survey_on_host();
  if (on_device) {
    converter_.emplace(*tensor_, [&](Value chunk) {
      return (normalised(chunk) - state(chunk.graph(), kCentreState, TENON_F32, {columns()})) *
             state(chunk.graph(), kFactorState, TENON_F32, {});
    });
  }
  if (metric == TENON_METRIC_COSINE) return;
  for (int64_t i = 0; i < columns(); ++i) {
    const double mean = std::clamp(sums[i] / static_cast<double>(rows()), low_[i], high_[i]);
    centre_[i] = round_centre(mean, low_[i], high_[i]);
    if (on_device) centre_[i] = static_cast<float>(centre_[i]);
  }
  // On the device the unit's inverse must be a float.
  double reach = on_device ? 0x1p-101 : DBL_MIN;
  for (int64_t i = 0; i < columns(); ++i) {
    reach = std::max({reach, high_[i] - centre_[i], centre_[i] - low_[i]});
  }
  unit_ = std::ldexp(1.0, std::ilogb(reach) + 1);
}

PreparedRows::PreparedRows(const search::RowSource& source, const PreparedRows& like)
    : source_(source), metric_(like.metric_), centre_(like.centre_), unit_(like.unit_) {}

template <class Visit>
void PreparedRows::each_row(int64_t first, int64_t count, Visit visit) const {
  const int64_t piece = std::clamp<int64_t>(kValuesPerRead / columns(), 1, count);
  std::vector<double> values(piece * columns());
  for (int64_t done = 0; done < count; done += piece) {
    const int64_t now = std::min(piece, count - done);
    source_.read(first + done, now, values.data());
    for (int64_t i = 0; i < now; ++i) {
      const std::span row = std::span(values).subspan(i * columns(), columns());
      source_.check(first + done + i, row, metric_);
      if (metric_ == TENON_METRIC_COSINE) {
        const double length =
            std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
        for (double& x : row) x /= length;
      }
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
  fail(TENON_ERROR_INPUT, source_.name(), ": row ", row, " (counting from 0) is too ",
       metric_ == TENON_METRIC_COSINE ? "short or too long" : "large",
       " for the device's float32; scale the rows");
}

// A row without a direction becomes NaN.
Value PreparedRows::normalised(Value chunk) const {
  const Value table = tensors::as_table(chunk);
  if (metric_ != TENON_METRIC_COSINE) return table;
  const Value scaled = table / max(abs(table), {1});
  return scaled / sqrt(sum(scaled * scaled, {1}));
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

std::vector<double> PreparedRows::restored(std::span<const float> values) const {
  std::vector<double> wide(values.size());
  for (size_t i = 0; i < wide.size(); ++i) wide[i] = values[i] * unit_ + centre_[i % columns()];
  return wide;
}

}  // namespace tenon::clustering
