// The attention ops, one query at a time.
#include "check/reference/call.hpp"

namespace tenon::conformance {
namespace {

// A denormal probability may be flushed to zero, which errs as much as rounding a number this
// large.
constexpr double kFlushedSize = 0x1p-102;

// A sum of products, and their L2 norm, with which its error grows.
struct Dot {
  double value = 0;
  double norm = 0;
};

class Attention {
 public:
  explicit Attention(Call& call)
      : call_(call),
        tokens_(call.shape()[1]),
        heads_(call.shape()[2]),
        width_(call.shape()[3]),
        scale_(call.attrs.real("scale")),
        keep_(call.attrs.has("dropout") ? 1 - call.attrs.real("dropout") : 1) {}

  void forward() const {
    call_.declare(call_.shape());
    call_.declare({call_.shape()[0], heads_, tokens_});
    each_query([&](const Query& query) {
      const double most = std::ranges::max(query.keys, {}, &Key::score).score;
      double total = 0;
      for (const Key& key : query.keys) total += std::exp(key.score - most);
      const double log_sum_exp = most + std::log(total);
      add(call_.results[1], query.index, log_sum_exp, query.sensitivity);
      for (const Key& key : query.keys) {
        const double weight = std::exp(key.score - log_sum_exp) * key.factor;
        add_row(call_.results[0], query.row, *call_.inputs[2], key.row, weight,
                weight * query.sensitivity);
      }
    });
    if (call_.seed != nullptr) {
      backward(call_.results[0], call_.results[1], *call_.seed, call_.gradients);
    }
  }

  void gradient() const {
    for (size_t input = 0; input < 3; ++input) call_.declare(call_.shape(input));
    backward(*call_.inputs[4], *call_.inputs[5], *call_.inputs[6], call_.results);
  }

 private:
  // A row is the index of the first of a head's D values.
  struct Key {
    int64_t row;
    double score;
    double factor;  // of dropout
  };
  struct Query {
    int64_t row;
    int64_t index;  // in [N, H, T]
    std::vector<Key> keys{};
    // A score's absolute error is a probability's relative one.
    double sensitivity = 1;
  };

  Dot dot(const Tensor& a, int64_t a_row, const Tensor& b, int64_t b_row) const {
    Dot dot;
    for (int64_t d = 0; d < width_; ++d) {
      const double term = a.values[a_row + d] * b.values[b_row + d];
      dot.value += term;
      dot.norm += term * term;
    }
    dot.norm = std::sqrt(dot.norm);
    return dot;
  }

  static void add(Expected& to, int64_t index, double term, double size) {
    to.values[index] += term;
    to.terms[index].absolute += std::max(size, std::abs(term));
    to.terms[index].squares += size * size;
  }
  void add_row(Expected& to, int64_t to_row, const Tensor& from, int64_t from_row, double weight,
               double size) const {
    for (int64_t d = 0; d < width_; ++d) {
      const double value = from.values[from_row + d];
      add(to, to_row + d, weight * value, size * std::abs(value));
    }
  }

  double dropout_factor(int64_t sample, int64_t counter) const {
    if (keep_ == 1) return 1;
    const auto key = static_cast<int64_t>(call_.inputs.back()->values[sample]);
    const double draw = static_cast<double>(reference_hash(key, counter) >> 40U) * 0x1p-24;
    return truth(draw < static_cast<float>(keep_)) / keep_;
  }

  // Leaves out the padding.
  void each_query(const std::function<void(const Query&)>& visit) const {
    const int64_t groups = call_.shape(1)[2];
    each_point({call_.shape()[0], heads_, tokens_}, [&](int64_t index, const Shape& point) {
      const auto [sample, head, token] = std::tuple(point[0], point[1], point[2]);
      const int64_t length = std::min(static_cast<int64_t>(call_.at(3, sample)), tokens_);
      if (token >= length) return;
      Query query{place_of({sample, token, head, 0}, call_.shape()), index};
      for (int64_t j = 0; j < (call_.attrs.flag("causal") ? token + 1 : length); ++j) {
        const int64_t row = ((sample * tokens_ + j) * groups + head / (heads_ / groups)) * width_;
        const auto [product, norm] = dot(*call_.inputs[0], query.row, *call_.inputs[1], row);
        query.keys.push_back({row, scale_ * product,
                              dropout_factor(sample, (head * tokens_ + token) * tokens_ + j)});
        query.sensitivity = std::max(query.sensitivity, scale_ * (std::abs(product) + norm));
      }
      visit(query);
    });
  }

  void backward(const Tensor& o, const Tensor& log_sum_exp, const Tensor& dy,
                std::vector<Expected>& gradients) const {
    each_query([&](const Query& query) {
      const Dot mean = dot(dy, query.row, o, query.row);
      for (const Key& key : query.keys) {
        const double p = std::exp(key.score - log_sum_exp.values[query.index]);
        const Dot dp = dot(dy, query.row, *call_.inputs[2], key.row);
        const double ds = scale_ * p * (dp.value * key.factor - mean.value);
        const double p_size = p * query.sensitivity + kFlushedSize;
        const double size =
            scale_ * p_size * (dp.norm * key.factor + mean.norm) + std::abs(ds) * query.sensitivity;
        add_row(gradients[0], query.row, *call_.inputs[1], key.row, ds, size);
        add_row(gradients[1], key.row, *call_.inputs[0], query.row, ds, size);
        add_row(gradients[2], key.row, dy, query.row, p * key.factor, p_size * key.factor);
      }
    });
  }

  Call& call_;
  int64_t tokens_;
  int64_t heads_;
  int64_t width_;
  double scale_;
  double keep_;
};

}  // namespace

References attention_references() {
  return {{"attention", [](Call& call) { Attention(call).forward(); }},
          {"attention_gradient", [](Call& call) { Attention(call).gradient(); }}};
}

}  // namespace tenon::conformance
