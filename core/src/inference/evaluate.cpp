#include "inference/evaluate.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "data/new_rows.hpp"
#include "privacy/hold_out.hpp"
#include "registry/context.hpp"

namespace tenon::inference {
namespace {

void require_same_kind(const SavedModel& saved, const Data& data) {
  for (const Column* column : saved.trained.train.columns()) {
    const Column& wanted = *column;
    require(data.test.find(wanted.name) != nullptr, data.test.inputs.origin, " lacks the column '",
            wanted.name, "', which the model was trained with");
    const Column& given = *data.test.find(wanted.name);
    require(given.dtype == wanted.dtype && given.sample_shape() == wanted.sample_shape(),
            given.origin, ": a row is ", dtype_name(given.dtype), " ", given.sample_shape(),
            " here, but was ", dtype_name(wanted.dtype), " ", wanted.sample_shape(),
            " in training");
  }
  require(data.class_names.empty() || saved.trained.class_names.empty() ||
              data.class_names == saved.trained.class_names,
          data.test.targets.origin, " names other classes than the training data did");
}

Split load_own_test_set(const SavedModel& saved, const std::string& path, int32_t threads) {
  recipe::DataSettings settings = saved.resolve(path).data;
  require(settings.path.empty() || files::exists(settings.path), "the run's data, ", settings.path,
          ", is not there; give its place with --data, or other labelled files with --test");
  settings.is_private = saved.private_reading;
  Data data = complete_data(read_data(settings, threads), settings, privacy::hold_out_for(settings),
                            saved.job.seed, threads);
  require_same_kind(saved, data);
  require(!data.test.is_empty, "no row of ", data.test.inputs.origin,
          " is held out; give other labelled files with --test");
  if (data.holds_out_rows() && saved.job.privacy && !saved.job.privacy->public_test) {
    host->log(TENON_LOG_WARNING,
              "these scores of private held-out rows have no noise, so the run's epsilon does not "
              "cover them");
  }
  if (data.holds_out_rows() && !saved.data_hash.empty() &&
      start_hash(data).get() != saved.data_hash) {
    host->log(TENON_LOG_WARNING,
              "this is not the data that the run was trained on, so the rows that are held out of "
              "it may include training rows; --test scores all the rows of other files");
  }
  return std::move(data.test);
}

Split load_test_set(const SavedModel& saved, const std::string& data, std::string test,
                    int32_t threads) {
  require(data.empty() || test.empty(), "give --data or --test, not both");
  require(saved.is_run || !test.empty(), saved.folder,
          " is a pretrained model with no data of its own; give labelled files with --test");
  if (test.empty() && !saved.job.data.test_path.empty()) {
    test = saved.job.data.test_path;
    require(data.empty() && files::exists(test), "the run's test set was given apart, as ", test,
            "; give its place, or other labelled files, with --test");
  }
  if (test.empty()) return load_own_test_set(saved, data, threads);
  return load_new_rows(registry_of(saved.context), saved.job.data, saved.trained, test, true,
                       threads);
}

// For each row: its loss, the share of its answers that are right, and each metric's statistics.
Values scores(const SavedModel& saved, Trace& trace) {
  const model::Forward pass = trace.scored();
  const Shape column{pass.losses.dim(0), 1};
  Values parts{reshape(pass.losses, column),
               reshape(pass.hits ? pass.hits : full_like(pass.losses, 0), column)};
  for (const recipe::MetricUse& metric : saved.job.test_metrics) {
    parts.push_back(trace.statistics(metric));
  }
  return parts;
}

}  // namespace

std::string evaluate(const SavedModel& saved, Runner& runner, const std::string& data,
                     const std::string& test, int32_t threads) {
  require(saved.is_supervised(), saved.folder,
          " learned without labels, so it has no answers to score; use 'tenon embed', and then "
          "'tenon cluster --labels'");
  const Samples samples(load_test_set(saved, data, test, threads));
  const Split& split = samples.split();
  const bool has_labels = saved.trained.has_labels();
  Trace shapes(saved, 1, saved.inputs().dtype);
  if (has_labels) check_labels(split, shapes.output().dim(-1));
  std::vector<double> means;
  const auto rows = static_cast<double>(split.rows());
  runner.run({"evaluate", [&saved](Trace& trace) { return concat(scores(saved, trace), 1); }, true},
             samples, [&](int64_t, int64_t count, int64_t columns, const float* values) {
               means.resize(columns);
               for (int64_t i = 0; i < count * columns; ++i) means[i % columns] += values[i];
             });
  for (double& mean : means) mean /= rows;
  nlohmann::ordered_json result{{"test_loss", means[0]},
                                {"test_accuracy", has_labels ? means[1] : NAN}};
  auto next = means.begin() + 2;
  for (const recipe::MetricUse& metric : saved.job.test_metrics) {
    const auto first = std::exchange(next, next + shapes.statistics(metric).dim(1));
    result["test_" + metric.path] = model::finish_metric(metric, {first, next});
  }
  result.update({{"test_samples", split.rows()}, {"held_out", split.is_subset()}});
  return result.dump();
}

}  // namespace tenon::inference
