#include "training/run/head.hpp"

namespace tenon::training {
namespace {

// Its layers would complain in their own terms, or take the embedding for scores.
void require_suitable(const recipe::Job& job, const recipe::Pretrained& model, const Data& data) {
  const bool takes_texts = model.vocabulary > 0;
  const Column& inputs = data.train.inputs;
  require(takes_texts ? inputs.has_tokens() : inputs.shape.size() > 2, model.place, ": ",
          model.name, " takes ", takes_texts ? "texts" : "images", ", but ", inputs.origin,
          " holds ", inputs.has_tokens() ? "texts" : "none");
  const bool only_embeds = !model.embedding.empty() && model.head.empty() && model.outputs == 0;
  require(!only_embeds || job.is_self_supervised() || !data.has_labels(), model.place,
          ": with this 'task' the model has no head, so it cannot learn classes; set task = "
          "\"classify\" under [model], or choose a self-supervised loss");
}

}  // namespace

int64_t count_classes(const recipe::Job& job, const Data& data, const char* advice) {
  if (!data.class_names.empty()) return std::ssize(data.class_names);
  require(!job.privacy || data.published_rows, job.data.place,
          ": the classes have no names, and a private run may not count them from the rows; ",
          advice);
  int64_t most = 1;
  for (const Split* split : {&data.train, &data.test}) {
    for (const int32_t label : split->targets.values<int32_t>()) {
      if (label > most && std::ranges::count(job.ignored_labels, label) == 0) most = label;
    }
  }
  return most + 1;
}

void fit_head(recipe::Job& job, const Data& data) {
  if (!job.pretrained) return;
  require_suitable(job, *job.pretrained, data);
  if (job.pretrained->head.empty() || job.pretrained->outputs > 0) return;
  if (!data.has_labels()) return job.set_outputs(element_count(data.train.targets.sample_shape()));
  const int64_t classes = count_classes(job, data, "set 'outputs' under [model]");
  job.set_outputs(job.has_binary_loss() && classes == 2 ? 1 : classes);
}

}  // namespace tenon::training
