#include "training/run/starter_choice.hpp"

#include "training/run/head.hpp"

namespace tenon::training {
namespace {

const char* starter_for(const Column& inputs) {
  if (inputs.has_tokens()) return "texts";
  return inputs.shape.size() == 4 ? "images" : "numbers";
}

bool has_large_images(const Column& inputs) {
  constexpr int64_t kLargestSmallSide = 64;
  return inputs.shape.size() == 4 && std::max(inputs.shape[1], inputs.shape[2]) > kLargestSmallSide;
}

// A recipe's loss says whether a column of ages or prices holds classes. Here nothing does.
void require_clear_task(const Task& task, int64_t classes) {
  constexpr int64_t kMostLikelyClasses = 20;
  const Data& data = task.data;
  const auto is_whole = [](const std::string& name) {
    return name.find_first_not_of("-0123456789") == std::string::npos;
  };
  const bool is_guessed = data.settled.entries.contains("task");
  require(task.job.data.source_name != "table" || !is_guessed || classes <= kMostLikelyClasses ||
              !std::ranges::all_of(data.class_names, is_whole),
          data.train.targets.origin, ": the labels are ", classes,
          " different whole numbers, which may be amounts or classes; add --set "
          "data.task=regression or --set data.task=classification");
}

}  // namespace

recipe::Starter choose_starter(const Task& task) {
  const Data& data = task.data;
  const recipe::Job& job = task.job;
  const Column& targets = data.train.targets;
  require(data.has_classes() || (!data.has_labels() && targets.shape.size() <= 2), targets.origin,
          ": each sample has targets of the shape ", targets.sample_shape(),
          ", and Tenon has no ready model for that; write a recipe with [model]");
  recipe::Starter starter{starter_for(data.train.inputs), element_count(targets.sample_shape()), "",
                          data.train.rows(), has_large_images(data.train.inputs)};
  if (job.privacy) {
    starter.rows = job.privacy->rows ? job.privacy->rows : data.published_rows;
    if (starter.rows && data.holds_out_rows()) {
      starter.rows = std::max<int64_t>(1, *starter.rows * (1 - job.data.held_out_share()));
    }
  }
  if (!data.has_labels()) {
    // Numbers that have classes' names say which of those apply.
    starter.loss = data.class_names.empty() ? "mse" : "binary_cross_entropy";
    return starter;
  }
  starter.outputs = count_classes(job, data, "list them in 'classes' under [data]");
  require_clear_task(task, starter.outputs);
  return starter;
}

}  // namespace tenon::training
