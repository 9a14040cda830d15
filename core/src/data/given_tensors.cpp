#include "data/given_tensors.hpp"

#include <cfloat>
#include <cmath>

#include "data/data_reader.hpp"

namespace tenon::training {
namespace {

using tensors::Borrowed;

constexpr int64_t kValuesPerRead = int64_t{1} << 16;

// Images come with their channels first, or as bytes with no such axis.
Shape stored_shape(Shape shape, tenon_dtype dtype) {
  if (shape.size() == 4) return {shape[0], shape[2], shape[3], shape[1]};
  if (shape.size() == 1 || (shape.size() == 3 && dtype == TENON_U8)) shape.push_back(1);
  return shape;
}

template <class T>
void convert_rows(const Borrowed& tensor, int64_t first, int64_t count, T* to) {
  constexpr double kLargest = std::is_integral_v<T> ? INT32_MAX : static_cast<double>(FLT_MAX);
  const int64_t columns = tensor.columns();
  const int64_t channels = tensor.shape().size() == 4 ? tensor.shape()[1] : 1;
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

Column host_column(const Borrowed& tensor, tenon_dtype dtype, Shape shape, int64_t first = 0) {
  Column column = make_column(dtype, std::move(shape), tensor.name());
  void* memory = column.memory.get();
  const int64_t count = column.shape[0];
  if (dtype == TENON_F32) convert_rows(tensor, first, count, static_cast<float*>(memory));
  if (dtype == TENON_I32) convert_rows(tensor, first, count, static_cast<int32_t*>(memory));
  if (dtype == TENON_U8) convert_rows(tensor, first, count, static_cast<uint8_t*>(memory));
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
void check_on_device(const Borrowed& tensor, const Column& column, int64_t vocabulary,
                     bool is_private) {
  if (column.dtype != TENON_I32 && !tensor.is_real()) return;
  const auto row = tensors::first_faulty_row(
      tensor, [&](Value chunk) { return input_faults(chunk, column.dtype, vocabulary); });
  if (!row) return;
  check_tokens(rows_on_host(column, *row, 1), vocabulary, is_private, *row);
}

Column view_of(const Borrowed& tensor, tenon_dtype dtype) {
  require(dtype != TENON_I32 || (!tensor.is_real() && tensor.shape().size() == 2), tensor.name(),
          ": tokens are whole numbers of the shape [rows, length], not ", tensor.description());
  const Shape shape = stored_shape(tensor.shape(), dtype);
  check_size(make_type(dtype, shape), tensor.name());
  return {dtype, shape, tensor.name(), nullptr, std::make_shared<Borrowed>(tensor)};
}

Column inputs_of(const Borrowed& tensor, tenon_dtype dtype, int64_t vocabulary, bool is_private) {
  Column column = view_of(tensor, dtype);
  if (!tensor.on_device()) {
    column = host_column(tensor, dtype, column.shape);
    check_tokens(column, vocabulary, is_private);
    return column;
  }
  check_on_device(tensor, column, vocabulary, is_private);
  return column;
}

// The host checks labels and counts classes, so it reads the targets wherever they lie.
Column targets_of(const Borrowed& tensor, const Column& inputs) {
  require(tensor.rows() == inputs.shape[0], inputs.origin, " have ", inputs.shape[0], " rows, but ",
          tensor.name(), " have ", tensor.rows());
  if (tensor.is_real()) {
    const Shape& shape = tensor.shape();
    return host_column(tensor, TENON_F32, shape.size() == 4 ? stored_shape(shape, 0) : shape);
  }
  require(tensor.columns() == 1, tensor.name(), ": give a class number for each row, or reals to ",
          "predict, not ", tensor.description());
  return host_column(tensor, TENON_I32, {tensor.rows()});
}

}  // namespace

Data read_tensors(const tenon_trainer_options& options, const recipe::Job& job,
                  const tensors::Site& site) {
  Data data;
  const AttrsView source(&job.data.source.options);
  if (source.has("vocabulary")) data.vocabulary = source.integer("vocabulary");
  const auto fill = [&](Split& split, const tenon_tensor* given_inputs,
                        const tenon_tensor* given_targets, const char* prefix) {
    const Borrowed inputs(given_inputs, text(prefix, "inputs"), site);
    const tenon_dtype plain = inputs.dtype() == TENON_U8 ? TENON_U8 : TENON_F32;
    split.inputs = inputs_of(inputs, data.vocabulary > 0 ? TENON_I32 : plain, data.vocabulary,
                             job.data.is_private);
    if (given_targets != nullptr) {
      split.targets = targets_of({given_targets, text(prefix, "targets"), site}, split.inputs);
      return;
    }
    require(job.is_self_supervised(), prefix, "targets are missing, and the loss needs them");
    split.targets = make_column(TENON_I32, {split.rows()}, text(prefix, "targets"));
    std::fill_n(split.targets.memory.get(), split.targets.bytes(), 0);
  };
  fill(data.train, options.inputs, options.targets, "the ");
  if (options.test_inputs != nullptr || options.test_targets != nullptr) {
    fill(data.test, options.test_inputs, options.test_targets, "the test ");
  }
  return data;
}

Value input_faults(Value chunk, tenon_dtype dtype, int64_t vocabulary) {
  if (dtype == TENON_I32) return token_faults(chunk, vocabulary > 0 ? vocabulary : INT32_MAX);
  return 1 - less(abs(cast(chunk, TENON_F32)), INFINITY);
}

Column view_new_inputs(const Borrowed& tensor, const Data& trained) {
  const Column& like = trained.train.inputs;
  Shape wanted = like.shape;
  wanted[0] = tensor.rows();
  const bool fits_type = like.dtype == TENON_U8
                             ? tensor.dtype() == TENON_U8
                             : like.dtype == TENON_F32 || like.dtype == TENON_I32;
  require(fits_type && stored_shape(tensor.shape(), like.dtype) == wanted, tensor.name(), " are ",
          tensor.description(), ", but the model takes rows of ", dtype_name(like.dtype), " ",
          channels_first(like.sample_shape()));
  return view_of(tensor, like.dtype);
}

Column read_new_inputs(const Borrowed& tensor, const Data& trained) {
  return inputs_of(tensor, view_new_inputs(tensor, trained).dtype, trained.vocabulary, false);
}

Column rows_on_host(const Column& column, int64_t first, int64_t count) {
  Column part = column;
  part.shape[0] = count;
  if (column.on_device) return host_column(*column.on_device, column.dtype, part.shape, first);
  part.memory = {column.memory, column.memory.get() + first * (part.bytes() / count)};
  return part;
}

tensors::Sweep converter_of(const Column& column) {
  return {*column.on_device, [&](Value chunk) {
            return cast(chunk.rank() == 4 ? transpose(chunk, {0, 2, 3, 1}) : chunk, column.dtype);
          }};
}

std::vector<int32_t> tensor_rows(const Split& split) {
  return split.origin_rows.empty() ? tensors::row_range(0, split.rows()) : split.origin_rows;
}

Moments moments_on_device(const Split& split) {
  constexpr const char* kOriginState = "moments/origin";
  const Column& inputs = split.inputs;
  const int64_t channels = inputs.shape.back();
  const std::vector<int32_t> rows = tensor_rows(split);
  Shape one_row = inputs.shape;
  one_row[0] = 1;
  const Column first = host_column(*inputs.on_device, TENON_F32, one_row, rows[0]);
  const auto* origin = reinterpret_cast<const float*>(first.memory.get());

  const tensors::Sweep sweep(*inputs.on_device, [&](Value chunk) {
    if (chunk.rank() == 4) chunk = transpose(chunk, {0, 2, 3, 1});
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

}  // namespace tenon::training
