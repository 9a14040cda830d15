// How a split's columns reach the device: whole, or through a window.
//
// The window has two halves. Programs read one, row after row, while the host fills the other with
// the rows that they will ask for next.
#pragma once

#include <set>

#include "data/split.hpp"
#include "tenon/session.hpp"

namespace tenon {

// Short targets always stay on the device.
inline bool may_stream(const Column& column) {
  constexpr int64_t kShortBytes = 64;
  return column.name != kTargets || column.row_bytes() > kShortBytes;
}

// Of a row's columns that may stream.
int64_t streamed_row_bytes(const Split& split);

struct Window {
  std::set<std::string> splits{};  // the names of those that are streamed
  int64_t half_rows = 0;

  static std::string state_of(const Column& column) { return "window/rows/" + column.name; }
  bool streams(const Split& split) const { return splits.contains(split.name); }
  bool streams(const Split& split, const Column& column) const {
    return streams(split) && may_stream(column);
  }

  // A batch of the column. Where it is streamed, these must be the rows that the host filled in
  // next. A row outside the column is zeros.
  Value gather(const Split& split, const Column& column, Value rows) const;
  // Makes the half with this number the one that is read, from its start.
  void build_seek(Graph graph, int64_t half) const;
  void fill(const Session& session, int64_t half, const Split& split,
            std::span<const int32_t> rows) const;
};

// Writes the columns that a program reads whole. Their sources go on the way, so that a set is not
// held twice.
void move_to_device(const Session& session, Split& split);

}  // namespace tenon
