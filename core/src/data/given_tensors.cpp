#include "data/given_tensors.hpp"

#include <cfloat>
#include <cmath>

#include "base/abi.hpp"
#include "data/data_reader.hpp"
#include "data/given_texts.hpp"

namespace tenon {
namespace {

using tensors::Borrowed;

constexpr int64_t kValuesPerRead = int64_t{1} << 16;

// Images may come with their channels first, or as bytes with no such axis.
Shape stored_shape(const Borrowed& tensor, tenon_dtype dtype) {
  Shape shape = tensor.shape();
  if (tensor.has_channels_first()) return {shape[0], shape[2], shape[3], shape[1]};
  if (shape.size() == 1 || (shape.size() == 3 && dtype == TENON_U8)) shape.push_back(1);
  return shape;
}

// Whether only its last axis is short enough for an image's channels.
bool ends_with_channels(const Shape& shape) {
  constexpr int64_t kMostChannels = 4;
  return shape.size() == 4 && std::min(shape[1], shape[2]) > kMostChannels &&
         shape[3] <= kMostChannels;
}

Value with_channels_last(const Borrowed& tensor, Value chunk) {
  return tensor.has_channels_first() ? transpose(chunk, {0, 2, 3, 1}) : chunk;
}

template <class T>
void convert_rows(const Borrowed& tensor, int64_t first, int64_t count, T* to) {
  constexpr double kLargest = std::is_integral_v<T> ? INT32_MAX : static_cast<double>(FLT_MAX);
  const int64_t columns = tensor.columns();
  const int64_t channels = tensor.has_channels_first() ? tensor.shape()[1] : 1;
  const int64_t piece = std::clamp<int64_t>(kValuesPerRead / columns, 1, count);
  std::vector<double> values(piece * columns);
  for (int64_t row = 0; row < count; ++row, to += columns) {
    if (row % piece == 0) tensor.read(first + row, std::min(piece, count - row), values.data());
    const double* next = &values[row % piece * columns];
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t place = channel; place < columns; place += channels, ++next) {
        if (!(std::abs(*next) <= kLargest)) {
          fail(TENON_ERROR_INPUT, tensor.name(), ": row ", first + row,
               " (counting from 0) has a value that is NaN, infinite or too large");
        }
        to[place] = static_cast<T>(*next);
      }
    }
  }
}

class TensorSource final : public ColumnSource {
 public:
  TensorSource(Borrowed tensor, tenon_dtype dtype) : tensor_(std::move(tensor)), dtype_(dtype) {}

  void read(int64_t first, int64_t count, char* to) const override {
    if (dtype_ == TENON_F32) convert_rows(tensor_, first, count, reinterpret_cast<float*>(to));
    if (dtype_ == TENON_I32) convert_rows(tensor_, first, count, reinterpret_cast<int32_t*>(to));
    if (dtype_ == TENON_U8) convert_rows(tensor_, first, count, reinterpret_cast<uint8_t*>(to));
  }

 private:
  Borrowed tensor_;
  tenon_dtype dtype_;
};

// `column` has its name and its type.
Column copied_to_host(const Borrowed& tensor, Column column) {
  column.origin = tensor.name();
  TensorSource(tensor, column.dtype).read(0, column.rows(), column.allocate());
  return column;
}

Value token_faults(Value chunk, int64_t vocabulary) {
  const Value tokens = cast(chunk, TENON_I64);
  Value faults = less(tokens, -1) + less(vocabulary - 1, tokens);
  if (const int64_t pairs = tokens.dim(1) - 1; pairs > 0) {
    const Value after_padding = less(slice(tokens, 1, 0, pairs), 0);
    faults = faults + pad(after_padding * less(-1, slice(tokens, 1, 1, pairs)), 1, 1, 0);
  }
  return faults;
}

// The device finds the row, and the host's checks say what is wrong with it.
void check_on_device(const Borrowed& tensor, const Column& column, bool is_private) {
  if (!column.has_tokens() && !tensor.is_real()) return;
  const auto row =
      tensors::first_faulty_row(tensor, [&](Value chunk) { return input_faults(chunk, column); });
  if (!row) return;
  std::vector<char> bytes(column.row_bytes());
  column.read(*row, 1, bytes.data());
  check_tokens(column, *row, 1, bytes.data(), is_private);
}

// `column` has its name, its kind and its type of element.
Column view_of(const Borrowed& tensor, Column column) {
  require(!column.has_tokens() || (!tensor.is_real() && tensor.shape().size() == 2), tensor.name(),
          ": tokens are whole numbers of the shape [rows, length], not ", tensor.description());
  column.shape = stored_shape(tensor, column.dtype);
  check_size(make_type(column.dtype, column.shape), tensor.name());
  column.origin = tensor.name();
  column.source = std::make_shared<TensorSource>(tensor, column.dtype);
  column.on_device = std::make_shared<Borrowed>(tensor);
  return column;
}

Column checked(const Borrowed& tensor, Column view, bool is_private) {
  if (tensor.on_device()) {
    check_on_device(tensor, view, is_private);
    return view;
  }
  Column column = copied_to_host(tensor, std::move(view));
  check_tokens(column, is_private);
  return column;
}

// The host checks labels and counts classes, so it reads the targets wherever they lie.
Column targets_of(const Borrowed& tensor, const Column& inputs, const recipe::Job& job) {
  require(tensor.rows() == inputs.shape[0], inputs.origin, " have ", inputs.shape[0], " rows, but ",
          tensor.name(), " have ", tensor.rows());
  const Shape& shape = tensor.shape();
  // A class for each row, or for each of its tokens or pixels.
  const bool is_by_position = shape.size() < 4 && inputs.shape.size() >= shape.size() &&
                              std::equal(shape.begin(), shape.end(), inputs.shape.begin()) &&
                              (inputs.has_tokens() || inputs.shape.size() > shape.size());
  const bool is_multilabel = job.has_binary_loss() && tensor.columns() > 1 && !is_by_position;
  if (tensor.is_real() || is_multilabel) {
    return copied_to_host(tensor, {kTargets, TENON_KIND_NUMBERS, TENON_F32,
                                   shape.size() == 4 ? stored_shape(tensor, 0) : shape});
  }
  // A converted model may have its positions on any axis.
  require(tensor.columns() == 1 || is_by_position || job.graph, tensor.name(),
          ": give a class number for each row, token or pixel, or reals to predict, not ",
          tensor.description());
  return copied_to_host(tensor, {kTargets, TENON_KIND_CLASSES, TENON_I32,
                                 tensor.columns() == 1 ? Shape{tensor.rows()} : shape});
}

}  // namespace

Data read_tensors(const tenon_trainer_options& options, const recipe::Job& job,
                  const tensors::Site& site) {
  Data data;
  const AttrsView source(&job.data.source.options);
  const int64_t vocabulary = source.has("vocabulary") ? source.integer("vocabulary") : 0;
  require(options.texts != nullptr ? options.inputs == nullptr && options.test_inputs == nullptr
                                   : options.test_texts == nullptr,
          "give texts or arrays of numbers as inputs, not both");
  const auto fill = [&](Split& split, const tenon_tensor* given_inputs, const tenon_texts* texts,
                        const tenon_tensor* given_targets, const char* prefix) {
    bool channels_last = false;
    if (options.texts != nullptr) {
      read_texts(data, split, texts, text(prefix, "texts"), job.data, options.threads);
    } else {
      Borrowed inputs(given_inputs, text(prefix, "inputs"), site);
      channels_last = source.has("layout") ? source.string("layout") == "channels_last"
                                           : !job.graph && ends_with_channels(inputs.shape());
      inputs.set_channels_last(channels_last);
      Column like{kInputs, TENON_KIND_NUMBERS, TENON_F32};
      if (inputs.dtype() == TENON_U8) like = {kInputs, TENON_KIND_PIXELS, TENON_U8};
      if (vocabulary > 0) like = {kInputs, TENON_KIND_TOKENS, TENON_I32, {}, {}, vocabulary};
      split.inputs = checked(inputs, view_of(inputs, like), job.data.is_private);
    }
    if (split.targets.has_rows()) {
      require(given_targets == nullptr, "a language model takes no targets beside its texts");
      return;
    }
    if (given_targets != nullptr) {
      Borrowed targets(given_targets, text(prefix, "targets"), site);
      targets.set_channels_last(channels_last);
      split.targets = targets_of(targets, split.inputs, job);
      return;
    }
    require(job.is_self_supervised(), prefix, "targets are missing, and the loss needs them");
    split.targets = {
        kTargets, TENON_KIND_CLASSES, TENON_I32, {split.rows()}, text(prefix, "targets")};
    std::fill_n(split.targets.allocate(), split.targets.bytes(), 0);
  };
  fill(data.train, options.inputs, options.texts, options.targets, "the ");
  if (options.test_inputs != nullptr || options.test_texts != nullptr ||
      options.test_targets != nullptr) {
    fill(data.test, options.test_inputs, options.test_texts, options.test_targets, "the test ");
  }
  name_classes(data, options.labels, job.data);
  add_extra_columns(data, options, site);
  return data;
}

void add_extra_column(Split& split, const std::string& name, Borrowed tensor, const Column* like) {
  require(name != kTargets && split.find(name) == nullptr, "there is a column '", name,
          "' already");
  require(tensor.rows() == split.rows(), split.inputs.origin, " have ", split.rows(), " rows, but ",
          tensor.name(), " have ", tensor.rows());
  Column column{name, TENON_KIND_NUMBERS, tensor.is_real() ? TENON_F32 : TENON_I32, tensor.shape()};
  if (like != nullptr) {
    require(like->batch_shape(split.rows()) == column.shape &&
                (like->dtype == TENON_F32 || like->dtype == column.dtype),
            tensor.name(), " are ", tensor.description(), ", but the model takes rows of ",
            dtype_name(like->dtype), " ", like->sample_shape());
    column.dtype = like->dtype;
  }
  tensor.set_channels_last(true);  // so that no axis moves
  split.extras.push_back(copied_to_host(tensor, std::move(column)));
}

void add_extra_columns(Data& data, const tenon_trainer_options& options,
                       const tensors::Site& site) {
  for (size_t i = 0; i < options.extra_column_count; ++i) {
    const auto given =
        copy_sized((&non_null(options.extra_columns, "the extra columns"))[i], "an extra column");
    const std::string name = &non_null(given.name, "an extra column's name");
    add_extra_column(data.train, name, {given.rows, text("the rows of '", name, "'"), site});
    if (!data.test.inputs.has_rows() || name == kUnitIds) continue;
    add_extra_column(data.test, name,
                     {given.test_rows, text("the test rows of '", name, "'"), site});
  }
}

Value input_faults(Value chunk, const Column& column) {
  if (column.has_tokens()) {
    return token_faults(chunk, column.vocabulary > 0 ? column.vocabulary : INT32_MAX);
  }
  return 1 - less(abs(cast(chunk, TENON_F32)), INFINITY);
}

Column view_new_inputs(Borrowed tensor, const Data& trained) {
  const Shape exact = trained.train.inputs.batch_shape(tensor.rows());
  tensor.set_channels_last(stored_shape(tensor, tensor.dtype()) != exact &&
                           (tensor.shape() == exact || ends_with_channels(tensor.shape())));
  const Column like = trained.wanted_inputs(stored_shape(tensor, tensor.dtype()));
  require(like.kind != TENON_KIND_ENCODED,
          "the model takes a table, whose columns it encodes, and no "
          "tensor; give a file, a DataFrame, or CSV text through tenon_samples_from_csv");
  const Shape wanted = like.batch_shape(tensor.rows());
  const bool fits_type = like.dtype == TENON_U8
                             ? tensor.dtype() == TENON_U8
                             : like.dtype == TENON_F32 || like.dtype == TENON_I32;
  require(fits_type && stored_shape(tensor, like.dtype) == wanted, tensor.name(), " are ",
          tensor.description(), ", but the model takes rows of ", dtype_name(like.dtype), " ",
          channels_first(like.sample_shape()));
  return view_of(tensor, like);
}

Column read_new_inputs(const Borrowed& tensor, const Data& trained) {
  const Column view = view_new_inputs(tensor, trained);
  return checked(*view.on_device, view, false);
}

tensors::Sweep converter_of(const Column& column) {
  return {*column.on_device, [&](Value chunk) {
            return cast(with_channels_last(*column.on_device, chunk), column.dtype);
          }};
}

std::vector<int32_t> tensor_rows(const Column& column) {
  return column.indices ? *column.indices : tensors::row_range(0, column.rows());
}

Moments moments_on_device(const Split& split) {
  constexpr const char* kOriginState = "moments/origin";
  const Column& inputs = split.inputs;
  const int64_t channels = inputs.shape.back();
  const std::vector<int32_t> rows = tensor_rows(inputs);
  std::vector<float> first(element_count(inputs.sample_shape()));
  convert_rows(*inputs.on_device, rows[0], 1, first.data());
  const float* origin = first.data();

  const tensors::Sweep sweep(*inputs.on_device, [&](Value chunk) {
    chunk = with_channels_last(*inputs.on_device, chunk);
    const Shape by_channel{chunk.elements() / channels, channels};
    const Value offsets = reshape(cast(chunk, TENON_F32), by_channel) -
                          state(chunk.graph(), kOriginState, TENON_F32, {channels});
    const Value own =
        reshape(tensors::without_leftovers(tensors::as_table(reshape(offsets, chunk.shape())), 0),
                by_channel);
    return concat({sum(own, {0}), sum(own * own, {0})}, 0);
  });
  sweep.session().write(kOriginState, origin, channels * sizeof(float));
  Moments moments{
      {origin, origin + channels}, std::vector<double>(channels), std::vector<double>(channels)};
  sweep.summarise<float>(rows, [&](int64_t, const std::vector<float>& sums) {
    for (int64_t i = 0; i < channels; ++i) {
      moments.sums[i] += sums[i];
      moments.squares[i] += sums[channels + i];
    }
  });
  return moments;
}

std::string digest_on_device(const Borrowed& tensor) {
  const tensors::Sweep sweep(tensor, [&](Value chunk) {
    Value table = tensors::as_table(chunk, tensor.is_real() ? TENON_F32 : TENON_I64);
    if (tensor.is_real())
      table = cast(minimum(maximum(table * 0x1p24, -0x1p62), 0x1p62), TENON_I64);
    const Value places = reshape(iota(chunk.graph(), TENON_I64, {table.elements()}), table.shape());
    // The sum of a chunk's terms stays within 64 bits.
    return sum(tensors::without_leftovers(hash(table, places) % (int64_t{1} << 31), 0));
  });
  std::string digest;
  sweep.summarise<int64_t>(tensors::row_range(0, tensor.rows()),
                           [&](int64_t, const auto& total) { digest += text(total[0], " "); });
  return digest;
}

}  // namespace tenon
