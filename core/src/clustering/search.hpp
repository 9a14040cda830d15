// The program that meets a tile of queries with a block of the rows, and keeps the nearest so far.
//
// It picks a few more candidates than are wanted, by scores that may be rounded, and measures those
// directly. From the last candidate's score and a bound on the rounding, it also knows how near a
// row can be that was passed over. A query whose result is farther than that is in doubt.
#pragma once

#include "clustering/distances.hpp"

namespace tenon::clustering {

// How candidates are scored; each is slower and surer than the one before.
enum class Scoring : uint8_t { kRounded, kStrict, kDirect };

class Search {
 public:
  // Both are [rows, count], in the device's memory if there is one.
  struct Places {
    int64_t* indices;
    float* distances;
    const tenon_device* device = nullptr;
  };

  // Compiles. `space` and `base` must outlive it. A `tile` of all rows must be run on all rows.
  Search(tenon_context* context, const Session& session, const MetricSpace& space, Window& base,
         Scoring scoring, int64_t tile, int64_t count);

  // Writes the results of these rows, which ascend, and gives those that are in doubt.
  std::vector<int32_t> run(const Session& session, std::span<const int32_t> queries,
                           const Places& places) const;

 private:
  struct Candidates {
    Value scores;  // q.b - |b|^2 / 2, in falling order
    Value places;  // in the block
  };

  void build(Graph graph) const;
  Value query_rows(Graph graph, Value numbers) const;
  Candidates pick(Value queries, Value is_new) const;
  Value nearest_passed_over(Value queries, Value last_score, Value radius) const;
  void load_queries(const Session& session, std::span<const int32_t> queries) const;
  void deliver(const Session& session, std::span<const int32_t> tile, const Places& places) const;
  std::string name(const char* part) const;
  // All rows are the queries, so the two share a state.
  bool is_whole() const { return base_->holds_all() && tile_ == base_->held(); }

  const MetricSpace* space_;
  Window* base_;
  Scoring scoring_;
  int64_t tile_;
  int64_t count_;
  tenon_program* program_ = nullptr;
};

}  // namespace tenon::clustering
