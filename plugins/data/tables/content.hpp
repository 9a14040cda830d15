// A table file's bytes: mapped where they can be, and else unpacked or turned into UTF-8.
#pragma once

#include <memory>

#include "stored_file.hpp"
#include "tables/request.hpp"

namespace tenon::data {

class Content {
 public:
  // It refuses the formats that are known and not read, by their names.
  Content(const std::string& path, const TableRequest& request);
  // For UTF-8 text that outlives it.
  explicit Content(std::string_view given) : bytes_(given) {}

  // Text has no byte-order mark, and its lines end in "\n" or "\r\n".
  std::string_view bytes() const { return bytes_; }
  bool is_parquet() const { return bytes_.starts_with("PAR1") && bytes_.ends_with("PAR1"); }

 private:
  void unpack(const std::string& path);
  void recode(const std::string& path, const std::string& encoding);

  std::unique_ptr<MappedFile> mapped_;
  std::unique_ptr<char[]> own_;
  std::string_view bytes_;
};

// Refuses a table whose cells would take far more memory than its `bytes` do.
void require_room_for_cells(const std::string& path, double cells, size_t bytes);

}  // namespace tenon::data
