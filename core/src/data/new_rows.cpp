#include "data/new_rows.hpp"

#include <cmath>

#include "base/shapes.hpp"
#include "data/data_reader.hpp"
#include "recipe/source.hpp"

namespace tenon {
namespace {

// Arrays and tables hold pixels as reals from 0 to 1, or as whole numbers up to 255. Each row is
// judged alone. Nothing but zeros and ones is black and white in an image, and else small counts.
void turn_into_pixels(Column& column, bool are_images) {
  const Column reals = column;
  const int64_t width = element_count(reals.sample_shape());
  column.dtype = TENON_U8;
  auto* next = reinterpret_cast<uint8_t*>(column.allocate());
  reals.each_piece([&](int64_t first, int64_t count, const char* rows) {
    for (int64_t row = 0; row < count; ++row) {
      const std::span values(reinterpret_cast<const float*>(rows) + row * width, width);
      const auto [least, most] = std::ranges::minmax(values);
      const bool whole = std::ranges::all_of(values, [](float x) { return x == std::floor(x); });
      if (least < 0 || most > (whole ? 255.0F : 1.0F)) {
        fail(TENON_ERROR_INPUT, column.origin,
             ": the model takes pixels, as whole numbers up to 255 or reals from 0 to 1, but the "
             "values of row ",
             first + row, " (counting from 0) run from ", least, " to ", most);
      }
      const float scale = !whole || (are_images && most <= 1) ? 255 : 1;
      for (const float x : values) *next++ = static_cast<uint8_t>(std::lrint(x * scale));
    }
  });
}

// Axes of length 1 make no difference, and a sample with one long axis may come as a flat row.
void conform(Column& column, const Column& wanted, const std::string& what) {
  require(wanted.kind != TENON_KIND_ENCODED || column.kind == wanted.kind, column.origin,
          ": the model takes a table, whose columns it encodes; give a CSV, JSON Lines or Parquet "
          "file");
  const Shape given = without_ones(column.sample_shape());
  const Shape sample = wanted.sample_shape();
  const bool has_channels = sample.size() > 1 && sample.back() > 1;
  const bool fits =
      given == without_ones(sample) || (!has_channels && given == Shape{element_count(sample)});
  if (fits && column.dtype == TENON_F32 && wanted.dtype == TENON_U8)
    turn_into_pixels(column, sample.size() == 3);
  require(fits && column.dtype == wanted.dtype, column.origin, ": ", what, " is ",
          dtype_name(column.dtype), " ", column.sample_shape(), " here, but was ",
          dtype_name(wanted.dtype), " ", sample, " in training");
  require(wanted.vocabulary == 0 || column.vocabulary == wanted.vocabulary, column.origin,
          ": the vocabulary has ", column.vocabulary, " tokens here, but had ", wanted.vocabulary,
          " in training");
  column.shape = wanted.batch_shape(column.rows());
  column.kind = wanted.kind;
}

Split read_conformed(const recipe::UseOf<tenon_data_source>& source, const std::string& path,
                     const GivenItems& given, const Data& trained, bool with_targets,
                     int32_t threads) {
  const auto type_of = [](const Column& like) {
    return make_type(like.dtype, like.sample_shape());
  };
  const tenon_type input = type_of(trained.train.inputs);
  const tenon_type target = with_targets ? type_of(trained.train.targets) : tenon_type{};
  Data data =
      read_source(source, path,
                  {sizeof(tenon_data_request), threads, &input, with_targets ? &target : nullptr, 0,
                   given.items, given.bytes, given.count});
  Split split = std::move(data.test.inputs.has_rows() ? data.test : data.train);
  split.name = "test";
  if (trained.is_for_pretrained) {
    split.inputs.vocabulary = std::max(split.inputs.vocabulary, trained.train.inputs.vocabulary);
  }
  conform(split.inputs, trained.wanted_inputs(split.inputs.shape), "a sample");
  std::vector<Column> extras;
  for (const Column& wanted : trained.train.extras) {
    const Column* found = split.find(wanted.name);
    require(found != nullptr, split.inputs.origin, " lacks the column '", wanted.name,
            "', which the model was trained with");
    conform(extras.emplace_back(*found), wanted, text("the column '", wanted.name, "'"));
  }
  split.extras = std::move(extras);
  if (with_targets) {
    conform(split.targets, trained.train.targets, "a target");
  } else {
    split.targets = {kTargets};
  }
  return split;
}

// `what` is "text" or "image".
Split read_given(const recipe::UseOf<tenon_data_source>& source, const Data& trained,
                 const GivenItems& given, const char* what, int32_t threads) {
  require(given.count > 0, "there is no ", what, " to read");
  require(given.items != nullptr && given.bytes != nullptr, "the ", what,
          "s or their sizes are null");
  for (size_t i = 0; i < given.count; ++i) {
    require(given.items[i] != nullptr, what, " ", i, " (counting from 0) is null");
  }
  Split split = read_conformed(source, "", given, trained, false, threads);
  // An older source does not see them, and may load its own files.
  require(std::cmp_equal(split.rows(), given.count), source.title, " cannot take ", what,
          "s from memory; give a file");
  return split;
}

}  // namespace

Split read_new_rows(const recipe::UseOf<tenon_data_source>& source, const std::string& path,
                    const Data& trained, bool with_targets, int32_t threads) {
  return read_conformed(source, path, {}, trained, with_targets, threads);
}

Split load_given_texts(const recipe::DataSettings& settings, const Data& trained,
                       const GivenItems& texts, int32_t threads) {
  require(trained.train.inputs.has_tokens() && settings.source_name != recipe::kTensorSource,
          "the model was not trained on texts, so it cannot take them");
  return read_given(settings.source, trained, texts, "text", threads);
}

Split load_given_csv(const Registry& registry, const recipe::DataSettings& settings,
                     const Data& trained, std::string_view csv, int32_t threads) {
  const auto format = registry.data_sources.find("table");
  require(format != registry.data_sources.end(), "no plugin offers the data source 'table'");
  const char* start = csv.data();
  const size_t bytes = csv.size();
  return read_conformed(recipe::use_of_format(format->second, settings.source.options, "the table"),
                        "", {&start, &bytes, 1}, trained, false, threads);
}

Split load_given_images(const Registry& registry, const recipe::DataSettings& settings,
                        const Data& trained, const GivenItems& images, int32_t threads) {
  const auto format = registry.data_sources.find("images");
  require(format != registry.data_sources.end(), "no plugin offers the data source 'images'");
  return read_given(recipe::use_of_format(format->second, settings.source.options, "the images"),
                    trained, images, "image", threads);
}

void set_dialect(tenon_attrs& options, const tenon_attrs& dialect) {
  const AttrsView given(&dialect);
  // A mark has only one meaning.
  for (const auto& [key, other] : {std::pair("decimal", "thousands"), {"thousands", "decimal"}}) {
    const AttrsView own(&options);
    if (given.has(key) && own.has(other) && own.string(other) == given.string(key)) {
      options.entries.erase(other);
    }
  }
  for (const auto& [key, value] : dialect.entries) options.entries[key] = value;
}

Split load_new_rows(const Registry& registry, const recipe::DataSettings& settings,
                    const Data& trained, const std::string& path, bool with_targets,
                    int32_t threads, const tenon_attrs& dialect) {
  recipe::UseOf<tenon_data_source> source = settings.source;
  tenon_attrs& options = source.options;
  options.entries.erase("classes");
  if (!trained.class_names.empty()) options.entries["classes"] = trained.class_names;
  // The training's own format comes first, since results may lie in a folder beside the samples.
  const auto recognizes = source.calls.recognizes;
  const bool is_own = recognizes != nullptr && recognizes(source.self.get(), path.c_str()) > 0;
  if (!is_own) source = recipe::source_for(registry, path, options);
  set_dialect(options, dialect);
  if (is_own) return read_new_rows(source, path, trained, with_targets, threads);
  require(!with_targets || options.entries.contains("target_offset") ||
              !settings.source.options.entries.contains("target_offset"),
          path, ": only a table's targets can be measured from the run's 'target_offset'");
  try {
    return read_new_rows(source, path, trained, with_targets, threads);
  } catch (const Error& error) {
    if (settings.source_name != "images" || error.status() != TENON_ERROR_INPUT) throw;
    fail(TENON_ERROR_INPUT, "the model takes images, but ", path,
         " is neither an image nor a folder of them. Nor can ", source.title,
         " give them: ", error.what());
  }
}

}  // namespace tenon
