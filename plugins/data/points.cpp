// Lending a file of points, or of their labels, across the ABI.
#include "sources.hpp"
#include "tables/label_file.hpp"
#include "tables/table.hpp"

namespace tenon::data {
namespace {

struct OpenPoints {
  std::unique_ptr<Table> points;  // null for a file of labels
  std::vector<int32_t> classes;
  std::vector<std::string> names;
  std::vector<const char*> name_pointers;
  std::vector<std::string> ids;
  std::vector<const char*> id_pointers;
};

ColumnChoice choice_of(const tenon_table_request& request) {
  const auto spelt = [](const char* words) { return words != nullptr ? words : ""; };
  ColumnChoice choice{
      .label = spelt(request.label_column),
      .ignored = {request.ignored_columns, request.ignored_columns + request.ignored_count},
      .id = spelt(request.id_column),
      .dialect =
          make_dialect(spelt(request.encoding), spelt(request.decimal), spelt(request.thousands)),
      .threads = request.threads};
  if (request.header != 0) choice.dialect.header = request.header > 0;
  if (request.wanted_columns != nullptr) {
    choice.wanted.emplace(request.wanted_columns, request.wanted_columns + request.wanted_count);
  }
  return choice;
}

tenon_status read_points(void* self, int64_t first, int64_t count, double* values) {
  return guard([&] {
    const Table& points = *static_cast<OpenPoints*>(self)->points;
    require(first >= 0 && count >= 0 && count <= points.rows() - first, "cannot read ", count,
            " rows from row ", first, " of a table of ", points.rows());
    points.read(first, count, values);
  });
}

}  // namespace

void lend_points(std::unique_ptr<Table> points, std::vector<int32_t> classes, tenon_table& table) {
  auto open = std::make_unique<OpenPoints>();
  open->points = std::move(points);
  open->classes = std::move(classes);
  table.rows = std::ssize(open->classes);
  if (open->points) {
    table.rows = open->points->rows();
    table.columns = open->points->columns();
    table.read = read_points;
    table.element = open->points->real_element();
    table.values = open->points->dense_values();
    open->names = open->points->column_names();
    for (const std::string& name : open->names) open->name_pointers.push_back(name.c_str());
    table.column_names = open->names.empty() ? nullptr : open->name_pointers.data();
    open->ids = open->points->ids();
    for (const std::string& id : open->ids) open->id_pointers.push_back(id.c_str());
    table.ids = open->ids.empty() ? nullptr : open->id_pointers.data();
    table.lines = open->points->lines();
  }
  table.classes = open->classes.empty() ? nullptr : open->classes.data();
  table.close = [](void* self) { delete static_cast<OpenPoints*>(self); };
  table.self = open.release();
}

void open_points(const tenon_table_request& request, tenon_table& table) {
  const ColumnChoice choice = choice_of(request);
  if (request.labels_for > 0) {
    return lend_points(
        nullptr, read_label_file(request.path, choice.label, request.labels_for, choice.dialect),
        table);
  }
  std::unique_ptr<Table> points = open_table(request.path, choice);
  std::vector<int32_t> classes = points->classes();
  lend_points(std::move(points), std::move(classes), table);
}

}  // namespace tenon::data
