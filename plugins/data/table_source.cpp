// Tables of numbers with a column of labels, in CSV and its relatives.
#include <cmath>
#include <deque>

#include "extra_columns.hpp"
#include "files.hpp"
#include "sources.hpp"
#include "tables/cells.hpp"
#include "tables/number_rows.hpp"
#include "text/labels.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

// Columns by name, or by number from 1.
struct Choice {
  std::string label;
  Fields ignored;
  Fields columns;  // empty for all the others
  Fields extras;

  // Those by which the header is known.
  Fields landmarks() const {
    Fields names = ignored;
    names.push_back(label);
    if (!columns.empty()) names.push_back(columns[0]);
    return names;
  }

  // Those that the file must have.
  Fields required() const {
    Fields names = columns.empty() ? ignored : columns;
    names.insert(names.begin(), label);
    names.insert(names.end(), extras.begin(), extras.end());
    return names;
  }
};

class TableFile {
 public:
  TableFile(const std::string& path, const Choice& choice, Dataset dataset)
      : path_(path),
        discretion_(dataset),
        content_(read_text(path, discretion_)),
        rows_(path, content_, dataset.is_private() ? choice.required() : choice.landmarks(),
              discretion_),
        label_is_first_(rows_.find(choice.label) == 0U) {
    if (dataset.wants_targets()) {
      require(choice.label != "label" || rows_.find(choice.label), path,
              " has no column 'label'; name the one to predict with 'label' under [data]");
      label_ = rows_.column_named(choice.label);
    }
    for (const std::string& name : choice.extras) {
      extras_.push_back({name, rows_.column_named(name)});
    }
    choose_columns(choice, dataset.request().input);
    require(!columns_.empty(), path, ": no column is left for the inputs");
    require(!label_ || std::ranges::count(columns_, *label_) == 0, path, ": the label's column ",
            excerpt(choice.label), " cannot be among 'columns' too");
    for (const Extra& extra : extras_) {
      require(extra.column != label_ && std::ranges::count(columns_, extra.column) == 0, path,
              ": the extra column ", excerpt(extra.name), " cannot be ",
              extra.column == label_ ? "the label" : "among 'columns'", " too");
    }
  }

  Fields column_names() const { return rows_.names_of(columns_); }

  // With the extra columns.
  void add_inputs(tenon_split split, Dataset dataset) {
    // Unlike a vector, it never holds its values twice.
    std::deque<float> values;
    while (rows_.next()) {
      if (is_summary()) {
        discretion_.warn(
            text(path_, ":", rows_.line(), ": the row ", excerpt(rows_.cell(0)), " is left out"));
        continue;
      }
      for (const size_t column : columns_) values.push_back(rows_.number_in(column));
      for (Extra& extra : extras_) extra.values.push_back(rows_.number_in(extra.column));
      if (label_) keep_label(*label_);
    }
    require(!values.empty(), path_, ": there are no rows");
    std::string().swap(content_);
    const auto add = [&](const std::string& name, const auto& numbers, int64_t width) {
      const Shape shape{std::ssize(numbers) / width, width};
      void* memory = dataset.add({name, split, TENON_KIND_NUMBERS, TENON_F32, shape, path_});
      std::ranges::copy(numbers, static_cast<float*>(memory));
    };
    add("inputs", values, std::ssize(columns_));
    for (const Extra& extra : extras_) add(extra.name, extra.values, 1);
  }

  bool labels_look_real() const { return looks_real_; }

  void add_real_targets(tenon_split split, Dataset dataset) const {
    auto* targets = static_cast<float*>(dataset.add(
        {"targets", split, TENON_KIND_NUMBERS, TENON_F32, {std::ssize(cells_)}, path_}));
    for (const Cell& cell : cells_) {
      *targets = static_cast<float>(read_number(cell.spelling).value_or(NAN));
      if (std::isfinite(*targets++)) continue;
      fail(TENON_ERROR_INPUT, place_of(cell), ": ", discretion_.quote(cell.spelling),
           " is not a plain number, which regression needs");
    }
  }

  // Gives each row's position in `labels`.
  std::vector<int32_t> collect_labels(LabelSet& labels) const {
    std::vector<int32_t> positions(cells_.size());
    std::ranges::transform(cells_, positions.begin(), [&](const Cell& cell) {
      return labels.add(cell.spelling, [&] { return place_of(cell); });
    });
    return positions;
  }

 private:
  struct Cell {
    std::string spelling;
    int64_t line;
  };

  struct Extra {
    std::string name;
    size_t column;
    std::vector<float> values{};
  };

  std::string place_of(const Cell& cell) const {
    return rows_.place(cell.line, label_.value_or(0));
  }

  void choose_columns(const Choice& choice, const tenon_type* input) {
    const bool is_bare = input != nullptr && !label_ && extras_.empty() && rows_.header().empty() &&
                         static_cast<int64_t>(rows_.width()) == element_count(shape_of(*input));
    if (is_bare) {
      columns_ = rows_.columns_without({});
      return;
    }
    for (const std::string& name : choice.columns) columns_.push_back(rows_.column_named(name));
    if (!columns_.empty()) return;
    std::vector<size_t> left_out;
    for (const std::string& name : choice.ignored) left_out.push_back(rows_.column_named(name));
    for (const Extra& extra : extras_) left_out.push_back(extra.column);
    if (const std::optional<size_t> label = rows_.find(choice.label)) left_out.push_back(*label);
    columns_ = rows_.columns_without(left_out);
  }

  // A spreadsheet's totals, headed in a column that is not read.
  bool is_summary() const {
    constexpr std::array kHeads = {"total", "totals", "grand total", "sum", "mean", "average"};
    return !label_is_first_ && std::ranges::count(kHeads, fold_name(rows_.cell(0))) > 0;
  }

  void keep_label(size_t column) {
    const Cell& cell = cells_.emplace_back(std::string(rows_.cell(column)), rows_.line());
    if (cell.spelling.empty()) fail(TENON_ERROR_INPUT, place_of(cell), " has no label");
    if (!std::isfinite(read_number(cell.spelling).value_or(NAN))) return;
    // A number here keeps to the table's decimal mark too.
    const double number = rows_.number_in(column);
    looks_real_ = looks_real_ || number != std::floor(number);
  }

  std::string path_;
  Discretion discretion_;
  std::string content_;
  NumberRows rows_;
  bool label_is_first_;
  std::optional<size_t> label_;
  std::vector<size_t> columns_;
  std::vector<Extra> extras_;
  std::deque<Cell> cells_;
  bool looks_real_ = false;
};

void load_table(const std::string& path, Options options, Dataset dataset) {
  Choice choice{options.string("label"), options.strings("ignore"),
                options.has("columns") ? options.strings("columns") : Fields(),
                extra_column_names(options)};
  const std::vector<std::string> paths = find_tables(path, dataset);
  bool regression = false;
  std::optional<Classes> classes;
  for (size_t i = 0; i < paths.size(); ++i) {
    TableFile table(paths[i], choice, dataset);
    table.add_inputs(split_at(i), dataset);
    if (!dataset.wants_targets()) return;
    if (i == 0) {
      if (choice.columns.empty()) choice.columns = table.column_names();
      if (!choice.columns.empty()) dataset.settle({{"columns", choice.columns}});
      dataset.settle({{"standardize", 1}});
      regression = is_regression(options, dataset, table.labels_look_real());
    }
    if (regression) {
      table.add_real_targets(split_at(i), dataset);
      continue;
    }
    LabelSet labels;
    const std::vector<int32_t> positions = table.collect_labels(labels);
    if (!classes) classes.emplace(options, labels, dataset, LabelsFrom::kCells);
    classes->add_targets(labels, positions, split_at(i), paths[i]);
  }
}

}  // namespace

constexpr Format kTable{count_tables, load_table};

std::vector<Option> table_options() {
  return {{"label", TENON_OPTION_TEXT, "\"label\"", "The column to predict"},
          {"ignore", TENON_OPTION_TEXTS, "[]", "Columns to leave out of the inputs"},
          {"columns", TENON_OPTION_TEXTS, "", "The inputs, in order; all the others if absent"},
          task_option(),
          classes_option(),
          extra_columns_option()};
}

}  // namespace tenon::data
