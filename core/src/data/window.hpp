// Inputs that stay on the host reach the device through a window of two halves. Programs read one
// half, row after row, while the host fills the other with the rows that they will ask for next.
#pragma once

#include <set>
#include <span>

#include "tenon/session.hpp"
#include "data/dataset.hpp"

namespace tenon::training {

struct Window {
  std::set<std::string> splits{};  // the names of those that are streamed
  int64_t half_rows = 0;

  bool streams(const Split& split) const { return splits.contains(split.name); }

  // Makes the half with this number the one that is read, from its start.
  void build_seek(Graph graph, int64_t half) const;
  // The next `count` rows.
  Value take(Graph graph, const Column& inputs, int64_t count) const;
  // A row outside the column becomes zeros, as it does in a gather.
  void fill(const Session& session, int64_t half, const Column& inputs,
            std::span<const int32_t> rows) const;
};

inline int64_t row_bytes(const Column& column) { return column.bytes() / column.shape[0]; }

// Writes a whole state. The host's copy goes on the way, unless it is shared, so that a set is not
// held twice.
void move_to_device(const Session& session, const std::string& state, Column& column);

}  // namespace tenon::training
