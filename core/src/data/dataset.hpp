// A data set on the host, on its way to the device.
#pragma once

#include <future>

#include "data/split.hpp"
#include "recipe/job.hpp"

namespace tenon {

struct Data {
  Split train{"train"};
  Split test{"test"};
  std::vector<std::string> class_names;  // empty where classes have only numbers
  // Keys of [data] that pin this preprocessing: the source by name, its files by absolute path, and
  // all that was chosen from them. recipe::pin_data writes them into a recipe.
  tenon_attrs settled;
  std::vector<std::string> settled_from_rows;  // the keys that one row could change
  std::optional<int64_t> published_rows;       // with those that are held out, if the source said
  bool advises_target_scale = false;
  // A pretrained model's table may exceed its tokenizer's vocabulary, and it scales any image.
  bool is_for_pretrained = false;

  // What new inputs of that shape, with the rows first, must be like.
  Column wanted_inputs(const Shape& given) const;
  bool holds_out_rows() const { return train.is_subset(); }
  // Whether the targets are classes, of samples or of their tokens or pixels.
  bool has_labels() const { return train.targets.kind == TENON_KIND_CLASSES; }
  // Whether each sample has one.
  bool has_classes() const { return has_labels() && train.targets.shape.size() == 1; }
};

// Says of each row whether it is held out for testing. About that share of them is.
using HoldOut = std::vector<bool> (*)(const Split& all, double share, int64_t seed);
// The seed picks the rows' positions.
std::vector<bool> hold_out_by_position(const Split& all, double share, int64_t seed);

// The splits as the recipe's source gives them. `threads` is 0 for as many as are allowed.
Data read_data(const recipe::DataSettings& settings, int64_t seed, int32_t threads);
// Makes a test split where there is none, and adds what it settles to `settings`.
Data complete_data(Data data, recipe::DataSettings& settings, HoldOut hold_out, int64_t seed,
                   int32_t threads);
// Names the classes of complete data, after the labels that its rows have.
void settle_classes(Data& data, recipe::DataSettings& settings,
                    const std::vector<std::string>& names);
// Whether the job leaves the scale of real targets to its rows. An open loss is yet to be chosen.
bool may_scale_targets(const recipe::Job& job, bool has_open_loss = false);
// Once the loss is known: settles the scale of a plain run's real targets, if the source advises
// it.
void standardize_targets(Data& data, recipe::Job& job);

// BLAKE2b of both splits' types and rows, in hex. It works on a thread that shares the columns'
// sources, so call it before they are uploaded, and ask for the result late.
std::shared_future<std::string> start_hash(const Data& data);

}  // namespace tenon
