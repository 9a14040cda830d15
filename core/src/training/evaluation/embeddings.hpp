// The [embeddings] table's work: after an epoch, a layer's outputs are clustered and scored where
// they lie. docs/embeddings.md has the protocol.
#pragma once

#include "base/run_files/history.hpp"
#include "clustering/graph_fit.hpp"
#include "runtime/tensors/borrowed.hpp"
#include "training/evaluation/evaluation.hpp"
#include "training/programs/programs.hpp"

namespace tenon::training {

class Embeddings {
 public:
  // Evenly spaced test rows.
  struct Sample {
    std::vector<int32_t> rows;
    std::vector<int32_t> clusters;
    std::vector<float> values;  // rows by columns
    int64_t columns;
  };

  // Compiles. `task` must outlive it.
  Embeddings(const tensors::Site& site, const Session& session, const Task& task, const Plan& plan,
             int64_t chunk_limit);

  // For the weights as they are. Every rank must call it.
  std::vector<runs::Metric> score(const Programs& programs) const;
  // The same names, with NaN.
  std::vector<runs::Metric> no_scores() const;
  // Of the latest scoring, on rank 0.
  Sample sample(const Session& session) const;

  int64_t most_rows() const {
    return std::max(sets_[0].chunks.chunk(), sets_.back().chunks.chunk());
  }
  int64_t columns() const { return columns_; }
  int64_t clusters() const { return clusters_; }
  int64_t neighbors() const { return neighbors_; }
  const Split& fitted() const { return *sets_.back().split; }

 private:
  // A split whose embeddings are collected in a state.
  struct Set {
    const Split* split;
    Evaluation chunks;
    tenon_program* embed_chunk = nullptr;

    std::string state() const { return split->name + "/embeddings"; }
    std::string chunk_state() const { return state() + "/chunk"; }
  };

  void build_chunk(Graph graph, const Plan& plan, const Set& set);
  void build_joining(Graph graph) const;
  void build_centring(Graph graph) const;
  void build_scores(Graph graph) const;
  Value rows_of(Graph graph, const Set& set) const;
  Value classes_of(Graph graph, const Set& set) const;
  Value neighbors_vote(Graph graph) const;
  void collect(const Programs& programs, const Set& set) const;
  // Writes the neighbours and, unless graphs find them, the labels. Gives the test rows' inertia.
  double find_nearest(const Session& session) const;
  std::vector<runs::Metric> judge(const Session& session) const;
  int64_t sample_rows() const;

  tensors::Site site_;
  const Task* task_;
  const recipe::EmbeddingSettings* settings_;
  std::vector<Set> sets_;  // the test set first, and the fitted one last
  int64_t classes_ = 0;
  int64_t clusters_ = 0;
  int64_t neighbors_ = 0;
  int64_t columns_ = 0;
  std::optional<clustering::Fit> fit_;  // for a clusterer that builds graphs
  tenon_program* start_ = nullptr;
  tenon_program* join_ = nullptr;  // where ranks divide the rows
  tenon_program* centre_ = nullptr;
  tenon_program* scores_ = nullptr;
};

}  // namespace tenon::training
