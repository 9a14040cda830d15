// What the commands on a table of points share, with their benchmarks: flags, device and report.
#pragma once

#include <chrono>

#include "job.hpp"
#include "profile.hpp"
#include "tenon/cluster.h"
#include "tenon/distances.h"

namespace tenon::app {

// A command's own flags, and then those that all of these take.
std::vector<Flag> point_flags(std::initializer_list<Flag> own);
tenon_metric cluster_metric(const Arguments& arguments);
tenon_metric search_metric(const Arguments& arguments);
const char* metric_name(tenon_metric metric);
tenon_session_options session_options(const Arguments& arguments);
// They last as long as `words`.
std::vector<const char*> c_strings(const Words& words);

// An open table, which it closes.
class Points {
 public:
  Points(std::string name, const tenon_table& table);
  // The context must outlive it.
  Points(const Context& context, const tenon_table_request& request);
  Points(const Points&) = delete;
  Points& operator=(const Points&) = delete;
  ~Points() { table_.close(table_.self); }

  const tenon_table& table() const { return table_; }
  const tenon_rows* get() const { return &rows_; }
  // Empty if the file has none.
  Words column_names() const;

 private:
  std::string name_;
  tenon_table table_;
  tenon_rows rows_;
};

// As in tenon_table_request. With `wanted`, even if it is empty, an ignored column may be absent.
struct PointColumns {
  Words ignored{};
  std::string label{};
  std::optional<Words> wanted{};
  std::string id{};
  std::string encoding{};
  std::string decimal{};
  std::string thousands{};
  int32_t header = 0;
  int32_t threads = 0;
};
// What the flags say of the command's tables.
PointColumns point_columns(const Arguments& arguments);
std::unique_ptr<const Points> open_points(const Context& context, const std::string& file,
                                          const PointColumns& columns = {});

// The device of --device, by the rules of `train`.
class ChosenDevice {
 public:
  ChosenDevice(const Context& context, const Arguments& arguments);

  tenon_context* context() const { return context_; }
  tenon_device* get() const { return device_.get(); }
  // `backend`, `device`, `device_name` and `reason`.
  const Json& report() const { return report_; }

 private:
  tenon_context* context_;
  OpenDevice device_;
  Json report_;
};

template <class Handle, class Job, class Result, auto kCreate, auto kRun, auto kDestroy>
class PreparedJob : public Owned<Handle, kDestroy> {
 public:
  PreparedJob(const ChosenDevice& device, const Job& job)
      : Owned<Handle, kDestroy>(kCreate, device.context(), device.get(), &job) {}
  void run(Result& result) const { check(kRun(this->get(), &result)); }
};
using Clustering =
    PreparedJob<tenon_clustering, tenon_cluster_job, tenon_cluster_result, tenon_clustering_create,
                tenon_clustering_run, tenon_clustering_destroy>;
using Neighbors = PreparedJob<tenon_neighbors, tenon_neighbors_job, tenon_neighbors_result,
                              tenon_neighbors_create, tenon_neighbors_run, tenon_neighbors_destroy>;
using Pairwise = PreparedJob<tenon_pairwise, tenon_pairwise_job, tenon_pairwise_result,
                             tenon_pairwise_create, tenon_pairwise_run, tenon_pairwise_destroy>;

class Stopwatch {
 public:
  // The seconds since it was made, or last asked.
  double lap();

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

// Prints the first lines, and gives the report's first keys.
Json begin_report(const ChosenDevice& device, const Points& points, tenon_metric metric);
const char* precision_name(tenon_precision precision);
// Of any job's result.
template <class Result>
Json describe_run(const Result& result) {
  return {{"precision", precision_name(result.precision)},
          {"streamed", result.streamed != 0},
          {"peak_device_bytes", result.device_bytes}};
}
// Prints the last lines, and under --json the report.
void end_report(const Arguments& arguments, const Profile& profile, Json report,
                const Words& files);

}  // namespace tenon::app
