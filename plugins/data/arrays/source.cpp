// NumPy's arrays as a data set.
#include <fmt/format.h>

#include <cmath>
#include <unordered_map>

#include "arrays/named_arrays.hpp"
#include "arrays/samples.hpp"
#include "sources.hpp"
#include "text/labels.hpp"

namespace tenon::data {
namespace {

constexpr int64_t kMostChannels = 4;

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

// Gives whether they had their channels first.
bool add_inputs(const NpyFile& array, tenon_split split, Options options, Dataset dataset) {
  const tenon_type* input = dataset.request().input;
  Shape shape = array.shape();
  if (input != nullptr && shape[0] > 1 && element_count(shape) == element_count(shape_of(*input))) {
    shape.insert(shape.begin(), 1);
  }
  if (shape.size() == 1) shape.push_back(1);
  tenon_dtype dtype = array.type() == "u1" ? TENON_U8 : TENON_F32;
  if (options.has("vocabulary") && (input == nullptr || input->dtype == TENON_I32)) {
    require(shape.size() == 2 && array.type()[0] != 'f', array.path(),
            ": tokens are whole numbers of the shape [rows, length]");
    dataset.set_vocabulary(options.integer("vocabulary"));
    dtype = TENON_I32;
  }
  const bool channels_first =
      shape.size() == 4 && has_channels_first(array, shape, options, dataset);
  if (shape.size() == 3 && (dtype == TENON_U8 || options.has("layout"))) shape.push_back(1);
  add_array(array, shape, channels_first, dtype, split, TENON_COLUMN_INPUTS, dataset);
  return channels_first;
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

void load(const std::string& path, Options options, Dataset dataset) {
  const NamedArrays arrays(path, dataset.wants_targets(), Discretion(dataset));
  std::vector<NamedArrays::Pair> splits = arrays.splits();
  if (dataset.request().input != nullptr) splits.erase(splits.begin(), splits.end() - 1);
  const bool regression =
      dataset.wants_targets() && is_regression(options, dataset, looks_real(*splits[0].targets));
  std::optional<Classes> classes;
  for (size_t i = 0; i < splits.size(); ++i) {
    const bool channels_first = add_inputs(*splits[i].inputs, split_at(i), options, dataset);
    if (!dataset.wants_targets()) return;
    const NpyFile& targets = *splits[i].targets;
    if (regression) {
      // Images as targets have the inputs' layout.
      add_array(targets, targets.shape(), channels_first && targets.shape().size() == 4, TENON_F32,
                split_at(i), TENON_COLUMN_TARGETS, dataset);
      continue;
    }
    LabelSet labels;
    const std::vector<int32_t> positions = collect_labels(targets, labels);
    if (!classes) classes.emplace(options, labels, dataset, LabelsFrom::kCells);
    classes->add_targets(labels, positions, split_at(i), targets.path());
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
      classes_option()};
}

}  // namespace tenon::data
