// A source's rows on their way to a searcher. Those that lie where it can read them are not copied.
#pragma once

#include "clustering/search/engine.hpp"
#include "clustering/search/row_source.hpp"
#include "runtime/ranks/division.hpp"

namespace tenon::search {

using ranks::Range;

class DeviceRows {
 public:
  // Both must outlive it.
  DeviceRows(Engine& engine, const RowSource& source, tenon_metric metric);

  const RowSource& source() const { return source_; }
  // Of the rows as the searcher gets them.
  tenon_element element() const { return element_; }
  // On the device, for each row of a range that is open, and of a list.
  uint64_t row_bytes() const;
  uint64_t listed_row_bytes() const;

  // Checks the rows, and keeps them open until this goes. Ranges within them are then not loaded.
  void hold(Range range, bool lasts);
  bool holds(Range range) const;
  // Checks them a block at a time. `open` then does not do so again.
  void check(Range range, int64_t block);

  Points open(Range range);
  // They are taken to be checked.
  Points open(std::span<const int32_t> rows, bool lasts);
  // As [rows, columns] of `element`, which is their own or F64.
  Buffer gather(std::span<const int32_t> rows, tenon_element element);

 private:
  tenon_matrix matrix_at(const void* values, int64_t rows) const;
  bool lies_in_reach() const { return source_.dense() && engine_.reaches(source_.home()); }
  bool is_used_in_place() const { return lies_in_reach() && source_.dense()->element == element_; }
  Points load(Range range, bool lasts);
  void upload(std::span<const Range> runs, char* to, tenon_element element);
  void refuse_faults(const Points& points, int64_t first) const;

  Engine& engine_;
  const RowSource& source_;
  tenon_metric metric_;
  tenon_element element_;
  Range held_range_{0, 0};
  Points held_;
  bool is_checked_ = false;
};

// Calls `visit` for each block of at most that many of the range's rows.
template <class Visit>
void each_block(Range range, int64_t block, const Visit& visit) {
  for (int64_t done = 0; done < range.count; done += block) {
    visit(Range{range.first + done, std::min(block, range.count - done)});
  }
}

}  // namespace tenon::search
