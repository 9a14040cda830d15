#include "inference/evaluate.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/run_files/records.hpp"
#include "data/new_rows.hpp"
#include "model/metrics.hpp"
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
  set_dialect(settings.source.options, saved.dialect);
  Data data = complete_data(read_data(settings, saved.job.seed, threads), settings,
                            privacy::hold_out_for(settings), saved.job.seed, threads);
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
                       threads, saved.dialect);
}

// The columns that start each row of `scores`.
enum Sum : uint8_t { kLoss, kWeight, kHits, kLabelled, kSums };

// For each row: its terms of those sums, and then each metric's statistics.
Values scores(const SavedModel& saved, Trace& trace) {
  const model::Forward pass = trace.scored();
  const auto column = [&](Value given, double otherwise) {
    return reshape(given ? given : full_like(pass.losses, otherwise), {pass.losses.dim(0), 1});
  };
  Values parts{column(pass.weighted_losses(), 0), column(pass.weights, 1),
               pass.by_labels(column(pass.hits, 0)), column(pass.labelled, 1)};
  for (const recipe::MetricUse& metric : saved.job.test_metrics) {
    const Value table = trace.statistics(metric, pass);
    parts.push_back(metric.calls.keep != nullptr ? table : pass.by_labels(table));
  }
  return parts;
}

// With room for what each metric adds up or keeps.
std::vector<model::MetricTotals> empty_totals(const SavedModel& saved, Trace& trace, int64_t rows) {
  const Values parts = scores(saved, trace);
  std::vector<model::MetricTotals> all;
  for (const recipe::MetricUse& metric : saved.job.test_metrics) {
    const int64_t width = parts[kSums + all.size()].dim(1);
    model::MetricTotals& totals = all.emplace_back();
    if (metric.calls.keep == nullptr) {
      totals.means.resize(width);
      continue;
    }
    model::require_room_to_keep(metric, rows, width);
    totals.width = width;
    totals.kept.reserve(rows * width);
  }
  return all;
}

}  // namespace

std::string evaluate(const SavedModel& saved, Runner& runner, const std::string& data,
                     const std::string& test, int32_t threads) {
  require(saved.is_supervised(), saved.folder,
          " learned without labels, so it has no answers to score; use 'tenon embed', and then "
          "'tenon cluster --labels'");
  const Samples samples(load_test_set(saved, data, test, threads));
  const Split& split = samples.split();
  const bool classifies = model::classifies(saved.job, saved.targets());
  Trace shapes(saved, 1, saved.inputs().dtype);
  const Labelling labelling = labelling_of(saved.job, shapes.scored());
  if (classifies) check_labels(split, labelling);
  std::array<double, kSums> sums{};
  std::vector<model::MetricTotals> totals = empty_totals(saved, shapes, split.rows());
  runner.run({"evaluate", [&saved](Trace& trace) { return concat(scores(saved, trace), 1); }, true},
             samples, [&](int64_t, int64_t count, int64_t, const float* next) {
               for (int64_t row = 0; row < count; ++row) {
                 for (double& sum : sums) sum += *next++;
                 for (model::MetricTotals& one : totals) {
                   for (double& sum : one.means) sum += *next++;
                   one.kept.insert(one.kept.end(), next, next + one.width);
                   next += one.width;
                 }
               }
             });
  nlohmann::ordered_json result{
      {"test_loss", sums[kLoss] / sums[kWeight]},
      {"test_accuracy", classifies ? sums[kHits] / sums[kLabelled] : NAN}};
  if (classifies) result[model::kMajorityMetric] = majority_share(split, labelling);
  std::vector<runs::Curve> curves;
  for (size_t i = 0; i < totals.size(); ++i) {
    for (double& sum : totals[i].means) sum /= sums[kLabelled];
    const auto [values, curve] = finish_metric(saved.job.test_metrics[i], labelling, totals[i]);
    for (const auto& [name, value] : values) result[name] = value;
    if (curve) curves.push_back(*curve);
  }
  if (!curves.empty()) result["curves"] = runs::describe_curves(curves);
  result.update({{"test_samples", split.rows()}, {"held_out", split.is_subset()}});
  return result.dump();
}

}  // namespace tenon::inference
