// Running a clusterer that builds graphs. It gets the rows centred, scaled and as F32.
#include <random>

#include "clustering/graph_fit.hpp"
#include "clustering/method.hpp"
#include "clustering/prepared_rows.hpp"
#include "runtime/fitting.hpp"
#include "runtime/profile/hooks.hpp"
#include "runtime/ranks/world.hpp"
#include "runtime/transfers.hpp"

namespace tenon::clustering {
namespace {

constexpr const char* kPointsState = "cluster/points";
constexpr const char* kStartState = "cluster/start";
constexpr const char* kLabelsState = "cluster/labels";
constexpr const char* kCentroidsState = "cluster/centroids";
constexpr const char* kInertiaState = "cluster/inertia";

std::vector<float> read_start(const search::RowSource& source, const PreparedRows& points) {
  std::vector<float> values(source.rows() * source.columns());
  PreparedRows(source, points).read(0, values);
  // Their squares must stay finite.
  const auto far = std::ranges::find_if(values, [](float x) { return std::abs(x) > 1e12F; });
  require(far == values.end(), source.name(), ": row ", (far - values.begin()) / source.columns(),
          " (counting from 0) lies too far from the points");
  return values;
}

class GraphMethod : public Method, Feed {
 public:
  explicit GraphMethod(const Task& task)
      : rows_(task.rows, task.job.metric),
        offset_(task.own.first),
        problem_{kPointsState,
                 task.own.count,
                 task.own.count,
                 task.rows.columns(),
                 task.job.clusters,
                 task.job.metric,
                 task.job.seed,
                 task.start != nullptr ? kStartState : "",
                 task.rows.rows() - task.own.count} {
    require(task.weights.empty(), task.use->title, " takes no weights");
    const std::vector start =
        task.start != nullptr ? read_start(*task.start, rows_) : std::vector<float>();
    plan(task);
    if (!start.empty()) session_->write(kStartState, start);
    if (!problem_.streams()) load_chunk(0);
  }

  bool needs_labels_on_host() const override { return true; }

  void run(const search::Place& labels, tenon_cluster_result& result) override {
    const Fit::Outcome outcome = fit_->run(*session_, this);
    result.iterations = outcome.iterations;
    result.converged = outcome.converged ? 1 : 0;
    result.streamed = problem_.streams() ? 1 : 0;
    const tenon_session_usage usage = session_->usage();
    result.precision = usage.precision;
    result.device_bytes = usage.state_bytes + usage.arena_bytes;
    result.inertia = 0;
    const auto label_chunk = [&](bool /*is_last*/) {
      session_->run(label_);
      result.inertia += session_->read<float>(kInertiaState, 1)[0];
      constexpr size_t kWidth = sizeof(int32_t);
      read_part(*session_,
                {kLabelsState, repeated_ * kWidth, (problem_.held_rows - repeated_) * kWidth},
                static_cast<int32_t*>(labels.memory) + first_ + repeated_);
    };
    problem_.streams() ? each_chunk(label_chunk) : label_chunk(true);
    result.inertia *= problem_.metric == TENON_METRIC_COSINE ? 0.5 : rows_.unit() * rows_.unit();
  }

  void write_centroids(const search::Place& place, tenon_element element) override {
    const std::vector<double> wide = rows_.restored(
        session_->read<float>(kCentroidsState, problem_.clusters * problem_.columns));
    if (element == TENON_ELEMENT_F64) return place.write(wide.data(), wide.size() * sizeof(double));
    const std::vector<float> narrow(wide.begin(), wide.end());
    place.write(narrow.data(), narrow.size() * sizeof(float));
  }

 private:
  // Halves the rows that the device holds until the job fits.
  void plan(const Task& task) {
    const tenon_session_options options =
        task.job.session != nullptr ? copy_sized(task.job.session, "the session's options")
                                    : sized<tenon_session_options>();
    constexpr int64_t kFewestRows = 256;
    const int64_t fewest = std::min(problem_.rows, std::max(kFewestRows, problem_.clusters));
    uint64_t needed = 0;
    uint64_t available = session_.emplace(task.site.device, options).usage().available_bytes;
    const auto attempt = [&](int64_t rows) -> int64_t {
      problem_.held_rows = rows;
      needed = rows * problem_.columns * sizeof(float);
      // A rank's programs depend on the rows that the others hold, so it compiles until all fit.
      for (bool done = needed > available && rows > fewest; !done;) {
        available = session_.emplace(task.site.device, options).usage().available_bytes;
        needed = compile(task);
        done = !ranks::world().any(needed > available) || needed > available;
      }
      return static_cast<int64_t>(needed - std::min(needed, available));
    };
    if (!largest_that_fits(problem_.rows, fewest, attempt)) {
      search::fail_to_fit(fewest, needed, available);
    }
    session_->allocate();
  }

  // Gives the bytes that the session then needs.
  uint64_t compile(const Task& task) {
    problem_.share = task.division.share_of(ranks::world().gather(problem_.held_rows));
    fit_.emplace(task.site.context, *session_, *task.use, problem_);
    const OwnedGraph graph(task.site.context);
    build_labelling(graph);
    label_ = session_->compile(graph);
    profile::name_program(label_, "label");
    const tenon_session_usage usage = session_->usage();
    return usage.state_bytes + usage.arena_bytes;
  }

  void build_labelling(Graph graph) const {
    const Value points = problem_.held_points(graph);
    const auto [labels, centroids] = fit_->label(points);
    const Value offsets = points - gather(centroids, labels);
    const Value squares = reshape(sum(offsets * offsets, {1}), labels.shape());
    assign(kLabelsState, labels);
    assign(kCentroidsState, centroids);
    assign(kInertiaState, sum(select(less(-1, labels), squares, 0)));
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

  PreparedRows rows_;
  int64_t offset_;  // of this rank's rows among all
  Problem problem_;
  std::optional<Session> session_;
  std::optional<Fit> fit_;
  tenon_program* label_ = nullptr;
  // Of the chunk on the device.
  int64_t first_ = 0;
  int32_t repeated_ = 0;
};

}  // namespace

std::unique_ptr<Method> graph_method(const Task& task) {
  return std::make_unique<GraphMethod>(task);
}

}  // namespace tenon::clustering
