// A caller's rows as a graph's clusterer gets them: checked, centred and scaled in float64, then
// rounded.
//
// Distances come from products, which lose their digits far from the origin. After this, no
// coordinate is larger than 1 in size, wherever the rows lay and whatever their unit was.
// A tensor that is on the device already takes the same steps there, in float32.
#pragma once

#include <span>

#include "clustering/search/row_source.hpp"
#include "runtime/tensors/sweep.hpp"

namespace tenon::clustering {

class PreparedRows {
 public:
  // Reads all rows once. Under cosine they get unit length, and else they are centred and scaled.
  // An error names the first that is not finite, or that has no direction.
  PreparedRows(const search::RowSource& source, tenon_metric metric);
  // Other rows of the same space, moved and scaled alike.
  PreparedRows(const search::RowSource& source, const PreparedRows& like);

  int64_t rows() const { return source_.rows(); }
  int64_t columns() const { return source_.columns(); }
  // A distance on the device, times this, is the caller's.
  double unit() const { return unit_; }

  // Writes these rows to the start of a state.
  void load(std::span<const int32_t> rows, const Session& session, const std::string& state) const;
  // Fills `values` with whole rows.
  void read(int64_t first, std::span<float> values) const;
  // Whole rows, back in the caller's space.
  std::vector<double> restored(std::span<const float> values) const;

 private:
  // Both set `low_` and `high_`, and give the columns' sums.
  std::vector<double> survey_on_host();
  std::vector<double> survey_on_device();
  [[noreturn]] void refuse_on_device() const;
  Value normalised(Value chunk) const;
  template <class Visit>
  void each_row(int64_t first, int64_t count, Visit visit) const;

  const search::RowSource& source_;
  tenon_metric metric_;
  const tensors::Borrowed* tensor_ = nullptr;  // if graphs can read it where it lies
  std::optional<tensors::Sweep> converter_;    // for a tensor on the device
  std::vector<double> low_;
  std::vector<double> high_;
  std::vector<double> centre_;
  double unit_ = 1;
  mutable std::vector<float> staged_;
};

}  // namespace tenon::clustering
