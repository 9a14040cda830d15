#include "data/dataset.hpp"

#include <cmath>
#include <filesystem>
#include <set>

#include "runtime/profile/hooks.hpp"
#include "data/data_reader.hpp"
#include "data/given_tensors.hpp"
#include "data/hold_out.hpp"

namespace tenon::training {
namespace {

int64_t channels_of(const Column& inputs) {
  return inputs.shape.size() > 1 ? inputs.shape.back() : 1;
}

template <class Stored>
Moments moments_on_host(const Column& inputs) {
  const int64_t channels = channels_of(inputs);
  const int64_t count = element_count(inputs.shape) / channels;
  const auto* values = reinterpret_cast<const Stored*>(inputs.memory.get());
  std::vector<double> sums(channels);
  std::vector<double> squares(channels);
  // Measured from the first row, so that a large offset costs no digits.
  for (const Stored* row = values; row != values + count * channels; row += channels) {
    for (int64_t i = 0; i < channels; ++i) {
      const double offset = static_cast<double>(row[i]) - values[i];
      sums[i] += offset;
      squares[i] += offset * offset;
    }
  }
  return {{values, values + channels}, std::move(sums), std::move(squares)};
}

// Each channel's mean and deviation, with pixels from 0 to 1. A constant one is only centred.
void measure(const Split& split, recipe::DataSettings& settings) {
  const Column& inputs = split.inputs;
  const bool pixels = inputs.dtype == TENON_U8;
  const auto [origin, sums, squares] = inputs.on_device ? moments_on_device(split)
                                       : pixels         ? moments_on_host<uint8_t>(inputs)
                                                        : moments_on_host<float>(inputs);
  const double unit = pixels ? 1.0 / 255 : 1;
  const int64_t count = element_count(inputs.shape) / channels_of(inputs);
  for (size_t i = 0; i < sums.size(); ++i) {
    const double offset = sums[i] / count;
    const double deviation = std::sqrt(squares[i] / count - offset * offset) * unit;
    settings.mean.push_back((origin[i] + offset) * unit);
    settings.deviation.push_back(deviation >= 1e-30 ? deviation : 1);
  }
}

void standardize(Data& data, recipe::DataSettings& settings) {
  const Column& inputs = data.train.inputs;
  require(inputs.dtype == TENON_U8 || inputs.dtype == TENON_F32, settings.place,
          ": 'standardize' does not apply to inputs that are ", dtype_name(inputs.dtype));
  measure(data.train, settings);
  store(&data.settled, {{"mean", settings.mean}, {"std", settings.deviation}});
  data.settled_from_rows.insert(data.settled_from_rows.end(), {"mean", "std"});
}

void settle_files(Data& data, const recipe::DataSettings& settings) {
  const auto settle = [&](const char* key, const std::string& path) {
    if (path.empty()) return;
    data.settled.entries[key] = std::filesystem::absolute(path).string();
  };
  data.settled.entries["source"] = settings.source_name;
  settle("path", settings.path);
  settle("test", settings.test_path);
}

// What follows from a named set's own files is no secret.
void mark_statistics(Data& data, const recipe::DataSettings& settings) {
  if (data.published_rows || (settings.source.calls.fetch != nullptr && settings.path.empty())) {
    data.settled_from_rows.clear();
  }
  if (data.settled_from_rows.empty()) return;
  std::set keys(data.settled_from_rows.begin(), data.settled_from_rows.end());
  keys.insert(settings.from_rows.begin(), settings.from_rows.end());
  data.settled.entries["from_rows"] = std::vector(keys.begin(), keys.end());
}

}  // namespace

Data load_data(recipe::DataSettings& settings, int64_t seed, int32_t threads) {
  const profile::Span span("load the data");
  return complete_data(read_source(settings.source, settings.path,
                                   {sizeof(tenon_data_request), threads, nullptr, nullptr,
                                    settings.is_private ? 1 : 0}),
                       settings, seed, threads);
}

Data complete_data(Data data, recipe::DataSettings& settings, int64_t seed, int32_t threads) {
  const bool advised = AttrsView(&data.settled).flag("standardize");
  data.settled.entries.erase("standardize");
  if (const AttrsView settled(&data.settled); settled.has("published_rows")) {
    data.published_rows = settled.integer("published_rows");
  }
  data.settled.entries.erase("published_rows");
  for (const auto& [key, value] : data.settled.entries)
    settings.source.options.entries[key] = value;

  if (!settings.test_path.empty()) {
    data.test = read_new_rows(settings.source, settings.test_path, data, true, threads);
  } else if (!data.test.inputs.has_rows()) {
    (settings.is_private ? hold_out_by_hash : hold_out)(data, settings.held_out_share(), seed);
  } else {
    require(!settings.test_fraction, settings.place, ": 'test_fraction' does not apply, since ",
            data.test.inputs.origin, " is the test set");
  }
  check_alike(data.train.inputs, data.test.inputs);
  check_alike(data.train.targets, data.test.targets);
  if (settings.standardize.value_or(advised) && settings.mean.empty() &&
      settings.deviation.empty()) {
    standardize(data, settings);
  }
  settle_files(data, settings);
  mark_statistics(data, settings);
  return data;
}

Shape channels_first(const Shape& sample) {
  return sample.size() == 3 ? Shape{sample[2], sample[0], sample[1]} : sample;
}

void check_labels(const Split& split, int64_t outputs, bool is_private) {
  const auto* labels = reinterpret_cast<const int32_t*>(split.targets.memory.get());
  for (int64_t row = 0; row < split.rows(); ++row) {
    if (labels[row] >= 0 && labels[row] < outputs) continue;
    fail(TENON_ERROR_INPUT,
         split.row_names.empty()
             ? text(split.targets.origin, ": row ", split.row_name(row), " (counting from 0)")
             : split.row_name(row),
         is_private ? " has a label out of range" : text(" has the label ", labels[row]),
         is_private ? ":" : ", but", " the model has ", outputs, " outputs, for the labels 0 to ",
         outputs - 1,
         outputs == 1 ? "; to predict the number itself, set task = \"regression\" under [data]"
                      : "");
  }
}

}  // namespace tenon::training
