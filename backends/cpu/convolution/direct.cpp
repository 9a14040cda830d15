// Convolutions as products with the matrix of patches. Each thread takes some of the images.
#include "convolution/kept_weights.hpp"
#include "convolution/patches.hpp"

namespace tenon::cpu {
namespace {

// Small images go through a product together, until they have about this many patches.
constexpr int64_t kPatchesAtOnce = 128;

int64_t images_at_once(const Convolution& conv, int parts) {
  if (conv.pass == Pass::kSampleGradients) return 1;
  // Patches' gradients overlap, so a product's blocks must not cut one image and spare another.
  const bool one_block = conv.data_independent && conv.pass == Pass::kInputGradient;
  return std::clamp<int64_t>((one_block ? kBlockRows : kPatchesAtOnce) / conv.output().area(), 1,
                             divide_up(conv.images, parts));
}

class Direct : public Kernel {
 public:
  Direct(const Convolution& conv, ThreadPool& pool)
      : conv_(conv),
        pool_(pool),
        parts_(pool.parts_for(conv.cycles(), conv.most_parts())),
        patches_(conv, images_at_once(conv, parts_)),
        output_pixels_(evenly_spaced(std::ssize(patches_.starts), conv.filters)),
        canvases_(workspace_.add_floats(patches_.canvas_size(), parts_)) {}

  const char* method() const override { return "direct"; }
  size_t workspace_bytes() const override { return workspace_.bytes(); }

 protected:
  // Calls work(part, images, canvas) for a few images at a time. A part's canvas starts as zeros.
  template <class Work>
  void each_batch(const tenon_launch& launch, const Work& work) const {
    pool_.run(parts_, [&](int part) {
      float* canvas = canvases_.of(launch, part);
      std::fill_n(canvas, patches_.canvas_size(), 0.0F);
      const auto [begin, end] = share(conv_.images, part, parts_);
      for (int64_t first = begin; first < end; first += patches_.images) {
        work(part, Range{first, std::min(first + patches_.images, end)}, canvas);
      }
    });
  }

  // Calls work(first filter, place in the canvas, place in the weights) for each group's runs.
  template <class Work>
  void each_run(const Work& work) const {
    for (int64_t group = 0; group < conv_.groups; ++group) {
      const int64_t filter = group * conv_.group_filters();
      for (int64_t run = 0; run < std::ssize(patches_.runs); ++run) {
        work(filter, group * conv_.group_channels() + patches_.runs[run],
             filter * conv_.patch_size() + run * patches_.run_size());
      }
    }
  }

  const float* paint(const tenon_launch& launch, Range images, float* canvas) const {
    return patches_.paint(floats(launch, 0) + images.begin * conv_.input_size(), images.size(),
                          canvas);
  }

  Convolution conv_;
  ThreadPool& pool_;
  int parts_;
  Patches patches_;
  Offsets output_pixels_;
  Workspace workspace_;
  Workspace::Floats canvases_;
};

class Forward : public Direct {
 public:
  Forward(const Convolution& conv, ThreadPool& pool)
      : Direct(conv, pool),
        panel_(std::min(panel_columns(), round_up(conv.group_filters(), kLineFloats))),
        panel_rows_(evenly_spaced(conv.patch_size(), panel_)),
        group_size_(round_up(conv.group_filters(), panel_) * conv.patch_size()),
        panels_(conv.groups * group_size_ * sizeof(float)) {}

  void enqueue(const tenon_launch& launch) override {
    const int64_t depth = conv_.patch_size();
    const int64_t filters = conv_.group_filters();
    const float* panels = panels_.at(launch.revisions[1], [&](float* to) {
      for (int64_t group = 0; group < conv_.groups; ++group) {
        for (int64_t first = 0; first < filters; first += panel_) {
          transpose(std::min(panel_, filters - first), depth,
                    floats(launch, 1) + (group * filters + first) * depth, depth,
                    to + group * group_size_ + first * depth, panel_);
        }
      }
    });
    each_batch(launch, [&](int /*part*/, Range images, float* canvas) {
      const float* painted = paint(launch, images, canvas);
      for (int64_t group = 0; group < conv_.groups; ++group) {
        multiply({.rows = images.size() * conv_.output().area(),
                  .depth = depth,
                  .columns = filters,
                  .a_rows = patches_.starts,
                  .a_steps = patches_.taps,
                  .b_steps = panel_rows_,
                  .c_rows = output_pixels_,
                  .b_panel = depth * panel_},
                 painted + group * conv_.group_channels(), panels + group * group_size_,
                 floats(launch, 2) + images.begin * conv_.output_size() + group * filters);
      }
    });
  }

 private:
  int64_t panel_;
  Offsets panel_rows_;
  int64_t group_size_;  // of its panels
  KeptWeights panels_;
};

// Adds each patch's gradient into the canvas, a run at a time.
class InputGradient : public Direct {
 public:
  InputGradient(const Convolution& conv, ThreadPool& pool)
      : Direct(conv, pool),
        filters_(evenly_spaced(conv.group_filters(), 1)),
        weight_rows_(evenly_spaced(conv.group_filters(), conv.patch_size())) {}

  void enqueue(const tenon_launch& launch) override {
    each_batch(launch, [&](int /*part*/, Range images, float* canvas) {
      float* dx = floats(launch, 2) + images.begin * conv_.input_size();
      float* sums = patches_.needs_canvas() ? canvas : dx;
      std::fill_n(sums, images.size() * patches_.image_size(), 0.0F);
      each_run([&](int64_t filter, int64_t in_canvas, int64_t in_weights) {
        multiply({.rows = images.size() * conv_.output().area(),
                  .depth = conv_.group_filters(),
                  .columns = patches_.run_size(),
                  .a_rows = output_pixels_,
                  .a_steps = filters_,
                  .b_steps = weight_rows_,
                  .c_rows = patches_.starts,
                  .adds = true},
                 floats(launch, 0) + images.begin * conv_.output_size() + filter,
                 floats(launch, 1) + in_weights, sums + in_canvas);
      });
      if (patches_.needs_canvas()) patches_.crop(canvas, images.size(), dx);
    });
  }

 private:
  Offsets filters_;
  Offsets weight_rows_;
};

// A vector's lanes hold neighbours in a patch or, if its runs are too short for that, filters.
class DirectWeightGradients : public Direct {
 public:
  DirectWeightGradients(const Convolution& conv, ThreadPool& pool)
      : Direct(conv, pool),
        by_sample_(conv.pass == Pass::kSampleGradients),
        is_transposed_(is_quicker_transposed()),
        filters_(evenly_spaced(conv.filters, 1)),
        result_rows_(is_transposed_ ? evenly_spaced(conv.patch_size(), conv.filters)
                                    : evenly_spaced(conv.filters, conv.patch_size())),
        transposed_sums_(workspace_.add_floats(is_transposed_ ? conv.weights_size() : 0, parts_)),
        partials_(workspace_.add_floats(by_sample_ ? 0 : conv.weights_size(), parts_ - 1)) {}

  void enqueue(const tenon_launch& launch) override {
    const int64_t size = conv_.weights_size();
    float* result = floats(launch, 2);
    each_batch(launch, [&](int part, Range images, float* canvas) {
      const Range summed = by_sample_ ? images : share(conv_.images, part, parts_);
      float* own = by_sample_ ? result + images.begin * size
                              : (part == 0 ? result : partials_.of(launch, part - 1));
      float* sums = is_transposed_ ? transposed_sums_.of(launch, part) : own;
      accumulate(paint(launch, images, canvas),
                 floats(launch, 1) + images.begin * conv_.output_size(), images.size(),
                 images.begin > summed.begin, sums);
      if (is_transposed_ && images.end == summed.end) {
        transpose(conv_.patch_size(), conv_.filters, sums, conv_.filters, own, conv_.patch_size());
      }
    });
    if (!by_sample_) add_partials(launch, partials_, parts_ - 1, size, result, pool_);
  }

 private:
  bool is_quicker_transposed() const {
    constexpr double kTransposeCycles = 0.5;
    const auto cycles = [&](int64_t columns) {
      const int64_t depth = conv_.output().area() * (by_sample_ ? 1 : conv_.images);
      return static_cast<double>(depth * round_up(columns, panel_columns())) /
             static_cast<double>(columns) / kMultiplyAddsPerCycle;
    };
    return cycles(conv_.group_filters()) + kTransposeCycles < cycles(patches_.run_size());
  }

  void accumulate(const float* canvas, const float* dy, int64_t images, bool adds,
                  float* sums) const {
    const int64_t depth = images * conv_.output().area();
    if (is_transposed_) {
      for (int64_t group = 0; group < conv_.groups; ++group) {
        const int64_t filter = group * conv_.group_filters();
        multiply({.rows = conv_.patch_size(),
                  .depth = depth,
                  .columns = conv_.group_filters(),
                  .a_rows = patches_.taps,
                  .a_steps = patches_.starts,
                  .b_steps = output_pixels_,
                  .c_rows = result_rows_,
                  .adds = adds},
                 canvas + group * conv_.group_channels(), dy + filter, sums + filter);
      }
      return;
    }
    each_run([&](int64_t filter, int64_t in_canvas, int64_t in_weights) {
      multiply({.rows = conv_.group_filters(),
                .depth = depth,
                .columns = patches_.run_size(),
                .a_rows = filters_,
                .a_steps = output_pixels_,
                .b_steps = patches_.starts,
                .c_rows = result_rows_,
                .adds = adds},
               dy + filter, canvas + in_canvas, sums + in_weights);
    });
  }

  bool by_sample_;
  bool is_transposed_;  // the sums are made as [patch, filter]
  Offsets filters_;
  Offsets result_rows_;
  Workspace::Floats transposed_sums_;
  Workspace::Floats partials_;  // of every part but the first
};

}  // namespace

KernelPointer direct_convolution(const Convolution& conv, ThreadPool& pool) {
  if (conv.pass == Pass::kForward) return std::make_unique<Forward>(conv, pool);
  if (conv.pass == Pass::kInputGradient) return std::make_unique<InputGradient>(conv, pool);
  return std::make_unique<DirectWeightGradients>(conv, pool);
}

}  // namespace tenon::cpu
