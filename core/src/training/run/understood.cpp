#include "training/run/understood.hpp"

#include "model/column_types.hpp"
#include "training/run/head.hpp"

namespace tenon::training {

runs::Json describe_understood(const Task& task) {
  const Data& data = task.data;
  const AttrsView settled(&data.settled);
  runs::Json understood = model::describe_columns(data.train);
  understood["source"] = task.job.data.source_name;
  understood["train"] = data.train.inputs.origin;
  understood["test"] = data.holds_out_rows() ? runs::Json() : runs::Json(data.test.inputs.origin);
  if (data.holds_out_rows()) understood["test_fraction"] = task.job.data.held_out_share();
  understood["classes"] = data.class_names;
  if (data.has_classes() && !task.job.privacy) {
    understood["class_count"] = count_classes(task.job, data, "");
  }
  if (settled.has("columns")) understood["columns"] = settled.strings("columns");
  return understood;
}

}  // namespace tenon::training
