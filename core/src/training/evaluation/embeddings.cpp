#include "training/evaluation/embeddings.hpp"

#include <cmath>

#include "clustering/directed_fit.hpp"
#include "clustering/scores.hpp"
#include "clustering/search/base.hpp"
#include "model/embedding.hpp"
#include "runtime/compile.hpp"
#include "runtime/ranks/world.hpp"
#include "runtime/transfers.hpp"
#include "training/programs/feed.hpp"

namespace tenon::training {
namespace {

constexpr const char* kTableState = "embeddings/table";
constexpr const char* kLabelsState = "embeddings/labels";
constexpr const char* kIndicesState = "embeddings/indices";
constexpr const char* kDistancesState = "embeddings/distances";
constexpr const char* kHitsState = "embeddings/hits";
constexpr const char* kInertiaState = "embeddings/inertia";
constexpr const char* kSampleState = "embeddings/sample";
constexpr const char* kSampleClustersState = "embeddings/sample_clusters";

constexpr int64_t kMostSampleRows = 2000;
constexpr int64_t kMostSampleValues = 1 << 22;
// Centred unit vectors are scaled by this, since a clusterer takes no coordinate above 1.
constexpr double kScale = 0.5;

// A row that is zero or not finite becomes zeros.
Value unit_length(Value rows) {
  const Value squares = sum(rows * rows, {1});
  return select(less(0, squares) * less(squares, INFINITY), rows / sqrt(squares), 0);
}

// 0 if the targets are no classes, or all the same one. A private row's label has no say.
int64_t count_classes(const Task& task) {
  constexpr int32_t kMostClasses = 1 << 16;
  const Data& data = task.data;
  if (!data.has_classes()) return 0;
  int64_t count = 0;
  for (const Split* split : {&data.train, &data.test}) {
    if (task.job.privacy && split == &data.train) continue;
    const auto [least, most] = std::ranges::minmax(split->targets.values<int32_t>());
    require(least >= 0 && most < kMostClasses, split->targets.origin, " has the label ",
            least < 0 ? least : most, ", but [embeddings] scores labels from 0 to ",
            kMostClasses - 1);
    count = std::max<int64_t>(count, most + 1);
  }
  return count > 1 ? count : 0;
}

}  // namespace

Embeddings::Embeddings(const tensors::Site& site, const Session& session, const Task& task,
                       const Plan& plan, int64_t chunk_limit)
    : site_(site),
      task_(&task),
      settings_(&task.job.embeddings.value()),
      classes_(count_classes(task)) {
  sets_.push_back({&task.data.test, Evaluation(task.data.test, chunk_limit, 0, plan.division)});
  if (!settings_->fits_test_set) {
    sets_.push_back({&task.data.train, Evaluation(task.data.train, chunk_limit,
                                                  sets_[0].chunks.chunk(), plan.division)});
  }
  const int64_t rows = fitted().rows();
  clusters_ = settings_->clusters.value_or(classes_);
  require(clusters_ > 0, settings_->place,
          ": [embeddings] needs 'clusters', since the data does not have two or more classes");
  require(clusters_ <= rows, settings_->place, ": [embeddings] asks for ", clusters_,
          " clusters, but the ", fitted().name, " set has ", rows, " rows");
  if (classes_ > 0)
    neighbors_ = std::min(settings_->neighbors, sets_.size() == 1 ? rows - 1 : rows);

  const auto compile = [&](const char* name, const auto& build) {
    return compile_built(site.context, session, name, build);
  };
  start_ = compile("start embedding", [&](Graph graph) {
    for (const Set& set : sets_) set.chunks.cursor().seek(graph, set.chunks.first_row());
  });
  for (Set& set : sets_)
    set.embed_chunk = compile("embed", [&](Graph graph) { build_chunk(graph, plan, set); });
  if (plan.division.divides()) {
    join_ = compile("join embeddings", [&](Graph graph) { build_joining(graph); });
  }
  centre_ = compile("centre embeddings", [&](Graph graph) { build_centring(graph); });
  if (settings_->clusterer.calls.fit == nullptr) {
    fit_.emplace(site.context, session, settings_->clusterer,
                 clustering::Problem{.points = sets_.back().state(),
                                     .held_rows = rows,
                                     .rows = rows,
                                     .columns = columns_,
                                     .clusters = clusters_,
                                     .metric = TENON_METRIC_EUCLIDEAN,
                                     .seed = task.job.seed});
  }
  scores_ = compile("score embeddings", [&](Graph graph) { build_scores(graph); });
}

void Embeddings::build_chunk(Graph graph, const Plan& plan, const Set& set) {
  model::JobValues job = model::job_values(graph);
  job.rows = set.chunks.cursor().take(graph);
  model::Builder builder(model::Builder::Purpose::kEvaluate, plan.variables, job);
  forward(builder, *task_, plan, *set.split, job.rows, Augment::kNo);
  const Value rows = model::embedding(builder, settings_->layer, settings_->place);
  columns_ = rows.dim(1);
  assign(set.chunk_state(), unit_length(rows));
}

// Each rank has filled in its own rows.
void Embeddings::build_joining(Graph graph) const {
  for (const Set& set : sets_) {
    const Value row = iota(graph, TENON_I32, {set.split->rows(), 1});
    const Value is_own = less(set.chunks.first_row() - 1, row) * less(row, set.chunks.end_row());
    assign(set.state(), emit("tenon.all_sum", {select(is_own, rows_of(graph, set), 0)}));
  }
}

// Early in training all rows point nearly one way, and products would lose their differences.
void Embeddings::build_centring(Graph graph) const {
  const Value centre = mean(rows_of(graph, sets_.back()), {0});
  for (const Set& set : sets_) assign(set.state(), (rows_of(graph, set) - centre) * kScale);
}

void Embeddings::build_scores(Graph graph) const {
  const Value test = rows_of(graph, sets_[0]);
  Value labels = state(graph, kLabelsState, TENON_I32, {test.dim(0)});
  if (fit_) {
    const clustering::Fit::Labelled found = fit_->label(test);
    labels = found.labels;
    const Value offsets = test - gather(found.centroids, labels);
    assign(kInertiaState, sum(offsets * offsets));
  }

  const Value sampled = iota(graph, TENON_I32, {sample_rows()}) * (test.dim(0) / sample_rows());
  assign(kSampleState, gather(test, sampled) / kScale);
  assign(kSampleClustersState, gather(labels, sampled));
  if (classes_ == 0) return;

  const Value classes = classes_of(graph, sets_[0]);
  assign(kTableState, clustering::contingency(labels, classes, clusters_, classes_));
  if (neighbors_ > 0) assign(kHitsState, sum(equal(neighbors_vote(graph), classes)));
}

// Each test row's class, by the votes of its neighbours, weighted by exp(cosine / temperature).
Value Embeddings::neighbors_vote(Graph graph) const {
  const Value queries = rows_of(graph, sets_[0]);
  const Shape shape{queries.dim(0), neighbors_};
  const Value indices = state(graph, kIndicesState, TENON_I32, shape);
  const Value distances = state(graph, kDistancesState, TENON_F32, shape);
  // Between unit vectors, the cosine is one less half the squared distance.
  const Value scores = distances * distances * (-0.5 / (kScale * kScale * settings_->temperature));
  const Shape each_vote{queries.dim(0), 1, neighbors_};
  const Value weights = reshape(exp(scores - max(scores, {1})), each_vote);
  const Value votes = reshape(gather(classes_of(graph, sets_.back()), indices), each_vote);
  const Value for_class = equal(votes, iota(graph, TENON_I32, {classes_, 1}));
  return reshape(argmax(sum(select(for_class, weights, 0), {2}), {1}), {queries.dim(0)});
}

Value Embeddings::rows_of(Graph graph, const Set& set) const {
  return state(graph, set.state(), TENON_F32, {set.split->rows(), columns_});
}

Value Embeddings::classes_of(Graph graph, const Set& set) const {
  return state(graph, set.split->state_of(set.split->targets), TENON_I32, {set.split->rows()});
}

int64_t Embeddings::sample_rows() const {
  return std::clamp<int64_t>(kMostSampleValues / columns_, 1,
                             std::min(kMostSampleRows, task_->data.test.rows()));
}

void Embeddings::collect(const Programs& programs, const Set& set) const {
  const int64_t row_bytes = columns_ * element_bytes(TENON_F32);
  const int64_t chunk = set.chunks.chunk();
  const int64_t first = set.chunks.first_row();
  run_over(programs, *set.split, {set.embed_chunk, set.chunks.chunks(), chunk, {}, first},
           [&](int64_t run) {
             const int64_t row = first + run * chunk;
             programs.session.copy(set.state(), row * row_bytes, set.chunk_state(),
                                   std::min(chunk, set.chunks.end_row() - row) * row_bytes);
           });
}

std::vector<runs::Metric> Embeddings::no_scores() const {
  std::vector<runs::Metric> scores;
  if (neighbors_ > 0) scores.push_back({"knn_accuracy", NAN});
  if (classes_ > 0)
    scores.insert(scores.end(), {{"cluster_accuracy", NAN}, {"nmi", NAN}, {"ari", NAN}});
  scores.push_back({"cluster_spread", NAN});
  return scores;
}

std::vector<runs::Metric> Embeddings::score(const Programs& programs) const {
  programs.session.run(start_);
  for (const Set& set : sets_) collect(programs, set);
  if (join_ != nullptr) programs.session.run(join_);
  auto scores = ranks::world().is_first() ? judge(programs.session) : no_scores();
  for (runs::Metric& score : scores) score.value = ranks::world().from_first(score.value);
  return scores;
}

double Embeddings::find_nearest(const Session& session) const {
  const auto place = [&](const std::string& name) {
    return search::Place{device_memory(session, {name, 0, 0}), site_.device};
  };
  const auto source = [&](const Set& set) {
    return search::RowSource("the embeddings",
                             {sizeof(tenon_matrix), place(set.state()).memory, set.split->rows(),
                              columns_, TENON_ELEMENT_F32},
                             *site_.device);
  };
  const search::RowSource test = source(sets_[0]);
  const search::RowSource known = source(sets_.back());
  // The searcher takes what the plan has left, and streams if that is little.
  constexpr uint64_t kLeastBytes = uint64_t{16} << 20;
  const tenon_session_usage usage = session.usage();
  const tenon_session_options options{
      .size = sizeof(options),
      .max_memory =
          std::max(kLeastBytes, usage.available_bytes - usage.state_bytes - usage.arena_bytes)};
  search::Engine engine(site_.context, site_.device, &options);
  if (neighbors_ > 0) {
    search::Base(engine, known, TENON_METRIC_EUCLIDEAN, false)
        .search(
            sets_.size() > 1 ? &test : nullptr, neighbors_,
            {place(kIndicesState), TENON_ELEMENT_I32, place(kDistancesState), TENON_ELEMENT_F32});
  }
  if (fit_) return 0;
  const auto passes = [&](const search::RowSource& rows, bool fits) {
    return clustering::Passes(engine, rows,
                              {TENON_METRIC_EUCLIDEAN, clusters_, {0, rows.rows()}, {}, fits});
  };
  clustering::Centroids centroids = [&] {
    clustering::Passes fitted = passes(known, true);
    return run_directed_fit(engine, fitted, settings_->clusterer, task_->job.seed, {}, false)
        .centroids;
  }();
  return passes(test, false).label(centroids, place(kLabelsState), true)[0];
}

std::vector<runs::Metric> Embeddings::judge(const Session& session) const {
  session.run(centre_);
  double inertia = find_nearest(session);
  if (fit_) fit_->run(session);
  session.run(scores_);
  if (fit_) inertia = session.read<float>(kInertiaState, 1)[0];

  std::vector<runs::Metric> scores = no_scores();
  auto next = scores.begin();
  if (neighbors_ > 0) {
    next++->value =
        session.read<int32_t>(kHitsState, 1)[0] / static_cast<double>(task_->data.test.rows());
  }
  if (classes_ > 0) {
    const auto [accuracy, nmi, ari] =
        clustering::score(session.read<int32_t>(kTableState, clusters_ * classes_), classes_);
    for (const double value : {accuracy, nmi, ari}) next++->value = value;
  }
  next->value = inertia / (kScale * kScale * static_cast<double>(task_->data.test.rows()));
  return scores;
}

Embeddings::Sample Embeddings::sample(const Session& session) const {
  const int64_t count = sample_rows();
  std::vector<int32_t> rows(count);
  for (int64_t i = 0; i < count; ++i) {
    rows[i] = static_cast<int32_t>(i * (task_->data.test.rows() / count));
  }
  return {rows, session.read<int32_t>(kSampleClustersState, count),
          session.read<float>(kSampleState, count * columns_), columns_};
}

}  // namespace tenon::training
