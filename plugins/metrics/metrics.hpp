// The parts of the plugin, and how a classifier's metrics see a batch.
#pragma once

#include "tenon/nn.hpp"

namespace tenon::metrics {

void offer_answers(const Registrar& registrar);
void offer_ranking(const Registrar& registrar);
void offer_calibration(const Registrar& registrar);
void offer_regression(const Registrar& registrar);

// For `tenon check`: rows, positions of which some have no label, two classes, and several labels.
constexpr const char* kClassifierExamples = R"(
  inputs = [[6, 12], { shape = [6], dtype = "i32", high = 12 }]
  inputs = [[6, 5, 4], { shape = [6, 5], dtype = "i32", low = -1, high = 4 }]
  inputs = [[6, 2], { shape = [6], dtype = "i32", high = 2 }]
  inputs = [[6, 4], { shape = [6, 4], dtype = "i32", high = 2 }]
)";

// N samples, each with P positions (one, unless it has tokens or pixels) and C scores for each.
class Classified {
 public:
  Classified(Value output, Value target);

  bool is_multilabel() const { return is_multilabel_; }
  bool has_two_classes() const { return !is_multilabel_ && scores_.dim(2) == 2; }

  // F32 [N, P, C].
  Value scores() const { return scores_; }
  // I32 [N, P, 1], with -1 for no class, or [N, P, C] for several labels.
  Value labels() const { return labels_; }
  // In that form: the first of the highest scores, or each label whose logit is above zero.
  Value answers() const;
  // I32 [N, P, C], from that form.
  Value as_marks(Value labels) const;

  // [N, S] from [N, P, ...]: each sample's mean over its labelled positions.
  Value mean_of_positions(Value x) const;

 private:
  bool is_multilabel_;
  Value scores_;
  Value labels_;
};

// Whether a share of the rows is told apart from none, given the noise of the `terms` that it adds.
inline bool stands_out(double share, const tenon_metric_totals& totals, int64_t terms = 1) {
  return share > 3 * totals.deviation * std::sqrt(terms);
}

struct Curve {
  std::vector<double> x;
  std::vector<double> y;

  void give(const tenon_metric_totals& totals, const char* title, const char* x_name,
            const char* y_name) const {
    check(totals.set_curve(totals.self, title, x_name, y_name, x.data(), y.data(), x.size()));
  }
};

}  // namespace tenon::metrics
