// Attention and its gradient. A thread takes one head of one sample, and goes through its queries a
// block at a time, so it holds only that block's scores. It skips padding, and the keys that come
// after a causal block. What it computes depends on that sample alone.
#include "attention/softmax.hpp"
#include "kernels.hpp"
#include "products/multiply.hpp"

namespace tenon::cpu {
namespace {

// The rows of a matrix that lies among others.
struct HeadRows {
  float* data;
  int64_t stride;

  float* operator[](int64_t row) const { return data + row * stride; }
  HeadRows from(int64_t row) const { return {(*this)[row], stride}; }
};

class AttentionKernel : public Kernel {
 public:
  AttentionKernel(Node node, ThreadPool& pool)
      : pool_(pool),
        backward_(node.op() == "tenon.attention_gradient"),
        inputs_(node.inputs().size()),
        tokens_(node.input(0).dim(1)),
        heads_(node.input(0).dim(2)),
        groups_(node.input(1).dim(2)),
        width_(node.input(0).dim(3)),
        scale_(static_cast<float>(node.attrs().real("scale"))),
        causal_(node.attrs().flag("causal")),
        keep_(node.attrs().has("dropout") ? 1 - node.attrs().real("dropout") : 1),
        jobs_(node.input(0).dim(0) * (backward_ ? groups_ : heads_)),
        parts_(pool.parts_for(
            2 * static_cast<double>(node.input(0).elements() * tokens_) / kMultiplyAddsPerCycle,
            jobs_)),
        adjacent_(evenly_spaced(std::max(width_, kQueryBlock), 1)),
        by_width_(evenly_spaced(std::max(tokens_, kQueryBlock), width_)),
        by_block_(evenly_spaced(std::max(tokens_, width_), kQueryBlock)) {}

  const char* method() const override { return "fused"; }
  size_t workspace_bytes() const override { return workspace_.bytes(); }

  // Lengths differ, so each thread takes the next job when it is free.
  void enqueue(const tenon_launch& launch) override {
    std::atomic<int64_t> next = 0;
    pool_.run(parts_, [&](int part) {
      for (int64_t job = next++; job < jobs_; job = next++) {
        const int64_t sample = job / (backward_ ? groups_ : heads_);
        const int64_t length = std::clamp<int64_t>(integers(launch, kLengths)[sample], 0, tokens_);
        const Sample own{launch, part, sample, length};
        backward_ ? backward(own, job % groups_) : forward(own, job % heads_);
      }
    });
  }

 private:
  // The inputs. The forward pass has only the first four, and random keys come last.
  enum Buffer : uint8_t { kQ, kK, kV, kLengths, kResult, kLogSumExp, kResultGradient };

  struct Sample {
    const tenon_launch& launch;
    int part;
    int64_t index;
    int64_t length;

    float* operator[](Workspace::Floats array) const { return array.of(launch, part); }
  };

  void forward(const Sample& s, int64_t head) const {
    const HeadRows result = head_of(s, inputs_, head, heads_);
    float* log_sum_exp = floats(s.launch, inputs_ + 1) + (s.index * heads_ + head) * tokens_;
    pack_group(s, head / (heads_ / groups_));
    for (int64_t first = 0; first < s.length; first += kQueryBlock) {
      const ScoreBlock block = begin_block(s, head, first);
      multiply_by_queries(s, block, s[keys_], head_of(s, kQ, head, heads_).from(first), s[scores_]);
      softmax_columns(block, s[scores_], log_sum_exp + first);
      sum_over_keys(s, block, s[values_], s[scores_], result.from(first));
    }
    zero_padding(s, result);
    std::fill(log_sum_exp + s.length, log_sum_exp + tokens_, 0.0F);
  }

  void backward(const Sample& s, int64_t group) const {
    pack_group(s, group);
    for (const auto sums : {key_sums_, value_sums_}) std::fill_n(s[sums], s.length * width_, 0.0F);
    const int64_t members = heads_ / groups_;
    for (int64_t head = group * members; head < (group + 1) * members; ++head) {
      for (int64_t first = 0; first < s.length; first += kQueryBlock) {
        backward_block(s, head, first);
      }
      zero_padding(s, head_of(s, inputs_, head, heads_));
    }
    for (const auto& [input, sums] : {std::pair{kK, key_sums_}, {kV, value_sums_}}) {
      const HeadRows gradient = head_of(s, inputs_ + input, group, groups_);
      copy_rows({s[sums], width_}, s.length, gradient);
      zero_padding(s, gradient);
    }
  }

  void backward_block(const Sample& s, int64_t head, int64_t first) const {
    const auto rows = [&](size_t buffer) { return head_of(s, buffer, head, heads_).from(first); };
    const ScoreBlock block = begin_block(s, head, first);
    const HeadRows result = rows(kResult);
    const HeadRows dy = rows(kResultGradient);
    std::array<float, kQueryBlock> means{};
    for (int64_t i = 0; i < block.queries; ++i) means[i] = inner_product(result[i], dy[i], width_);
    multiply_by_queries(s, block, s[keys_], rows(kQ), s[scores_]);
    multiply_by_queries(s, block, s[values_], dy, s[score_gradients_]);
    softmax_gradient_columns(
        block, floats(s.launch, kLogSumExp) + (s.index * heads_ + head) * tokens_ + first,
        means.data(), s[scores_], s[score_gradients_]);
    sum_over_keys(s, block, s[keys_], s[score_gradients_], rows(inputs_));
    add_over_queries(s, block, s[score_gradients_], rows(kQ), s[key_sums_]);
    add_over_queries(s, block, s[scores_], dy, s[value_sums_]);
  }

  // In a buffer of shape [N, T, count, D].
  HeadRows head_of(const Sample& s, size_t buffer, int64_t head, int64_t count) const {
    return {floats(s.launch, buffer) + (s.index * tokens_ * count + head) * width_, count * width_};
  }
  void copy_rows(HeadRows from, int64_t count, HeadRows to) const {
    for (int64_t row = 0; row < count; ++row) std::copy_n(from[row], width_, to[row]);
  }
  void zero_padding(const Sample& s, HeadRows rows) const {
    for (int64_t row = s.length; row < tokens_; ++row) std::fill_n(rows[row], width_, 0.0F);
  }
  // Where they lie, a head's rows compete for a few sets of the cache.
  void pack_group(const Sample& s, int64_t group) const {
    copy_rows(head_of(s, kK, group, groups_), s.length, {s[keys_], width_});
    copy_rows(head_of(s, kV, group, groups_), s.length, {s[values_], width_});
  }

  ScoreBlock begin_block(const Sample& s, int64_t head, int64_t first) const {
    const int64_t queries = std::min(kQueryBlock, s.length - first);
    const ScoreBlock block{causal_ ? first + queries : s.length, queries,
                           causal_ ? first : s.length, scale_, keep_ < 1 ? s[dropout_] : nullptr};
    if (block.dropout != nullptr) {
      const uint64_t key = static_cast<const uint64_t*>(s.launch.buffers[inputs_ - 1])[s.index];
      draw_dropout(block, {key, (head * tokens_ + first) * tokens_, tokens_, keep_}, s[dropout_]);
    }
    return block;
  }

  // [keys, D] by the transpose of [queries, D].
  void multiply_by_queries(const Sample& s, const ScoreBlock& block, const float* per_key,
                           HeadRows per_query, float* scores) const {
    transpose(block.queries, width_, per_query.data, per_query.stride, s[packed_], kQueryBlock);
    multiply({block.keys, width_, block.queries, by_width_, adjacent_, by_block_, by_block_},
             per_key, s[packed_], scores);
  }
  // The transpose of [keys, queries] by [keys, D].
  void sum_over_keys(const Sample& s, const ScoreBlock& block, const float* per_key,
                     const float* weights, HeadRows per_query) const {
    multiply({width_, block.keys, block.queries, adjacent_, by_width_, by_block_, by_block_},
             per_key, weights, s[packed_]);
    transpose(width_, block.queries, s[packed_], kQueryBlock, per_query.data, per_query.stride);
  }
  // Adds [keys, queries] by [queries, D].
  void add_over_queries(const Sample& s, const ScoreBlock& block, const float* weights,
                        HeadRows per_query, float* per_key) const {
    copy_rows(per_query, block.queries, {s[packed_], width_});
    Product product{block.keys, block.queries, width_, by_block_, adjacent_, by_width_, by_width_};
    product.adds = true;
    multiply(product, weights, s[packed_], per_key);
  }

  // For each part. A product may read a vector past the end.
  Workspace::Floats array(int64_t count, bool needed = true) {
    return workspace_.add_floats(needed ? count + kLineFloats : 0, parts_);
  }

  ThreadPool& pool_;
  bool backward_;
  size_t inputs_;  // and so the first result's buffer
  int64_t tokens_;
  int64_t heads_;
  int64_t groups_;
  int64_t width_;
  float scale_;
  bool causal_;
  double keep_;
  int64_t jobs_;  // backward, a group's heads are one, since they add to the same keys and values
  int parts_;
  Offsets adjacent_;
  Offsets by_width_;
  Offsets by_block_;
  Workspace workspace_;
  Workspace::Floats keys_ = array(tokens_ * width_);
  Workspace::Floats values_ = array(tokens_ * width_);
  Workspace::Floats packed_ = array(kQueryBlock * width_);
  Workspace::Floats scores_ = array(tokens_ * kQueryBlock);
  Workspace::Floats dropout_ = array(tokens_ * kQueryBlock, keep_ < 1);
  Workspace::Floats score_gradients_ = array(tokens_ * kQueryBlock, backward_);
  Workspace::Floats key_sums_ = array(tokens_ * width_, backward_);
  Workspace::Floats value_sums_ = array(tokens_ * width_, backward_);
};

}  // namespace

KernelPointer attention_kernel(const Task& task, tenon_dtype real, ThreadPool& pool) {
  return real == TENON_F32 ? std::make_unique<AttentionKernel>(task.nodes.front(), pool) : nullptr;
}

}  // namespace tenon::cpu
