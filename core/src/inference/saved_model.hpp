// A trained model as a run's folder holds it, or a pretrained one as it is.
#pragma once

#include "data/dataset.hpp"
#include "model/weights.hpp"

namespace tenon::inference {

struct SavedModel {
  SavedModel(tenon_context* context, const std::string& run, bool best);

  // The recipe's job, on the files at `data` unless that is empty.
  recipe::Job resolve(const std::string& data) const;
  const Column& inputs() const { return trained.train.inputs; }
  const Column& targets() const { return trained.train.targets; }
  // Whether it learned from targets, and not by comparing views.
  bool is_supervised() const { return targets().dtype != 0; }
  bool is_classifier() const { return is_supervised() && trained.has_classes(); }
  // Whether each output is the logit of a label that is true or false.
  bool gives_binary_logits() const;
  // One for each output, but two for a single logit.
  std::vector<std::string> class_names() const;
  std::string describe() const;

  tenon_context* context;
  std::string folder;
  std::string weights_file;
  bool is_run = true;
  recipe::Job job;
  Data trained;                  // types and names, but no rows
  std::string data_hash;         // empty for a private run
  bool private_reading = false;  // as DataSettings::is_private
  tenon_attrs dialect;        // keys of [data] that replace the run's for the files that it reads
  files::Metadata guarantee;  // what the weights file says of their privacy
  model::Variables variables;
  model::Weights weights;
  Shape output_shape;  // of one sample, in PyTorch's order
  int64_t widest_sample = 0;
  bool gives_logits = false;  // of a softmax
};

}  // namespace tenon::inference
