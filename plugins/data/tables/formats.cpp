#include "tables/formats.hpp"

#include "text/text_file.hpp"

namespace tenon::data {

std::unique_ptr<TableFile> open_table_file(const std::string& path, const TableRequest& request) {
  Content content(path, request);
  const std::string_view bytes = content.bytes();
  if (content.is_parquet()) return open_parquet(path, bytes.size(), request);
  // A private file's first row must not choose its format.
  const std::string name = fold_name(path.substr(path.rfind('/') + 1));
  const bool is_json = name.find(".json") != std::string::npos ||
                       name.find(".ndjson") != std::string::npos ||
                       (!request.discretion.is_private() && bytes.starts_with("{\""));
  if (is_json) return open_json_lines(path, std::move(content), request);
  const Layout layout = find_layout(path, bytes, request);
  return open_csv(path, std::move(content), layout, request);
}

std::unique_ptr<TableFile> open_given_csv(std::string_view csv, const TableRequest& request) {
  const std::string name = "the given table";
  Records header({csv}, ',');
  header.take();
  require(header.problem() == nullptr && !header.fields().empty(), name,
          " does not start with a header");
  return open_csv(name, Content(csv), {header.end(), ',', header.fields().size(), header.fields()},
                  request);
}

}  // namespace tenon::data
