// A classifier's labels on the host: which are ignored, whether they fit the model, and how many
// each class has.
#pragma once

#include "data/dataset.hpp"

namespace tenon {

// How a job reads its targets as labels.
struct Labelling {
  int64_t classes = 0;          // two for a single logit
  bool is_multilabel = false;   // each class is a label of its own, and is true or false
  bool is_by_position = false;  // a sample has labels for its tokens or pixels
  std::vector<int32_t> ignored{};
};

// Finds the classes that the loss's option "ignore" names, by name or else by number.
void settle_ignored_labels(recipe::Job& job, const Data& data);

// Every class number must be below `classes`, or ignored, or -1 at a token or pixel that has none.
// Every real must be from 0 to 1. The error does not quote a private one.
void check_labels(const Split& split, const Labelling& labelling, bool is_private = false);

// For checked labels: how many each class has, and then the number of labelled positions. With a
// `unit`, each row that has a label adds that much to the last, and its own shares of it to the
// classes, rounded down. Where the split has units, that is multiplied by the row's share of its
// own.
std::vector<int64_t> count_labels(const Split& split, const Labelling& labelling, int64_t unit = 0);

// The accuracy of always giving the commonest answer, from such counts.
double majority_share(std::span<const double> counts, const Labelling& labelling);
double majority_share(const Split& split, const Labelling& labelling);

}  // namespace tenon
