// Each thread runs oneDNN on some of the images.
#include <optional>

#include "convolution/convolution.hpp"
#include "convolution/kept_weights.hpp"
#include "onednn.hpp"

namespace tenon::cpu {
namespace {

using Format = dnnl::memory::format_tag;

// oneDNN names the axes of a channels-last tensor in the order N, C, H, W.
Layout layout_of(const Shape& shape, int64_t count, tenon_dtype dtype,
                 Format format = Format::acdb) {
  return {{count, shape[3], shape[1], shape[2]}, data_type(dtype), format};
}

struct Problem {
  Problem(const Convolution& conv, tenon_dtype real)
      : real(real),
        stride{conv.stride.rows, conv.stride.columns},
        padding{conv.padding.rows, conv.padding.columns},
        gaps{conv.dilation.rows - 1, conv.dilation.columns - 1},
        pass(conv.pass) {
    if (pass == Pass::kInputGradient) std::swap(x, y);
    if (pass == Pass::kWeightGradient) std::swap(w, y);
    shapes[x] = {conv.images, conv.input.rows, conv.input.columns, conv.channels};
    shapes[w] = {conv.filters, conv.kernel.rows, conv.kernel.columns, conv.channels};
    shapes[y] = {conv.images, conv.output().rows, conv.output().columns, conv.filters};
  }

  Layout weights(tenon_dtype dtype, Format format = Format::acdb) const {
    return layout_of(shapes[w], shapes[w][0], dtype, format);
  }

  int64_t image_bytes(size_t buffer) const {
    return row_major_strides(shapes[buffer])[0] * element_bytes(real);
  }

  dnnl::primitive_desc describe(int64_t images, const Layout& filters) const {
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    const Layout input = layout_of(shapes[x], images, real);
    const Layout output = layout_of(shapes[y], images, real);
    const dnnl::primitive_attr attributes = strict_attributes();
    const auto forward = [&](const Layout& layout) {
      return dnnl::convolution_forward::primitive_desc(engine(), dnnl::prop_kind::forward_training,
                                                       kDirect, input, layout, output, stride, gaps,
                                                       padding, padding, attributes, true);
    };
    if (pass == Pass::kForward) return forward(filters);
    auto hint = forward(weights(real, Format::any));
    if (!hint) return hint;
    if (pass == Pass::kInputGradient) {
      return dnnl::convolution_backward_data::primitive_desc(engine(), kDirect, input, filters,
                                                             output, stride, gaps, padding, padding,
                                                             hint, attributes, true);
    }
    return dnnl::convolution_backward_weights::primitive_desc(engine(), kDirect, input, filters,
                                                              output, stride, gaps, padding,
                                                              padding, hint, attributes, true);
  }

  // For x, w and y.
  std::vector<int> arguments() const {
    if (pass == Pass::kForward) return {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
    if (pass == Pass::kInputGradient)
      return {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST};
    return {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST};
  }

  tenon_dtype real;
  Shape stride;
  Shape padding;
  Shape gaps;  // between taps, which is how oneDNN counts dilation
  Pass pass;
  // Which of the node's buffers are the input, the weights and the output, or their gradients.
  size_t x = 0;
  size_t w = 1;
  size_t y = 2;
  std::array<Shape, 3> shapes;
};

class OnednnConvolution : public Kernel {
 public:
  OnednnConvolution(Problem problem, ThreadPool& pool)
      : problem_(std::move(problem)), pool_(pool) {}

  // With `singly`, every image goes alone through the same code, which cannot know its place.
  bool prepare(int parts, bool singly) {
    const Problem& p = problem_;
    const bool sums = p.pass == Pass::kWeightGradient;
    const int64_t images = p.shapes[p.x][0];

    // The first piece chooses the layout of the weights for all.
    Layout blocked = p.weights(sums ? TENON_F32 : p.real, Format::any);
    // Pieces that ask in the same way get the same code.
    if (singly) {
      const dnnl::primitive_desc first = p.describe(1, blocked);
      if (!is_usable(first, p.real)) return false;
      blocked = first.weights_desc(0);
    }
    for (int part = 0; part < parts; ++part) {
      const Range range = share(images, part, parts);
      const dnnl::primitive_desc descriptor = p.describe(singly ? 1 : range.size(), blocked);
      if (!is_usable(descriptor, p.real)) return false;
      blocked = sums ? descriptor.diff_weights_desc(0) : descriptor.weights_desc(0);
      Primitive primitive(descriptor, p.arguments());
      const size_t scratchpad = workspace_.add(primitive.scratchpad_bytes());
      pieces_.push_back({std::move(primitive), range.begin, singly ? range.size() : 1, scratchpad});
    }
    x_bytes_ = p.image_bytes(p.x);
    y_bytes_ = p.image_bytes(p.y);
    reorder_ = sums ? Primitive::reorder(blocked, p.weights(p.real))
                    : Primitive::reorder(p.weights(p.real), blocked);
    reorder_scratchpad_ = workspace_.add(reorder_->scratchpad_bytes());
    if (sums) {
      sum_size_ = static_cast<int64_t>(blocked.get_size() / sizeof(float));
      partials_ = workspace_.add_floats(sum_size_, parts);
    } else {
      kept_weights_.emplace(blocked.get_size());
    }
    return true;
  }

  const char* method() const override { return "oneDNN"; }
  size_t workspace_bytes() const override { return workspace_.bytes(); }

  void enqueue(const tenon_launch& launch) override {
    void* weights = launch.buffers[problem_.w];
    const auto arrange = [&](float* to) { reorder(launch, weights, to); };
    float* kept =
        kept_weights_ ? kept_weights_->at(launch.revisions[problem_.w], arrange) : nullptr;
    const auto parts = static_cast<int>(pieces_.size());
    pool_.run(parts, [&](int part) {
      const Piece& piece = pieces_[part];
      for (int64_t image = piece.first; image < piece.first + piece.calls; ++image) {
        piece.primitive.run({offset_by(launch.buffers[problem_.x], image * x_bytes_),
                             kept != nullptr ? kept : partials_.of(launch, part),
                             offset_by(launch.buffers[problem_.y], image * y_bytes_),
                             offset_by(launch.workspace, piece.scratchpad)});
      }
    });
    if (kept != nullptr) return;
    float* total = partials_.of(launch, parts - 1);
    add_partials(launch, partials_, parts - 1, sum_size_, total, pool_);
    reorder(launch, total, weights);
  }

 private:
  struct Piece {
    Primitive primitive;
    int64_t first;  // image
    int64_t calls;
    size_t scratchpad;
  };

  void reorder(const tenon_launch& launch, void* from, void* to) const {
    const ComputeMode mode;
    reorder_->run({from, to, offset_by(launch.workspace, reorder_scratchpad_)});
  }

  Problem problem_;
  ThreadPool& pool_;
  Workspace workspace_;
  std::vector<Piece> pieces_;
  int64_t x_bytes_ = 0;  // of an image
  int64_t y_bytes_ = 0;
  std::optional<Primitive> reorder_;  // between the node's weights and oneDNN's blocked ones
  size_t reorder_scratchpad_ = 0;
  int64_t sum_size_ = 0;
  Workspace::Floats partials_{};  // of a weight gradient
  std::optional<KeptWeights> kept_weights_;
};

}  // namespace

KernelPointer onednn_convolution(const Convolution& conv, tenon_dtype real, ThreadPool& pool) {
  auto kernel = std::make_unique<OnednnConvolution>(Problem(conv, real), pool);
  const int parts = pool.parts_for(conv.cycles(), conv.most_parts());
  const bool singly = conv.data_independent && !conv.makes_weights();
  return kernel->prepare(parts, singly) ? std::move(kernel) : nullptr;
}

}  // namespace tenon::cpu
