#include "clustering/graph_fit.hpp"

#include "registry/callbacks.hpp"
#include "runtime/compile.hpp"
#include "runtime/ranks/world.hpp"
#include "tenon/collective.hpp"

namespace tenon::clustering {
namespace {

using Purpose = model::Builder::Purpose;

constexpr const char* kSeedState = "cluster/seed";
constexpr const char* kIterationState = "cluster/iteration";
// How many iterations it took to be done; 0 until then.
constexpr const char* kDoneState = "cluster/done";

// Asking whether it is done costs as much as a small iteration.
constexpr int64_t kIterationsPerAsk = 4;
constexpr int64_t kIterationsPerSample = 64;

}  // namespace

Value Problem::held_points(Graph graph) const {
  return state(graph, points, TENON_F32, {held_rows, columns});
}

Value Problem::counted(Graph graph, int64_t rows) const {
  if (!streams()) return {};
  return less(state(graph, kRepeatedState, TENON_I32, {}), iota(graph, TENON_I32, {rows}) + 1);
}

Value Problem::first_centroids(Graph graph) const {
  return start.empty() ? Value() : state(graph, start, TENON_F32, {clusters, columns});
}

Fit::Fit(tenon_context* context, const Session& session, const recipe::UseOf<tenon_clusterer>& use,
         Problem problem)
    : use_(&use), problem_(std::move(problem)) {
  const auto compile = [&](const char* name, const auto& build) {
    return compile_built(context, session, name, build);
  };
  initialise_ = compile("start clustering", [&](Graph graph) {
    model::JobValues job = job_values(graph);
    job.step = full_like(job.step, 0);
    assign(kIterationState, job.step);
    assign(kDoneState, job.step);
    auto builder = model::Builder::initialising(variables_, job, false);
    seed_rounds_ = call_seed(builder, graph);
    call_iterate(builder, graph, true);
  });
  if (seed_rounds_ > 0) {
    seed_ = compile("seed clusters", [&](Graph graph) {
      model::Builder builder(Purpose::kTrain, variables_, job_values(graph));
      call_seed(builder, graph);
    });
  }
  if (problem_.streams() && !takes_samples()) {
    accumulate_ = compile("add up a chunk", [&](Graph graph) {
      model::Builder builder(Purpose::kTrain, variables_, job_values(graph));
      call_iterate(builder, graph, false);
    });
  }
  iterate_ = compile("iterate", [&](Graph graph) {
    const model::JobValues job = job_values(graph);
    model::Builder builder(Purpose::kTrain, variables_, job);
    const Value done = call_iterate(builder, graph, true);
    const Value earlier = state(graph, kDoneState, TENON_I64, {});
    assign(kDoneState, select(earlier, earlier, select(done, job.step + 1, 0)));
    assign(kIterationState, job.step + 1);
  });
}

Fit::Outcome Fit::run(const Session& session, Feed* feed) const {
  session.write(kSeedState, std::vector{problem_.seed});
  if (problem_.streams()) feed->load_sample(0);
  session.run(initialise_);
  if (seed_rounds_ > 0) session.run(seed_, seed_rounds_);

  const int64_t most = AttrsView(&use_->options).integer("max_iterations");
  const bool shared = is_shared(problem_.share);
  // All ranks must make as many iterations, and any of them may be streaming.
  const bool asks_each = accumulate_ != nullptr || (shared && !takes_samples());
  for (int64_t made = 0; made < most;) {
    const int64_t now = asks_each ? 1 : std::min(kIterationsPerAsk, most - made);
    if (accumulate_ != nullptr) {
      feed->each_chunk([&](bool is_last) { session.run(is_last ? iterate_ : accumulate_); });
    } else {
      if (problem_.streams() && made > 0 && made % kIterationsPerSample == 0) {
        feed->load_sample(made);
      }
      session.run(iterate_, now);
    }
    made += now;
    int64_t done = session.read<int64_t>(kDoneState, 1)[0];
    if (shared) done = ranks::world().from_first(done);
    if (done != 0) return {done, true};
  }
  return {most, false};
}

Fit::Labelled Fit::label(Value rows) const {
  model::Builder builder(Purpose::kEvaluate, variables_, job_values(rows.graph()));
  const tenon_points points = describe(rows, true);
  tenon_value* labels = nullptr;
  tenon_value* centroids = nullptr;
  builder.in_scope(*use_, use_->path, use_->title, [&](tenon_scope* scope) {
    call_plugin("it", [&] {
      return use_->calls.label(use_->self.get(), scope, &use_->options, &points, &labels,
                               &centroids);
    });
    model::require_type(labels, TENON_I32, {rows.dim(0)}, "its labels");
    model::require_type(centroids, TENON_F32, {problem_.clusters, problem_.columns},
                        "its centroids");
  });
  return {points.counted != nullptr ? select(points.counted, labels, -1) : labels, centroids};
}

model::JobValues Fit::job_values(Graph graph) const {
  return {.seed = state(graph, kSeedState, TENON_I64, {}),
          .step = state(graph, kIterationState, TENON_I64, {})};
}

tenon_points Fit::describe(Value rows, bool ends_pass) const {
  const Graph graph = rows.graph();
  auto points = sized<tenon_points>();
  points.rows = rows.get();
  points.total_rows = problem_.rows + problem_.others_rows;
  points.share = &problem_.share;
  points.clusters = problem_.clusters;
  points.metric = problem_.metric;
  points.ends_pass = ends_pass ? 1 : 0;
  points.counted = problem_.counted(graph, rows.dim(0)).get();
  points.start = problem_.first_centroids(graph).get();
  return points;
}

int64_t Fit::call_seed(model::Builder& builder, Graph graph) const {
  int64_t rounds = 0;
  if (use_->calls.seed == nullptr) return rounds;
  const tenon_points given = describe(points(graph), true);
  builder.in_scope(*use_, use_->path, use_->title, [&](tenon_scope* scope) {
    call_plugin("it", [&] {
      return use_->calls.seed(use_->self.get(), scope, &use_->options, &given, &rounds);
    });
  });
  return rounds;
}

Value Fit::call_iterate(model::Builder& builder, Graph graph, bool ends_pass) const {
  const tenon_points given = describe(points(graph), ends_pass);
  tenon_value* done = nullptr;
  builder.in_scope(*use_, use_->path, use_->title, [&](tenon_scope* scope) {
    call_plugin("it", [&] {
      return use_->calls.iterate(use_->self.get(), scope, &use_->options, &given, &done);
    });
    require(!ends_pass || (done != nullptr && Value(done).rank() == 0),
            "it must say whether it is done, as a scalar");
  });
  return done;
}

}  // namespace tenon::clustering
