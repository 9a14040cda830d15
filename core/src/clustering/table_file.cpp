// The function of rows.h: opening a file of points through a data source.
#include "registry/context.hpp"
#include "registry/shield.hpp"
#include "tenon/rows.h"

namespace tenon::clustering {
namespace {

// It gets every file that no other source claims, since it can best say what is wrong with one.
constexpr const char* kPlainTableSource = "table";

const Offering<tenon_data_source>& table_source_for(const Registry& registry, const char* path) {
  const Offering<tenon_data_source>* best = nullptr;
  int32_t best_likeness = 0;
  for (const auto& [name, source] : registry.data_sources) {
    if (source.table.open_table == nullptr) continue;
    const auto recognizes = source.table.recognizes;
    const int32_t likeness = recognizes != nullptr ? recognizes(source.self.get(), path) : 0;
    if (likeness > best_likeness || (best == nullptr && name == kPlainTableSource)) best = &source;
    best_likeness = std::max(best_likeness, likeness);
  }
  if (best == nullptr) fail(TENON_ERROR_FAILED, path, ": no loaded plugin reads tables");
  return *best;
}

bool has_null(const char* const* names, size_t count) {
  return count > 0 &&
         (names == nullptr || std::find(names, names + count, nullptr) != names + count);
}

// Empty if the table is all that was asked for.
std::string table_fault(const tenon_table& table, const tenon_table_request& request) {
  if (table.close == nullptr) return "no 'close'";
  const bool wants_classes = request.labels_for > 0 || request.label_column != nullptr;
  if (wants_classes && table.classes == nullptr) return "no classes";
  if (request.labels_for > 0) {
    return table.rows == request.labels_for
               ? ""
               : text(table.rows, " labels for ", request.labels_for, " rows");
  }
  if (table.rows < 0 || table.columns < 0) return "a negative size";
  if (table.column_names != nullptr && has_null(table.column_names, table.columns)) {
    return "a column's name that is null";
  }
  return table.read == nullptr ? "no 'read'" : "";
}

tenon_table open_table_file(const Registry& registry, tenon_table_request request) {
  require(request.path != nullptr, "the table's path is null");
  require(!has_null(request.ignored_columns, request.ignored_count), "an ignored column is null");
  require(!has_null(request.wanted_columns, request.wanted_count), "a wanted column is null");
  if (request.label_column != nullptr && *request.label_column == 0) request.label_column = nullptr;

  const auto& source = table_source_for(registry, request.path);
  auto opened = sized<tenon_table>();
  call_plugin("the data source",
              [&] { return source.table.open_table(source.self.get(), &request, &opened); });
  const tenon_table table = shielded(copy_sized(&opened, "the source's table"));
  const std::string fault = table_fault(table, request);
  if (fault.empty()) return table;
  if (table.close != nullptr) table.close(table.self);
  fail(TENON_ERROR_FAILED, request.path, ": the data source '", source.name, "' gave ", fault);
}

}  // namespace
}  // namespace tenon::clustering

tenon_status tenon_table_open(tenon_context* context, const tenon_table_request* request,
                              tenon_table* table) {
  using namespace tenon;
  return guard([&] {
    const Registry& registry = registry_of(&non_null(context, "the context"));
    require(non_null(table, "the place for the table").size > offsetof(tenon_table, close),
            "the place for the table has no room for 'close'");
    fill_sized(table, clustering::open_table_file(registry, copy_sized(request, "the request")),
               "the place for the table");
  });
}
