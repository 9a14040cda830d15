// NumPy's arrays as a data set.
#include <fmt/format.h>

#include <cfloat>
#include <cmath>
#include <unordered_map>

#include "arrays/named_arrays.hpp"
#include "extra_columns.hpp"
#include "files.hpp"
#include "sources.hpp"
#include "stored_rows.hpp"
#include "text/labels.hpp"

namespace tenon::data {
namespace {

constexpr int64_t kMostChannels = 4;

// The column's shape is the array's, give or take axes of length 1. With `channels_first`, its
// second axis becomes its last.
void add_array(const NpyFile& array, DataColumn column, bool channels_first, Dataset dataset) {
  require(!array.holds_text(), array.path(), ": the array holds texts, not numbers");
  StoredArray stored = array.stored();
  Shape& shape = column.shape;
  stored.shape = shape;
  if (channels_first) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  column.origin = array.path();
  dataset.add(column, row_reader(stored, column.dtype, channels_first));

  const bool are_classes = column.kind == TENON_KIND_CLASSES;
  double most = column.dtype == TENON_F32 ? static_cast<double>(FLT_MAX) : INT32_MAX;
  if (are_classes) most = kMaxClasses - 1;
  const bool are_pixels = column.dtype == TENON_U8;
  const auto row = are_pixels ? find_row_outside(stored, 0, 255, dataset)
                              : find_row_outside(stored, are_classes ? -1 : -most, most, dataset);
  if (!row) return;
  require(!are_pixels, array.path(),
          ": the model takes pixels, as whole numbers up to 255, but row ", *row,
          " (counting from 0) has another value");
  fail(TENON_ERROR_INPUT, array.path(), ": row ", *row, " (counting from 0) has a value that is ",
       are_classes ? text("neither a class number up to ", kMaxClasses - 1, " nor -1 for none")
                   : "NaN, infinite or too large");
}

bool holds_integers(const NpyFile& array) { return !array.holds_text() && array.type()[0] != 'f'; }

// For images, [N, C, H, W] or [N, H, W, C].
bool has_channels_first(const NpyFile& array, const Shape& shape, Options options,
                        Dataset dataset) {
  bool first = shape[1] <= kMostChannels;
  bool last = shape[3] <= kMostChannels;
  const tenon_type* input = dataset.request().input;
  if (input != nullptr) {
    first = shape_of(*input) == Shape{shape[2], shape[3], shape[1]};
    last = shape_of(*input) == Shape{shape[1], shape[2], shape[3]};
    if (!first || !last) return first;
  }
  if (options.has("layout")) return options.string("layout") == "channels_first";
  require(first != last, array.path(), ": the shape ", Discretion(dataset).shape(shape),
          " may be [N, C, H, W] or [N, H, W, C]; say which under [data], with layout = "
          "\"channels_first\" or \"channels_last\"");
  dataset.settle({{"layout", first ? "channels_first" : "channels_last"}});
  return first;
}

// For new rows: whether the whole array is a sample, with no axis for the rows.
bool is_one_sample(const NpyFile& inputs, Dataset dataset) {
  const tenon_type* input = dataset.request().input;
  return input != nullptr && inputs.rows() > 1 &&
         element_count(inputs.shape()) == element_count(shape_of(*input));
}

// Gives whether they had their channels first.
bool add_inputs(const NpyFile& array, tenon_split split, Options options, Dataset dataset) {
  const tenon_type* input = dataset.request().input;
  DataColumn column{"inputs", split, TENON_KIND_NUMBERS, TENON_F32, array.shape()};
  Shape& shape = column.shape;
  if (is_one_sample(array, dataset)) shape.insert(shape.begin(), 1);
  if (shape.size() == 1) shape.push_back(1);
  if (options.has("vocabulary") && (input == nullptr || input->dtype == TENON_I32)) {
    require(shape.size() == 2 && array.type()[0] != 'f', array.path(),
            ": tokens are whole numbers of the shape [rows, length]");
    column.kind = TENON_KIND_TOKENS;
    column.dtype = TENON_I32;
    column.vocabulary = options.integer("vocabulary");
  } else if (array.type() == "u1" || (input != nullptr && input->dtype == TENON_U8 &&
                                      holds_integers(array) && array.type() != "b1")) {
    column.kind = TENON_KIND_PIXELS;
    column.dtype = TENON_U8;
  }
  const bool channels_first =
      shape.size() == 4 && has_channels_first(array, shape, options, dataset);
  if (shape.size() == 3 && (column.dtype == TENON_U8 || options.has("layout"))) shape.push_back(1);
  add_array(array, column, channels_first, dataset);
  return channels_first;
}

void add_extras(const NamedArrays::Split& arrays, const std::vector<std::string>& names,
                tenon_split split, Dataset dataset) {
  for (size_t i = 0; i < names.size(); ++i) {
    const NpyFile& array = *arrays.extras[i];
    Shape shape = array.shape();
    if (is_one_sample(*arrays.inputs, dataset) && shape[0] > 1) shape.insert(shape.begin(), 1);
    const tenon_dtype dtype = holds_integers(array) ? TENON_I32 : TENON_F32;
    add_array(array, {names[i], split, TENON_KIND_NUMBERS, dtype, shape}, false, dataset);
  }
}

// The one value of a row, or the place of the 1 in a one-hot row. NaN for any other row.
double class_in(const NpyFile& targets, int64_t row) {
  std::vector<double> values(targets.columns());
  targets.read(row, 1, values.data());
  if (values.size() == 1) return values[0];
  const auto one = std::ranges::find(values, 1);
  const bool one_hot = targets.shape().size() == 2 && one != values.end() &&
                       std::ranges::count(values, 0) == targets.columns() - 1;
  return one_hot ? static_cast<double>(one - values.begin()) : NAN;
}

bool looks_real(const NpyFile& targets) {
  for (int64_t row = 0; row < targets.rows() && !targets.holds_text(); ++row) {
    const double value = class_in(targets, row);
    if (value != std::floor(value)) return true;
  }
  return false;
}

// Gives each row's position in `labels`.
std::vector<int32_t> collect_labels(const NpyFile& targets, LabelSet& labels) {
  require(!targets.holds_text() || targets.columns() == 1, targets.path(),
          ": a row needs one label, but the shape is ", targets.shown_shape());
  std::vector<int32_t> positions(targets.rows());
  // Spelling a number out and reading it again would take as long as copying its row.
  std::unordered_map<double, int32_t> known;
  for (int64_t row = 0; row < targets.rows(); ++row) {
    const auto place = [&] { return text(targets.path(), ": row ", row, " (counting from 0)"); };
    if (targets.holds_text()) {
      positions[row] = labels.add(targets.text_in(row), place);
      continue;
    }
    const double number = class_in(targets, row);
    if (!std::isfinite(number))
      fail(TENON_ERROR_INPUT, place(), " is no class number or one-hot row");
    const auto [entry, is_new] = known.try_emplace(number);
    if (is_new) entry->second = labels.add(fmt::format("{}", number), place);
    positions[row] = entry->second;
  }
  return positions;
}

// Whether there is a class for each token or pixel, and not one for the row.
bool has_class_per_position(const NpyFile& targets, Options options, Dataset dataset) {
  if (const tenon_type* target = dataset.request().target) {
    return target->dtype == TENON_I32 && target->rank > 0;
  }
  const std::string task = options.has("task") ? options.string("task") : "";
  if (options.has("classes_per")) {
    require(task != "regression", "'classes_per' does not apply to regression");
    return options.string("classes_per") == "position";
  }
  if (task != "classification" || !holds_integers(targets) || targets.columns() == 1) return false;
  if (targets.shape().size() > 2) return true;
  // Only its rows tell [N, K] from one-hot labels.
  if (!looks_real(targets)) return false;
  dataset.settle_from_rows({{"classes_per", "position"}});
  return true;
}

void add_class_per_position(const NpyFile& targets, bool channels_first, tenon_split split,
                            Options options, Dataset dataset) {
  require(holds_integers(targets) && targets.shape().size() > 1, targets.path(),
          ": a class for each token or pixel takes integers of two or more axes, but these are '",
          targets.type(), "' of the shape ", targets.shown_shape());
  require(!options.has("classes"), targets.path(),
          ": 'classes' does not apply to a class for each token or pixel; number them from 0");
  Shape shape = targets.shape();
  // A mask may have an image's axis for its one channel.
  const int channel = channels_first ? 1 : 3;
  if (shape.size() == 4 && shape[channel] == 1) shape.erase(shape.begin() + channel);
  add_array(targets, {"targets", split, TENON_KIND_CLASSES, TENON_I32, shape}, false, dataset);
}

void load(const std::string& path, Options options, Dataset dataset) {
  const std::vector<std::string> extras = extra_column_names(options);
  const NamedArrays arrays(path, dataset.wants_targets(), extras, Discretion(dataset));
  std::vector<NamedArrays::Split> splits = arrays.splits();
  if (splits.size() == 1 && !arrays.unlabelled_test().empty()) {
    pass_over_unlabelled(arrays.unlabelled_test(), dataset);
  }
  if (dataset.request().input != nullptr) splits.erase(splits.begin(), splits.end() - 1);
  const NpyFile* first = splits[0].targets;
  const bool per_position = first != nullptr && has_class_per_position(*first, options, dataset);
  const bool regression =
      first != nullptr && !per_position &&
      is_regression(options, dataset, !options.has("classes_per") && looks_real(*first));
  std::optional<Classes> classes;
  for (size_t i = 0; i < splits.size(); ++i) {
    const tenon_split split = split_at(i);
    const bool channels_first = add_inputs(*splits[i].inputs, split, options, dataset);
    add_extras(splits[i], extras, split, dataset);
    if (!dataset.wants_targets()) return;
    const NpyFile& targets = *splits[i].targets;
    if (per_position) {
      add_class_per_position(targets, channels_first, split, options, dataset);
    } else if (regression) {
      // Images as targets have the inputs' layout.
      add_array(targets, {"targets", split, TENON_KIND_NUMBERS, TENON_F32, targets.shape()},
                channels_first && targets.shape().size() == 4, dataset);
    } else {
      LabelSet labels;
      const std::vector<int32_t> positions = collect_labels(targets, labels);
      if (!classes) classes.emplace(options, labels, dataset, LabelsFrom::kCells);
      classes->add_targets(labels, positions, split, targets.path());
    }
  }
}

}  // namespace

constexpr Format kArrays{count_arrays, load};

std::vector<Option> array_options() {
  return {
      {"layout", TENON_OPTION_TEXT, "", "Where an image has its channels", 0, 0,
       "channels_first|channels_last"},
      {"vocabulary", TENON_OPTION_INT, "", "Makes the inputs tokens, all below this", 1, 1 << 29},
      task_option(),
      classes_option(),
      {"classes_per", TENON_OPTION_TEXT, "", "Whether a row has one class, or each token or pixel",
       0, 0, "row|position"},
      extra_columns_option()};
}

}  // namespace tenon::data
