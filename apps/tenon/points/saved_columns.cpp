#include "points/saved_columns.hpp"

#include <filesystem>
#include <fstream>

#include "job.hpp"
#include "pending_file.hpp"

namespace tenon::app {

std::string saved_columns_path(const std::string& centroid_file) {
  return std::filesystem::path(centroid_file).replace_extension(".columns.json");
}

Words read_saved_columns(const std::string& centroid_file, int64_t columns) {
  const std::string path = saved_columns_path(centroid_file);
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return {};
  const Json names = Json::parse(std::ifstream(path), nullptr, false);
  require(names.is_array() && std::ranges::all_of(names, &Json::is_string), path,
          ": this is not a JSON list of the columns' names; remove it to match them by position");
  require(std::ssize(names) == columns, path, " names ", names.size(), " columns, but ",
          centroid_file, " has ", columns);
  return names.get<Words>();
}

void save_columns(const std::string& centroid_file, const Words& names, bool replace) {
  const std::string path = saved_columns_path(centroid_file);
  if (names.empty()) {
    if (replace) std::filesystem::remove(path);
    return;
  }
  PendingFile file(path);
  file.write_at(0, Json(names).dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
  file.publish(replace);
}

}  // namespace tenon::app
