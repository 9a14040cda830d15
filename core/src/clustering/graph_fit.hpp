// A clusterer's programs within a session, for points that are in one of its states.
#pragma once

#include "model/builder.hpp"
#include "tenon/backend.hpp"
#include "tenon/session.hpp"

namespace tenon::clustering {

struct Problem {
  std::string points;  // the state, F32 [held_rows, columns], prepared as tenon_points says
  int64_t held_rows;
  int64_t rows;
  int64_t columns;
  int64_t clusters;
  tenon_metric metric;
  int64_t seed;
  std::string start{};  // if given, the state with the first centroids
  // Where ranks divide the rows, `rows` are this rank's, and `share` is of those held at once.
  int64_t others_rows = 0;
  tenon_share share = sized<tenon_share>();

  bool streams() const { return held_rows < rows; }
  Value held_points(Graph graph) const;
  // As in tenon_points, for `rows` rows at a time.
  Value counted(Graph graph, int64_t rows) const;
  Value first_centroids(Graph graph) const;
};

// Fills the points' state where it cannot hold all rows.
class Feed : public Interface {
 public:
  virtual void load_sample(int64_t number) = 0;
  // Calls `work` after loading each chunk, and sets kRepeatedState.
  virtual void each_chunk(const std::function<void(bool is_last)>& work) = 0;
};

// An I32 scalar: how many of a chunk's first rows were in the chunk before it.
constexpr const char* kRepeatedState = "cluster/repeated";

class Fit {
 public:
  struct Labelled {
    Value labels;     // I32 [N]; -1 for a repeated row
    Value centroids;  // F32 [clusters, columns]
  };
  struct Outcome {
    int64_t iterations;
    bool converged;
  };

  // Compiles. A session can hold one fit, and both it and `use` must outlive that.
  Fit(tenon_context* context, const Session& session, const recipe::UseOf<tenon_clusterer>& use,
      Problem problem);

  // `feed` is needed if the problem streams.
  Outcome run(const Session& session, Feed* feed = nullptr) const;
  // For the caller's own programs, which run afterwards. The rows may be others than those fitted.
  Labelled label(Value rows) const;
  Value points(Graph graph) const { return problem_.held_points(graph); }

 private:
  model::JobValues job_values(Graph graph) const;
  tenon_points describe(Value rows, bool ends_pass) const;
  int64_t call_seed(model::Builder& builder, Graph graph) const;
  Value call_iterate(model::Builder& builder, Graph graph, bool ends_pass) const;
  bool takes_samples() const { return (use_->calls.flags & TENON_CLUSTERER_SAMPLES) != 0; }

  const recipe::UseOf<tenon_clusterer>* use_;
  Problem problem_;
  model::Variables variables_;
  int64_t seed_rounds_ = 0;
  tenon_program* initialise_ = nullptr;
  tenon_program* seed_ = nullptr;
  tenon_program* accumulate_ = nullptr;
  tenon_program* iterate_ = nullptr;
};

}  // namespace tenon::clustering
