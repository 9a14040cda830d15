// The functions of cluster.h.
#include <cmath>
#include <random>

#include "clustering/fit.hpp"
#include "clustering/prepared_rows.hpp"
#include "clustering/scores.hpp"
#include "clustering/trial.hpp"
#include "graph/attrs_json.hpp"
#include "profile/hooks.hpp"
#include "ranks/agreement.hpp"
#include "ranks/balance.hpp"
#include "ranks/report.hpp"
#include "registry/context.hpp"
#include "runtime/transfers.hpp"
#include "tenon/cluster.h"
#include "tensors/result.hpp"

namespace tenon::clustering {
namespace {

constexpr const char* kPointsState = "cluster/points";
constexpr const char* kStartState = "cluster/start";
constexpr const char* kClassesState = "cluster/classes";
constexpr const char* kLabelsState = "cluster/labels";
constexpr const char* kCentroidsState = "cluster/centroids";
constexpr const char* kInertiaState = "cluster/inertia";
constexpr const char* kTableState = "cluster/table";

// Nothing for a job that only labels.
std::optional<recipe::UseOf<tenon_clusterer>> find_clusterer(const tenon_context* context,
                                                             const tenon_cluster_job& job) {
  if (job.clusterer == nullptr) {
    require(job.start != nullptr, "a job needs a clusterer's name, or centroids to label rows by");
    return std::nullopt;
  }
  require(job.options != nullptr || job.option_count == 0, "the clusterer's options are null");
  std::vector<std::string> options(job.option_count);
  for (size_t i = 0; i < job.option_count; ++i) options[i] = &non_null(job.options[i], "an option");
  return recipe::resolve_clusterer(registry_of(context), job.clusterer, options);
}

PreparedRows prepare(const tenon_cluster_job& job, const tensors::Site& site) {
  const bool cosine = is_cosine(job.metric);
  PreparedRows rows(job.points, {.normalise = cosine, .centre = !cosine}, site);
  if (job.clusterer == nullptr) {
    // A few new rows may lie much closer to each other than to the centroids.
    if (!cosine) rows.make_room_for({job.start, {.normalise = false, .centre = false}, site});
    return rows;
  }
  require(job.clusters >= 1 && job.clusters <= rows.rows(), rows.name(), ": cannot make ",
          job.clusters, " clusters of ", rows.rows(), " rows");
  return rows;
}

std::vector<float> read_start(const tenon_cluster_job& job, const PreparedRows& points) {
  if (job.start == nullptr) return {};
  const PreparedRows start(job.start, points);
  require(start.rows() == job.clusters, start.name(), " has ", start.rows(),
          " centroids, and there are to be ", job.clusters, " clusters");
  std::vector<float> values(start.rows() * start.columns());
  start.read(0, values);
  // Their squares must stay finite.
  const auto far = std::ranges::find_if(values, [](float x) { return std::abs(x) > 1e12F; });
  require(far == values.end(), start.name(), ": row ", (far - values.begin()) / start.columns(),
          " (counting from 0) lies too far from the points");
  return values;
}

// Without classes, every row is of class 0, and the table still gives the clusters' sizes.
std::vector<int32_t> read_classes(const tenon_cluster_job& job, int64_t rows) {
  if (job.classes == nullptr) return std::vector<int32_t>(rows);
  std::vector<int32_t> classes(job.classes, job.classes + rows);
  const auto least = std::ranges::min_element(classes);
  require(*least >= 0, "the class of row ", least - classes.begin(), " is negative");
  return classes;
}

}  // namespace

class Clustering : Feed {
 public:
  Clustering(tenon_context* context, tenon_device* device, const tenon_cluster_job& job)
      : use_(find_clusterer(context, job)),
        options_(use_ ? describe_attrs(use_->options).dump() : "{}"),
        rows_(prepare(job, {context, device})),
        scored_(job.classes != nullptr),
        classes_(read_classes(job, rows_.rows())),
        class_count_(int64_t{std::ranges::max(classes_)} + 1),
        problem_{
            kPointsState, rows_.rows(), rows_.rows(), rows_.columns(),
            job.clusters, job.metric,   job.seed,     job.start != nullptr ? kStartState : ""} {
    const std::vector<float> start = read_start(job, rows_);
    if (device->team) divide(context, device);
    plan(context, device,
         job.session != nullptr ? copy_sized(job.session, "the session's options")
                                : sized<tenon_session_options>());
    if (!start.empty()) session_->write(kStartState, start);
    if (problem_.streams()) return;
    load_chunk(0);
    session_->write(kClassesState, &classes_[offset_], problem_.rows * sizeof(int32_t));
  }

  void run(tenon_cluster_result& result) {
    const Fit::Outcome outcome = fit_ ? fit_->run(*session_, this) : Fit::Outcome{0, true};
    result.options = options_.c_str();
    result.iterations = outcome.iterations;
    result.converged = outcome.converged ? 1 : 0;
    result.streamed = problem_.streams() ? 1 : 0;
    const tenon_session_usage usage = session_->usage();
    result.precision = usage.precision;
    result.device_bytes = usage.state_bytes + usage.arena_bytes;

    table_.assign(problem_.clusters * class_count_, 0);
    result.inertia = 0;
    labels_ = result.labels;
    labels_tensor_.reset();
    if (result.labels_tensor != nullptr) {
      labels_tensor_.emplace(rows_.home(), TENON_I32, Shape{rows_.rows()});
    }
    std::vector<int32_t> all_labels(division_.divides() ? rows_.rows() : 0);
    if (division_.divides()) labels_ = all_labels.data();
    problem_.streams() ? each_chunk([&](bool) { label_chunk(result); }) : label_chunk(result);
    if (division_.divides()) combine(result, all_labels);
    result.inertia *= problem_.metric == TENON_METRIC_COSINE ? 0.5 : rows_.unit() * rows_.unit();
    judge(result);
    give_centroids(result);
    if (labels_tensor_) *result.labels_tensor = labels_tensor_->release();
  }

 private:
  // They go back to the caller's space in float64, which only the host has.
  void give_centroids(const tenon_cluster_result& result) const {
    if (result.centroids == nullptr && result.centroids_tensor == nullptr) return;
    const auto count = static_cast<size_t>(problem_.clusters * problem_.columns);
    std::vector<float> own(result.centroids == nullptr ? count : 0);
    const std::span centroids(own.empty() ? result.centroids : own.data(), count);
    read_part(*session_, {kCentroidsState, 0, centroids.size_bytes()}, centroids.data());
    rows_.restore(centroids);
    if (result.centroids_tensor == nullptr) return;
    tensors::Result tensor(rows_.home(), TENON_F32, {problem_.clusters, problem_.columns});
    tensor.write(0, centroids.data(), centroids.size_bytes());
    *result.centroids_tensor = tensor.release();
  }

  void divide(tenon_context* context, tenon_device* device) {
    const ranks::World& world = ranks::world();
    require(use_.has_value(), "a job of several ranks needs a clusterer");
    ranks::require_same({{"the points' shape", text(Shape{rows_.rows(), rows_.columns()})},
                         {"the points' hash", text(rows_.digest())},
                         {"k", text(problem_.clusters)},
                         {"the metric's number", text(problem_.metric)},
                         {"the seed", text(problem_.seed)},
                         {"the number of classes", text(class_count_)},
                         {"the file of centroids", problem_.start.empty() ? "absent" : "given"},
                         {"the clusterer", text(use_->type, " ", options_)}});
    require((use_->calls.flags & TENON_CLUSTERER_SHARES) != 0, use_->title,
            " cannot divide its rows among ranks; run it in one process");
    require(rows_.rows() >= world.count(), rows_.name(), ": ", world.count(),
            " ranks cannot divide ", rows_.rows(), " rows");
    division_ = ranks::balance(*device, rows_.rows(), [&](int64_t rows) {
      return time_search(context, device, rows, problem_.columns, problem_.clusters);
    });
    // Every rank gets a row.
    const ranks::Range own = division_.range(rows_.rows() - world.count());
    offset_ = own.first + world.rank();
    problem_.held_rows = problem_.rows = own.count + 1;
    problem_.others_rows = rows_.rows() - problem_.rows;
    ranks_ = ranks::describe(*device, division_).dump();
  }

  void combine(tenon_cluster_result& result, std::vector<int32_t>& labels) {
    const ranks::World& world = ranks::world();
    result.ranks = ranks_.c_str();
    result.streamed = world.any(result.streamed != 0) ? 1 : 0;
    result.inertia = world.total(result.inertia);
    world.sum(table_.data(), std::ssize(table_), TENON_I32);
    world.sum(labels.data(), std::ssize(labels), TENON_I32);
    if (result.labels != nullptr) std::ranges::copy(labels, result.labels);
    if (labels_tensor_) labels_tensor_->write(0, labels.data(), labels.size() * sizeof(int32_t));
  }

  // Halves the rows that the device holds until the job fits.
  void plan(tenon_context* context, tenon_device* device, const tenon_session_options& options) {
    constexpr int64_t kFewestRows = 256;
    const int64_t fewest = std::min(problem_.rows, std::max(kFewestRows, problem_.clusters));
    const auto halve = [&] { problem_.held_rows = std::max(fewest, (problem_.held_rows + 1) / 2); };
    while (true) {
      const uint64_t available = session_.emplace(device, options).usage().available_bytes;
      const uint64_t row_bytes = problem_.columns * sizeof(float);
      while (problem_.held_rows * row_bytes > available && problem_.held_rows > fewest) halve();
      problem_.share = division_.share_of(ranks::world().gather(problem_.held_rows));
      if (use_) fit_.emplace(context, *session_, *use_, problem_);
      const OwnedGraph graph(context);
      build_labelling(graph);
      label_ = session_->compile(graph);
      profile::name_program(label_, "label");
      const tenon_session_usage usage = session_->usage();
      const uint64_t needed = usage.state_bytes + usage.arena_bytes;
      // A rank's programs depend on the rows that the others hold.
      if (!ranks::world().any(needed > available)) return session_->allocate();
      if (needed <= available) continue;
      if (problem_.held_rows == fewest) {
        fail(TENON_ERROR_MEMORY, "too little memory: even ", fewest, " rows at a time need ",
             needed, " bytes, and ", available,
             " are available. Allow more, or ask for fewer restarts");
      }
      halve();
    }
  }

  void build_labelling(Graph graph) const {
    const Value points = problem_.held_points(graph);
    const auto [labels, centroids] = fit_ ? fit_->label(points) : label_by_start(problem_, points);
    const Value offsets = points - gather(centroids, labels);
    const Value squares = reshape(sum(offsets * offsets, {1}), labels.shape());
    const Value classes = state(graph, kClassesState, TENON_I32, labels.shape());
    assign(kLabelsState, labels);
    assign(kCentroidsState, centroids);
    assign(kInertiaState, sum(select(less(-1, labels), squares, 0)));
    assign(kTableState, contingency(labels, classes, problem_.clusters, class_count_));
  }

  void label_chunk(tenon_cluster_result& result) {
    const int64_t held = problem_.held_rows;
    if (problem_.streams())
      session_->write(kClassesState, &classes_[offset_ + first_], held * sizeof(int32_t));
    session_->run(label_);
    result.inertia += session_->read<float>(kInertiaState, 1)[0];
    const auto table = session_->read<int32_t>(kTableState, table_.size());
    std::ranges::transform(table, table_, table_.begin(), std::plus());
    constexpr size_t kWidth = sizeof(int32_t);
    const StatePart labels{kLabelsState, repeated_ * kWidth, (held - repeated_) * kWidth};
    const int64_t first = offset_ + first_ + repeated_;
    if (labels_tensor_) labels_tensor_->copy(first * kWidth, *session_, labels);
    if (labels_ != nullptr) read_part(*session_, labels, labels_ + first);
  }

  void judge(tenon_cluster_result& result) const {
    result.empty_clusters = 0;
    for (auto row = table_.begin(); row != table_.end(); row += class_count_) {
      result.empty_clusters += std::count(row, row + class_count_, 0) == class_count_ ? 1 : 0;
    }
    if (fit_ && result.empty_clusters > 0) {
      host->log(TENON_LOG_WARNING, text("only ", problem_.clusters - result.empty_clusters,
                                        " of the ", problem_.clusters, " clusters have rows: ",
                                        rows_.name(), " may have fewer distinct points than that")
                                       .c_str());
    }
    const Scores scores = scored_ ? score(table_, class_count_) : Scores{NAN, NAN, NAN};
    result.accuracy = scores.accuracy;
    result.nmi = scores.nmi;
    result.ari = scores.ari;
  }

  // The host prepares a chunk while the device works on the one before.
  void load_chunk(int64_t first) {
    rows_.load(tensors::row_range(offset_ + first, problem_.held_rows), *session_, kPointsState);
  }

  // The last chunk reaches back, so that all have one shape.
  void each_chunk(const std::function<void(bool is_last)>& work) override {
    const int64_t last = problem_.rows - problem_.held_rows;
    for (int64_t next = 0; next < problem_.rows; next += problem_.held_rows) {
      first_ = std::min(next, last);
      repeated_ = static_cast<int32_t>(next - first_);
      load_chunk(first_);
      session_->write(kRepeatedState, std::vector{repeated_});
      work(next >= last);
    }
  }

  // One random row from each of as many stretches.
  void load_sample(int64_t number) override {
    const int64_t held = problem_.held_rows;
    std::mt19937_64 random(problem_.seed + (static_cast<uint64_t>(number) << 32));
    std::vector<int32_t> sample(held);
    for (int64_t i = 0; i < held; ++i) {
      const int64_t first = i * problem_.rows / held;
      const int64_t count = (i + 1) * problem_.rows / held - first;
      sample[i] = static_cast<int32_t>(offset_ + first + random() % count);
    }
    rows_.load(sample, *session_, kPointsState);
    session_->write(kRepeatedState, std::vector<int32_t>{0});
  }

  std::optional<recipe::UseOf<tenon_clusterer>> use_;
  std::string options_;
  PreparedRows rows_;
  bool scored_;
  std::vector<int32_t> classes_;
  int64_t class_count_;
  Problem problem_;
  ranks::Division division_;
  int64_t offset_ = 0;  // of this rank's rows among all
  std::string ranks_;
  int32_t* labels_ = nullptr;  // where the run in hand puts them
  std::optional<tensors::Result> labels_tensor_;
  std::optional<Session> session_;
  std::optional<Fit> fit_;
  tenon_program* label_ = nullptr;
  std::vector<int32_t> table_;
  // Of the chunk on the device.
  int64_t first_ = 0;
  int32_t repeated_ = 0;
};

}  // namespace tenon::clustering

struct tenon_clustering : tenon::clustering::Clustering {
  using Clustering::Clustering;
};

using tenon::guard;
using tenon::non_null;

tenon_status tenon_clustering_create(tenon_context* context, tenon_device* device,
                                     const tenon_cluster_job* job, tenon_clustering** clustering) {
  return guard([&] {
    tenon_clustering*& result = non_null(clustering, "the place for the clustering");
    result =
        new tenon_clustering(&non_null(context, "the context"), &non_null(device, "the device"),
                             tenon::copy_sized(job, "the job"));
  });
}

void tenon_clustering_destroy(tenon_clustering* clustering) { delete clustering; }

tenon_status tenon_clustering_run(tenon_clustering* clustering, tenon_cluster_result* result) {
  return guard([&] {
    tenon_cluster_result filled = tenon::copy_sized(result, "the result");
    non_null(clustering, "the clustering").run(filled);
    tenon::fill_sized(result, filled, "the result");
  });
}
