// Points and their labels in .npz, safetensors and .fvecs files, lent across the ABI.
#include <filesystem>

#include "arrays/named_arrays.hpp"
#include "arrays/vecs.hpp"
#include "files.hpp"
#include "sources.hpp"
#include "tables/label_file.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

// FILE, or FILE:NAME for one of a file's arrays.
struct ArrayPath {
  explicit ArrayPath(const std::string& path) : file(path) {
    std::error_code absent;
    const size_t colon = path.rfind(':');
    if (colon == std::string::npos || std::filesystem::exists(path, absent)) return;
    file = path.substr(0, colon);
    name = path.substr(colon + 1);
  }

  std::string file;
  std::string name;
};

std::unique_ptr<NpyFile> open_named(const Bundle& bundle, const std::string& file,
                                    const std::string& name) {
  const auto found = bundle.find(name);
  if (found != bundle.end()) return found->second();
  fail(TENON_ERROR_INPUT, file, ": there is no array ", excerpt(name), "; it has ",
       list_names(bundle));
}

// Apart from `taken`: the only array, or else the only one whose name says that it is `what`.
std::string choose_array(Bundle bundle, const std::string& file, const std::string& taken,
                         bool (*is_named_so)(const std::string&), const char* what) {
  const std::string all = list_names(bundle);
  bundle.erase(taken);
  if (bundle.size() > 1) {
    std::erase_if(bundle, [&](const auto& entry) { return !is_named_so(entry.first); });
  }
  require(bundle.size() == 1, file, ": say which array holds the ", what, ", as ", file,
          ":NAME; it has ", all);
  return bundle.begin()->first;
}

struct OpenArrays {
  std::unique_ptr<Table> points;
  std::vector<int32_t> classes;
};

OpenArrays open_in_bundle(const Bundle& bundle, const ArrayPath& path,
                          const tenon_table_request& request) {
  const std::string& file = path.file;
  std::string label = request.label_column != nullptr ? request.label_column : "";
  OpenArrays open;
  int64_t rows = request.labels_for;
  if (rows > 0 && label.empty()) label = choose_array(bundle, file, "", names_targets, "labels");
  if (rows == 0) {
    auto points = open_named(
        bundle, file,
        path.name.empty() ? choose_array(bundle, file, label, names_inputs, "points") : path.name);
    points->require_table();
    require(!points->holds_text(), points->path(), ": the array holds texts, not numbers");
    rows = points->rows();
    open.points = std::move(points);
  }
  if (label.empty()) return open;
  const std::unique_ptr<NpyFile> labels = open_named(bundle, file, label);
  require(labels->rows() == rows, labels->path(), ": there are ", labels->rows(), " labels for ",
          rows, " rows");
  open.classes = read_array_labels(*labels);
  return open;
}

}  // namespace

bool is_array_file(const std::string& path) {
  const std::string file = ArrayPath(path).file;
  return (is_named_as_bundle(file) || is_named_as_vecs(file)) && !is_folder(file);
}

void open_array_points(const tenon_table_request& request, tenon_table& table) {
  if (!is_array_file(request.path)) return open_points(request, table);
  const ArrayPath path(request.path);
  const bool has_id = request.id_column != nullptr && *request.id_column != '\0';
  require((request.ignored_count == 0 && !has_id) || request.wanted_columns != nullptr, path.file,
          ": columns can be left out of a text file only");
  OpenArrays open;
  if (is_named_as_vecs(path.file)) {
    require(path.name.empty() && request.label_column == nullptr && request.labels_for == 0,
            path.file, " holds only points, and no names or labels");
    open.points = open_vecs(path.file);
  } else {
    open = open_in_bundle(open_bundle(path.file, {}), path, request);
  }
  lend_points(std::move(open.points), std::move(open.classes), table);
}

}  // namespace tenon::data
