// The formats behind open_table_file.
#pragma once

#include "tables/content.hpp"
#include "tables/layout.hpp"
#include "tables/sheet.hpp"

namespace tenon::data {

std::unique_ptr<TableFile> open_csv(const std::string& path, Content content, const Layout& layout,
                                    const TableRequest& request);
std::unique_ptr<TableFile> open_json_lines(const std::string& path, Content content,
                                           const TableRequest& request);
std::unique_ptr<TableFile> open_parquet(const std::string& path, size_t bytes,
                                        const TableRequest& request);

}  // namespace tenon::data
