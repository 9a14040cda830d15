#include "inference/evaluate.hpp"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "registry/context.hpp"
#include "data/new_rows.hpp"

namespace tenon::inference {
namespace {

void require_same_kind(const SavedModel& saved, const training::Data& data) {
  for (const auto column : {&training::Split::inputs, &training::Split::targets}) {
    const training::Column& given = data.test.*column;
    const training::Column& wanted = saved.trained.train.*column;
    require(given.dtype == wanted.dtype && given.sample_shape() == wanted.sample_shape(),
            given.origin, ": a row is ", dtype_name(given.dtype), " ", given.sample_shape(),
            " here, but was ", dtype_name(wanted.dtype), " ", wanted.sample_shape(),
            " in training");
  }
  require(data.class_names.empty() || saved.trained.class_names.empty() ||
              data.class_names == saved.trained.class_names,
          data.test.targets.origin, " names other classes than the training data did");
}

training::Split load_own_test_set(const SavedModel& saved, const std::string& path,
                                  int32_t threads) {
  recipe::DataSettings settings = saved.resolve(path).data;
  require(settings.path.empty() || files::exists(settings.path), "the run's data, ", settings.path,
          ", is not there; give its place with --data, or other labelled files with --test");
  settings.is_private = saved.private_reading;
  training::Data data = training::load_data(settings, saved.job.seed, threads);
  require_same_kind(saved, data);
  require(!data.test.is_empty, "no row of ", data.test.inputs.origin,
          " is held out; give other labelled files with --test");
  if (data.holds_out_rows() && saved.job.privacy && !saved.job.privacy->public_test) {
    host->log(TENON_LOG_WARNING,
              "these scores of private held-out rows have no noise, so the run's epsilon does not "
              "cover them");
  }
  if (!data.test.origin_rows.empty() && !saved.data_hash.empty() &&
      training::start_hash(data).get() != saved.data_hash) {
    host->log(TENON_LOG_WARNING,
              "this is not the data that the run was trained on, so the rows that are held out of "
              "it may include training rows; --test scores all the rows of other files");
  }
  return std::move(data.test);
}

training::Split load_test_set(const SavedModel& saved, const std::string& data, std::string test,
                              int32_t threads) {
  require(data.empty() || test.empty(), "give --data or --test, not both");
  if (test.empty() && !saved.job.data.test_path.empty()) {
    test = saved.job.data.test_path;
    require(data.empty() && files::exists(test), "the run's test set was given apart, as ", test,
            "; give its place, or other labelled files, with --test");
  }
  if (test.empty()) return load_own_test_set(saved, data, threads);
  return training::load_new_rows(registry_of(saved.context), saved.job.data, saved.trained, test,
                                 true, threads);
}

// Each row's loss and, for classes, whether its answer is right.
Value scores(Trace& trace, bool classes) {
  const Value output = trace.output();
  const Shape column{output.dim(0), 1};
  const Value losses = reshape(trace.losses(), column);
  if (!classes) return losses;
  const Value targets = state(trace.graph(), targets_state(column[0]), TENON_I32, {column[0]});
  return concat({losses, cast(equal(argmax(output, {1}), reshape(targets, column)), TENON_F32)}, 1);
}

}  // namespace

std::string evaluate(const SavedModel& saved, Runner& runner, const std::string& data,
                     const std::string& test, int32_t threads) {
  require(saved.is_supervised(), saved.folder,
          " learned without labels, so it has no answers to score; use 'tenon embed', and then "
          "'tenon cluster --labels'");
  const Samples samples(load_test_set(saved, data, test, threads));
  const training::Split& split = samples.split();
  const bool classes = saved.is_classifier();
  if (classes) training::check_labels(split, element_count(saved.output_shape));
  std::array<double, 2> sums{};
  runner.run({"evaluate", [classes](Trace& trace) { return scores(trace, classes); }, true},
             samples, [&](int64_t, int64_t count, int64_t columns, const float* values) {
               for (int64_t i = 0; i < count * columns; ++i) sums[i % columns] += values[i];
             });
  const auto rows = static_cast<double>(split.rows());
  return nlohmann::ordered_json{{"test_loss", sums[0] / rows},
                                {"test_accuracy", classes ? sums[1] / rows : NAN},
                                {"test_samples", split.rows()},
                                {"held_out", !split.origin_rows.empty()}}
      .dump();
}

}  // namespace tenon::inference
