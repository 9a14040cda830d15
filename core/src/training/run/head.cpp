#include "training/run/head.hpp"

namespace tenon::training {
namespace {

int64_t count_classes(const recipe::Job& job, const Data& data) {
  if (!data.class_names.empty()) return std::ssize(data.class_names);
  require(!job.privacy || data.published_rows, job.data.place,
          ": the classes have no names, and a private run may not count them from the rows; set "
          "'outputs' under [model]");
  int64_t most = 1;
  for (const Split* split : {&data.train, &data.test}) {
    most = std::max<int64_t>(most, std::ranges::max(split->targets.values<int32_t>()));
  }
  return most + 1;
}

}  // namespace

void fit_head(recipe::Job& job, const Data& data) {
  if (!job.pretrained || job.pretrained->head.empty() || job.pretrained->outputs > 0) return;
  job.set_outputs(data.has_labels() ? count_classes(job, data)
                                    : element_count(data.train.targets.sample_shape()));
}

}  // namespace tenon::training
