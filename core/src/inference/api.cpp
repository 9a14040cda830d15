// The functions of model.h.
#include "data/given_tensors.hpp"
#include "data/new_rows.hpp"
#include "inference/evaluate.hpp"
#include "inference/export.hpp"
#include "inference/run_copy.hpp"
#include "registry/context.hpp"
#include "runtime/tensors/result.hpp"
#include "tenon/model.h"
#include "tenon/nn.hpp"

struct tenon_model {
  tenon_model(tenon_context* context, const char* run, const tenon_model_options& options)
      : saved(context, run, options.best != 0),
        copy(saved),
        runner(saved, options.device, session_options(options.session)),
        threads(options.threads),
        omits_target_offset(options.omits_target_offset != 0) {
    for (const auto& [key, value] : {std::pair("encoding", options.encoding),
                                     {"decimal", options.decimal},
                                     {"thousands", options.thousands}}) {
      if (value != nullptr && *value != 0) saved.dialect.entries[key] = std::string(value);
    }
  }

  tenon::inference::SavedModel saved;
  tenon::inference::RunCopy copy;
  tenon::inference::Runner runner;
  int32_t threads;
  bool omits_target_offset;
  std::string json;

 private:
  tenon_session_options session_options(const tenon_session_options* given) const {
    auto options = given != nullptr ? tenon::copy_sized(given, "the session's options")
                                    : tenon::sized<tenon_session_options>();
    if (options.precision == TENON_PRECISION_DEFAULT) options.precision = saved.job.precision;
    options.deterministic |= saved.job.deterministic ? 1 : 0;
    return options;
  }
};

struct tenon_samples {
  const tenon_model* model;
  tenon::inference::Samples rows;
};

namespace tenon::inference {
namespace {

// A model source promises it. Other layers may count the padding, as `flatten` does.
bool masks_padding(const SavedModel& saved) {
  return saved.job.pretrained && saved.job.test_views.empty();
}

Value predictions(const SavedModel& saved, Value output, bool softmax) {
  output = cast(output, TENON_F32);
  if (softmax) output = saved.gives_binary_logits() ? sigmoid(output) : nn::softmax(output);
  if (output.rank() == 4) output = transpose(output, {0, 3, 1, 2});
  return reshape(output, {output.dim(0), output.elements() / output.dim(0)});
}

tenon_tensor* compute_whole(Runner& runner, const Samples& samples, const Runner::Job& job) {
  const tenon_device* home = samples.given().dtype != 0 ? runner.device() : nullptr;
  const int64_t rows = samples.split().rows();
  std::optional<tensors::Result> result;
  if (runner.sorts(job, samples)) {
    runner.run(
        job, samples, [&](int64_t first, int64_t count, int64_t columns, const float* values) {
          if (!result) result.emplace(home, TENON_F32, Shape{rows, columns});
          result->write(first * columns * sizeof(float), values, count * columns * sizeof(float));
        });
    return result.value().release();
  }
  runner.run_chunks(job, samples,
                    [&](int64_t first, int64_t count, int64_t columns, const Session& session,
                        const std::string& state) {
                      if (!result) result.emplace(home, TENON_F32, Shape{rows, columns});
                      const size_t width = columns * sizeof(float);
                      result->copy(first * width, session, {state, 0, count * width});
                    });
  return result.value().release();
}

void compute(tenon_model* model, const tenon_samples* samples, const Runner::Job& job,
             const tenon_results* results) {
  require(non_null(samples, "the samples").model == &non_null(model, "the model"),
          "the samples were made for another model");
  const tenon_results sink = copy_sized(results, "the results");
  require((sink.write != nullptr) != (sink.tensor != nullptr),
          "the results need either 'write' or 'tensor'");
  if (sink.tensor != nullptr) {
    *sink.tensor = compute_whole(model->runner, samples->rows, job);
    return;
  }
  model->runner.run(
      job, samples->rows, [&](int64_t first, int64_t count, int64_t columns, const float* values) {
        call_plugin("the 'write' callback",
                    [&] { return sink.write(sink.user, first, count, columns, values); });
      });
}

}  // namespace
}  // namespace tenon::inference

using tenon::guard;
using tenon::non_null;
using tenon::or_empty;
using tenon::inference::Samples;
using tenon::inference::Trace;

tenon_status tenon_model_open(tenon_context* context, const char* run,
                              const tenon_model_options* options, tenon_model** model) {
  return guard([&] {
    tenon_model*& result = non_null(model, "the place for the model");
    result = new tenon_model(&non_null(context, "the context"), &non_null(run, "the run's folder"),
                             options != nullptr ? tenon::copy_sized(options, "the options")
                                                : tenon::sized<tenon_model_options>());
  });
}

void tenon_model_destroy(tenon_model* model) { delete model; }

tenon_status tenon_model_describe(tenon_model* model, const char** json) {
  return guard([&] {
    tenon_model& self = non_null(model, "the model");
    self.json = self.saved.describe();
    non_null(json, "the place for the description") = self.json.c_str();
  });
}

tenon_status tenon_model_evaluate(tenon_model* model, const char* data, const char* test,
                                  const char** json) {
  return guard([&] {
    tenon_model& self = non_null(model, "the model");
    self.json = evaluate(self.saved, self.runner, or_empty(data), or_empty(test), self.threads);
    non_null(json, "the place for the scores") = self.json.c_str();
  });
}

tenon_status tenon_samples_read(const tenon_model* model, const char* path,
                                tenon_samples** samples) {
  return guard([&] {
    tenon_samples*& result = non_null(samples, "the place for the samples");
    const auto& saved = non_null(model, "the model").saved;
    result = new tenon_samples{
        model, Samples(tenon::load_new_rows(tenon::registry_of(saved.context), saved.job.data,
                                            saved.trained, &non_null(path, "the path"), false,
                                            model->threads, saved.dialect))};
  });
}

tenon_status tenon_samples_from_texts(const tenon_model* model, const char* const* texts,
                                      const size_t* bytes, size_t count, tenon_samples** samples) {
  return guard([&] {
    tenon_samples*& result = non_null(samples, "the place for the samples");
    const auto& saved = non_null(model, "the model").saved;
    result = new tenon_samples{
        model, Samples(tenon::load_given_texts(saved.job.data, saved.trained, {texts, bytes, count},
                                               model->threads))};
  });
}

tenon_status tenon_samples_from_images(const tenon_model* model, const char* const* images,
                                       const size_t* bytes, size_t count, tenon_samples** samples) {
  return guard([&] {
    tenon_samples*& result = non_null(samples, "the place for the samples");
    const auto& saved = non_null(model, "the model").saved;
    result = new tenon_samples{model, Samples(tenon::load_given_images(
                                          tenon::registry_of(saved.context), saved.job.data,
                                          saved.trained, {images, bytes, count}, model->threads))};
  });
}

tenon_status tenon_samples_from_csv(const tenon_model* model, const char* csv, size_t bytes,
                                    tenon_samples** samples) {
  return guard([&] {
    tenon_samples*& result = non_null(samples, "the place for the samples");
    const auto& saved = non_null(model, "the model").saved;
    result = new tenon_samples{
        model, Samples(tenon::load_given_csv(tenon::registry_of(saved.context), saved.job.data,
                                             saved.trained, {&non_null(csv, "the table"), bytes},
                                             model->threads))};
  });
}

tenon_status tenon_samples_from_tensor(const tenon_model* model, const tenon_tensor* tensor,
                                       tenon_samples** samples) {
  return guard([&] {
    tenon_samples*& result = non_null(samples, "the place for the samples");
    const auto& saved = non_null(model, "the model").saved;
    const tenon::tensors::Borrowed inputs(tensor, "the inputs",
                                          {saved.context, model->runner.device()});
    result = new tenon_samples{model,
                               Samples({"tensor", tenon::read_new_inputs(inputs, saved.trained)})};
  });
}

tenon_status tenon_samples_view_tensor(const tenon_model* model, const tenon_tensor* tensor,
                                       tenon_samples** samples) {
  return guard([&] {
    tenon_samples*& result = non_null(samples, "the place for the samples");
    const auto& saved = non_null(model, "the model").saved;
    result = new tenon_samples{model, Samples(tensor, saved, model->runner.device())};
  });
}

tenon_status tenon_samples_add_column(tenon_samples* samples, const char* name,
                                      const tenon_tensor* rows) {
  return guard([&] {
    const tenon_model& model = *non_null(samples, "the samples").model;
    const std::string column = &non_null(name, "the column's name");
    samples->rows.add_column(column,
                             {rows,
                              tenon::text("the rows of '", column, "'"),
                              {model.saved.context, model.runner.device()}},
                             model.saved);
  });
}

void tenon_samples_destroy(tenon_samples* samples) { delete samples; }

int64_t tenon_samples_count(const tenon_samples* samples) {
  return samples != nullptr ? samples->rows.split().rows() : 0;
}

const char* tenon_samples_name(const tenon_samples* samples, int64_t row) {
  const bool named =
      samples != nullptr && row >= 0 && row < std::ssize(samples->rows.split().row_names);
  return named ? samples->rows.split().row_names[row].c_str() : nullptr;
}

tenon_status tenon_model_predict(tenon_model* model, const tenon_samples* samples, int32_t softmax,
                                 const tenon_results* results) {
  return guard([&] {
    const auto& saved = non_null(model, "the model").saved;
    const auto build = [&saved, softmax, omits = model->omits_target_offset](Trace& trace) {
      return tenon::inference::predictions(
          saved, omits ? trace.output_from_offset() : trace.output(), softmax != 0);
    };
    const bool ignores_padding =
        tenon::inference::masks_padding(saved) && saved.output_shape.size() == 1;
    tenon::inference::compute(model, samples,
                              {softmax != 0 ? "softmax" : "outputs", build, false, ignores_padding},
                              results);
  });
}

tenon_status tenon_model_embed(tenon_model* model, const tenon_samples* samples, const char* layer,
                               const tenon_results* results) {
  return guard([&] {
    const std::string name = or_empty(layer);
    const auto build = [name](Trace& trace) { return trace.embedding(name); };
    const bool ignores_padding =
        tenon::inference::masks_padding(non_null(model, "the model").saved);
    tenon::inference::compute(model, samples, {"embed " + name, build, false, ignores_padding},
                              results);
  });
}

tenon_status tenon_model_save(const tenon_model* model, const char* folder, int32_t overwrite) {
  return guard([&] { non_null(model, "the model").copy.write(or_empty(folder), overwrite != 0); });
}

tenon_status tenon_model_export(const tenon_model* model, const char* path, const char* layer,
                                int32_t overwrite) {
  const tenon_export_options options{sizeof(options), nullptr, path, layer, overwrite};
  return tenon_model_export_as(model, &options);
}

tenon_status tenon_model_export_as(const tenon_model* model, const tenon_export_options* options) {
  return guard([&] {
    tenon::inference::export_model(non_null(model, "the model").saved,
                                   tenon::copy_sized(options, "the options"));
  });
}

tenon_status tenon_model_export_name(const tenon_model* model, const char* format,
                                     const char** name) {
  return guard([&] {
    non_null(name, "the place for the name") =
        tenon::inference::export_name(non_null(model, "the model").saved, format).c_str();
  });
}
