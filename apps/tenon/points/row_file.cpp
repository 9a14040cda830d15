#include "points/row_file.hpp"

#include <fmt/format.h>

#include "bench/csv.hpp"
#include "pending_file.hpp"

namespace tenon::app {

void write_row_file(const std::string& path, const Points& points, bool replace,
                    std::span<const int32_t> clusters) {
  const tenon_table& table = points.table();
  std::string lines =
      text("row,line", table.ids != nullptr ? ",id" : "", clusters.empty() ? "" : ",cluster", "\n");
  for (int64_t row = 0; row < table.rows; ++row) {
    fmt::format_to(std::back_inserter(lines), "{},{}", row, table.lines[row]);
    if (table.ids != nullptr) lines += "," + csv_text(table.ids[row]);
    if (!clusters.empty()) fmt::format_to(std::back_inserter(lines), ",{}", clusters[row]);
    lines += '\n';
  }
  PendingFile file(path);
  file.write_at(0, lines);
  file.publish(replace);
}

}  // namespace tenon::app
