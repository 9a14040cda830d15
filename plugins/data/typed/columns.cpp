#include "typed/columns.hpp"

#include <set>

#include "extra_columns.hpp"
#include "reading.hpp"
#include "sources.hpp"
#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

bool is_numeral(const std::string& name) { return read_number(name).has_value(); }

Fields joined(std::initializer_list<Fields> lists) {
  Fields all;
  for (const Fields& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Fields without_places(Fields names) {
  std::erase_if(names, [](const std::string& name) { return column_number(name).has_value(); });
  return names;
}

// The first few, by which a header is known.
Fields landmarks(const TableKeys& keys) {
  constexpr size_t kCount = 8;
  Fields names(keys.columns.begin(), keys.columns.begin() + std::min(keys.columns.size(), kCount));
  if (keys.dialect.header) return *keys.dialect.header ? names : Fields();
  // A run of Tenon 1.0 does not say, but a number far beyond its columns is a name.
  std::erase_if(names, [&](const std::string& name) {
    return column_number(name, keys.columns.size() + 100).has_value();
  });
  return names;
}

// Whether new rows have nothing but the inputs, in order.
bool is_bare(const Header& header, const TableKeys& keys, Dataset dataset) {
  const tenon_type* input = dataset.request().input;
  // A program's table always has a header.
  const bool has_names =
      header.has_names() && (keys.dialect.header != false || !holds_samples(dataset.request()));
  if (dataset.wants_targets() || !keys.extras.empty() || has_names) return false;
  const size_t count = keys.columns.empty() ? element_count(shape_of(*input)) : keys.columns.size();
  return header.width() == count;
}

size_t settled_column(const Header& header, const TableKeys& keys, const std::string& name) {
  std::optional<size_t> column = keys.dialect.header == true ? header.find_name(name)
                                 : keys.dialect.header       ? column_number(name, header.width())
                                                             : header.find(name);
  if (!column) header.refuse(name);
  return *column;
}

std::vector<size_t> other_columns(const Header& header, const TableKeys& keys, bool is_settled) {
  std::vector<size_t> left_out;
  for (const std::string& name : keys.ignored) {
    if (is_settled && !header.find(name)) continue;
    std::ranges::copy(header.columns_named(name), std::back_inserter(left_out));
  }
  for (const std::string& name : joined({keys.extras, keys.labels, keys.unit, {keys.id}})) {
    if (const std::optional<size_t> column = header.find(name)) left_out.push_back(*column);
  }
  return header.columns_without(left_out, has_first_reading(keys.options));
}

// Of two columns with one name, the model takes both, or the recipe leaves out the second.
void refuse_twins(const Header& header, const TableKeys& keys, const Taken& taken) {
  const Fields known =
      joined({keys.columns, keys.ignored, keys.labels, keys.extras, keys.unit, {keys.id}});
  const std::set<std::string> names(known.begin(), known.end());
  for (const TakenColumn& one : taken) {
    const std::string twin = header.name(one.column) + ".1";
    if (!names.contains(twin) && header.find_name(twin)) header.require_single(one.column);
  }
}

void require_apart(const Header& header, const Choice& choice) {
  std::vector<bool> is_taken(header.width());
  for (size_t slot = 0; slot < choice.taken.size(); ++slot) {
    const size_t column = choice.taken[slot].column;
    const char* role = slot < choice.input_names.size() ? "column "
                       : slot < choice.first_label      ? "extra column "
                       : slot == choice.unit            ? "unit's column "
                       : slot == choice.id              ? "id's column "
                                                        : "label's column ";
    const auto earlier = [&] {
      const size_t other =
          std::ranges::find(choice.taken, column, &TakenColumn::column) - choice.taken.begin();
      return other < choice.input_names.size() ? "among 'columns'"
             : other < choice.first_label      ? "an extra column"
                                               : "the label";
    };
    if (is_taken[column]) {
      fail(TENON_ERROR_INPUT, header.path(), ": the ", role, excerpt(header.name(column)),
           " cannot be ", earlier(), " too");
    }
    is_taken[column] = true;
  }
}

}  // namespace

TableKeys::TableKeys(Options given)
    : options(given),
      labels(given.strings("label")),
      id(given.has("id") ? given.string("id") : ""),
      unit(given.has("unit") ? Fields{given.string("unit")} : Fields()),
      ignored(given.strings("ignore")),
      columns(list("columns")),
      extras(extra_column_names(given)) {
  require(!labels.empty(), "'label' is empty");
  const auto spelt = [&](const char* key) { return given.has(key) ? given.string(key) : ""; };
  dialect = make_dialect(spelt("encoding"), spelt("decimal"), spelt("thousands"));
  if (given.has("header")) dialect.header = given.flag("header");
}

TableRequest request_for(const TableKeys& keys, Dataset dataset, bool is_settled) {
  TableRequest request{.dialect = keys.dialect,
                       .listed_columns = joined({keys.columns, keys.extras}),
                       .discretion = Discretion(dataset),
                       .threads = dataset.request().threads};
  const Fields id = keys.id.empty() ? Fields() : Fields{keys.id};
  const Fields categories = keys.list("categories");
  request.word_columns = joined({keys.labels, keys.ignored, id, keys.unit, categories});
  request.other_names = joined({request.word_columns, landmarks(keys)});
  request.category_columns = categories;
  request.listed_words = keys.list("classes");
  for (const std::string& name : categories) {
    std::ranges::copy_if(keys.list(("categories." + name).c_str()),
                         std::back_inserter(request.listed_words), heads_summary);
  }
  if (is_settled) request.optional_columns = keys.list("missing");
  request.keeps_empty_rows = !dataset.wants_targets();
  request.has_first_reading = has_first_reading(keys.options) && dataset.wants_targets();
  if (dataset.is_private()) {
    const std::set<std::string> words(categories.begin(), categories.end());
    std::ranges::copy_if(keys.columns, std::back_inserter(request.value_columns),
                         [&](const std::string& name) { return !words.contains(name); });
    request.names =
        without_places(joined({keys.labels, keys.columns.empty() ? keys.ignored : keys.columns,
                               keys.extras, id, is_settled ? Fields() : keys.unit}));
    // No header has the name that a blank one is given.
    std::erase(request.names, "Unnamed: 0");
    if (keys.columns.empty()) request.listed_columns.clear();
    return request;
  }
  if (!is_settled) {
    request.names = without_places(keys.labels);
    return request;
  }
  request.names = landmarks(keys);
  request.likely_header = std::exchange(request.dialect.header, std::nullopt);
  return request;
}

Choice choose_columns(const Header& header, const TableKeys& keys, Dataset dataset,
                      bool is_settled) {
  const std::string& path = header.path();
  Choice choice;
  if (dataset.wants_targets()) {
    require(keys.labels[0] != "label" || header.find("label"), path,
            " has no column 'label'; name the one to predict with 'label' under [data]");
    for (const std::string& name : keys.labels) header.require_single(header.column_named(name));
  }
  const bool has_numeric_names =
      is_settled && keys.dialect.header == true && std::ranges::all_of(keys.columns, is_numeral);
  require(header.has_names() || !has_numeric_names, path, ": the model's columns are named by ",
          "numbers, so only a header with those names can be told from a row; add one");
  const bool bare = is_bare(header, keys, dataset);
  choice.input_names = keys.columns;
  if (bare) {
    for (size_t column = 0; column < header.width(); ++column) choice.taken.push_back({column});
  } else if (keys.columns.empty()) {
    for (const size_t column : other_columns(header, keys, is_settled)) {
      choice.taken.push_back({column});
    }
  } else {
    for (const std::string& name : keys.columns) {
      choice.taken.push_back(
          {is_settled ? settled_column(header, keys, name) : header.column_named(name)});
    }
  }
  require(!choice.taken.empty(), path, ": no column is left for the inputs");
  if (!keys.columns.empty()) refuse_twins(header, keys, choice.taken);
  if (!is_settled || keys.columns.empty()) {
    choice.input_names.clear();
    for (const TakenColumn& one : choice.taken)
      choice.input_names.push_back(header.name(one.column));
  }
  for (const std::string& name : keys.extras) choice.taken.push_back({header.column_named(name)});
  choice.first_label = choice.taken.size();
  if (dataset.wants_targets()) {
    choice.label_count = keys.labels.size();
    for (const std::string& name : keys.labels) choice.taken.push_back({header.column_named(name)});
  }
  if (!keys.unit.empty() && !is_settled) {
    choice.unit = choice.taken.size();
    choice.taken.push_back({header.column_named(keys.unit[0]), Take::kWords});
    header.require_single(choice.taken.back().column);
  }
  if (choice.unit && header.find(keys.id) == choice.taken.back().column) {
    if (!dataset.is_private()) choice.id = choice.unit;
  } else if (!keys.id.empty() && !bare && (!is_settled || header.find(keys.id))) {
    choice.id = choice.taken.size();
    choice.taken.push_back({header.column_named(keys.id), Take::kWords});
  }
  require_apart(header, choice);
  // No message or page may show a private row's id.
  if (choice.id && dataset.request().input == nullptr && dataset.is_private()) {
    choice.id.reset();
    choice.taken.pop_back();
  }
  return choice;
}

}  // namespace tenon::data
