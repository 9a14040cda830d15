#include "runtime/overlap.hpp"

#include <ranges>

namespace tenon::cuda {

class Overlap::Watched : public Kernel {
 public:
  Watched(Overlap& overlap, std::unique_ptr<Kernel> kernel, const Task& task)
      : overlap_(overlap), kernel_(std::move(kernel)) {
    for (const Node node : task.nodes) {
      for (const Value input : node.inputs())
        buffers_.push_back({nullptr, size_t(input.bytes()), false});
      for (const Value output : node.outputs())
        buffers_.push_back({nullptr, size_t(output.bytes()), true});
    }
  }

  const char* method() const override { return kernel_->method(); }
  size_t workspace_bytes() const override { return kernel_->workspace_bytes(); }

  void enqueue(const tenon_launch& launch) override {
    if (!overlap_.recorded_) return kernel_->enqueue(launch);
    std::vector<Range> ranges = buffers_;
    for (size_t i = 0; i < ranges.size(); ++i) {
      ranges[i].start = static_cast<const std::byte*>(launch.buffers[i]);
    }
    ranges.push_back({static_cast<const std::byte*>(launch.workspace), workspace_bytes(), true});
    // It may keep counters of its own, so it never runs beside itself.
    ranges.push_back({reinterpret_cast<const std::byte*>(this), 1, true});
    std::erase_if(ranges, [](const Range& range) { return !range.start || range.bytes == 0; });
    overlap_.record(std::move(ranges), [&] { kernel_->enqueue(launch); });
  }

 private:
  Overlap& overlap_;
  std::unique_ptr<Kernel> kernel_;
  std::vector<Range> buffers_;
};

std::unique_ptr<Kernel> Overlap::watch(std::unique_ptr<Kernel> kernel, const Task& task) {
  return std::make_unique<Watched>(*this, std::move(kernel), task);
}

void Overlap::record(std::vector<Range> ranges, const std::function<void()>& enqueue) {
  std::vector<Recorded>& earlier = *recorded_;
  // Work from elsewhere, such as a plugin's kernel or NCCL's, follows and precedes all of ours.
  // Each kernel is compared with all since such a barrier, so a long recording gets more of them.
  constexpr size_t kMostCompared = 2048;
  if (Nodes now = awaited(); earlier.empty() || earlier.size() == kMostCompared ||
                             !std::ranges::is_permutation(now, loose_ends())) {
    start_ = std::move(now);
    earlier.clear();
  }
  const auto clashes = [&](const Range& other) {
    return std::ranges::any_of(ranges, [&](const Range& own) {
      return (own.written || other.written) && own.start < other.start + other.bytes &&
             other.start < own.start + own.bytes;
    });
  };
  Nodes needed;
  std::vector<bool> follows(earlier.size());
  for (size_t i = earlier.size(); i-- > 0;) {
    if (follows[i] || std::ranges::none_of(earlier[i].ranges, clashes)) continue;
    follows[i] = earlier[i].is_followed = true;
    for (size_t j = 0; j < i; ++j) follows[j] = follows[j] || earlier[i].follows[j];
    needed.insert(needed.end(), earlier[i].ends.begin(), earlier[i].ends.end());
  }
  await(needed.empty() ? start_ : needed);
  enqueue();
  earlier.push_back({std::move(ranges), awaited(), std::move(follows)});
  await(loose_ends());
}

Overlap::Nodes Overlap::loose_ends() const {
  Nodes ends;
  for (const Recorded& kernel : *recorded_) {
    if (!kernel.is_followed) ends.insert(ends.end(), kernel.ends.begin(), kernel.ends.end());
  }
  return ends;
}

Overlap::Nodes Overlap::awaited() const {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* nodes = nullptr;
  size_t count = 0;
#if CUDART_VERSION >= 13000
  const cudaGraphEdgeData* edges = nullptr;
  const auto error =
      cudaStreamGetCaptureInfo(stream_, &status, nullptr, nullptr, &nodes, &edges, &count);
#else
  const auto error = cudaStreamGetCaptureInfo(stream_, &status, nullptr, nullptr, &nodes, &count);
#endif
  check_cuda(error, "read a recording");
  return {nodes, nodes + count};
}

void Overlap::await(Nodes nodes) const {
  check_cuda(cudaStreamUpdateCaptureDependencies(stream_, nodes.data(),
#if CUDART_VERSION >= 13000
                                                 nullptr,
#endif
                                                 nodes.size(), cudaStreamSetCaptureDependencies),
             "order a recording");
}

}  // namespace tenon::cuda
