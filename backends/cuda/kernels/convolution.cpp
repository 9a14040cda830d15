#include "kernels/convolution.hpp"

#include <cmath>

#include "kernels/engines.hpp"
#include "kernels/slots.hpp"

namespace tenon::cuda {
namespace {

class ConvolutionKernel : public Kernel {
 public:
  ConvolutionKernel(std::shared_ptr<cudnnContext> handle, Descriptor plan)
      : handle_(std::move(handle)), plan_(std::move(plan)) {}

  const char* method() const override { return "cuDNN"; }
  size_t workspace_bytes() const override {
    return plan_.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, Shape(1)).at(0);
  }

  void enqueue(const tenon_launch& launch) override {
    const Descriptor addresses =
        Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
            .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, Shape{0, 1, 2})
            .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                 std::vector<void*>(launch.buffers, launch.buffers + 3))
            .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, launch.workspace)
            .finish();
    check_cudnn(cudnn().cudnnSetStream(handle_.get(), static_cast<cudaStream_t>(launch.stream)));
    check_cudnn(cudnn().cudnnBackendExecute(handle_.get(), plan_.get(), addresses.get()));
  }

 private:
  std::shared_ptr<cudnnContext> handle_;
  Descriptor plan_;
};

std::string describe_node(Node node) {
  return text(node.op(), " of ", node.input(0).shape(), " and ", node.input(1).shape());
}

// The quickest whose result is right. Nothing if the GPU has no room to try them.
std::optional<size_t> time_engines(const std::shared_ptr<cudnnContext>& handle,
                                   const Engines& engines, Node node) {
  constexpr size_t kMostTried = 8;
  // An engine must win by more than timings vary.
  constexpr float kMargin = 0.98F;
  size_t most_workspace = std::max<int64_t>(
      64 << 20, node.input(0).bytes() + node.input(1).bytes() + node.output().bytes());
  // cuDNN's first suggestion is always tried.
  if (const std::optional<Descriptor> first = engines.first_plan()) {
    most_workspace = std::max(most_workspace, ConvolutionKernel(handle, *first).workspace_bytes());
  }
  std::optional<Trial> trial;
  if (guard([&] { trial.emplace(node, most_workspace); }) != TENON_OK) return std::nullopt;

  std::optional<size_t> best;
  float least = INFINITY;
  bool found_wrong = false;
  for (size_t engine = 0; engine < std::min(kMostTried, engines.size()); ++engine) {
    const std::optional<Descriptor> plan = engines.plan(engine);
    if (!plan) continue;
    ConvolutionKernel kernel(handle, *plan);
    if (kernel.workspace_bytes() > most_workspace) continue;
    const float taken = trial->milliseconds(kernel);
    if (taken >= kMargin * least) continue;
    if (!trial->convolves_rightly(kernel)) {
      host->log(TENON_LOG_WARNING,
                text("one of cuDNN ", cudnn_version(), "'s engines gives wrong results for ",
                     describe_node(node), ", and is left out")
                    .c_str());
      found_wrong = true;
      continue;
    }
    least = taken;
    best = engine;
  }
  if (!best && found_wrong) {
    fail(TENON_ERROR_FAILED, "no engine that was tried gives right results for ",
         describe_node(node), "; use another version of cuDNN");
  }
  return best;
}

std::string describe_machine() {
  int device = 0;
  cudaDeviceProp gpu{};
  check_cuda(cudaGetDevice(&device), "find the GPU");
  check_cuda(cudaGetDeviceProperties(&gpu, device), "describe the GPU");
  return text("checked engines of cuDNN ", cudnn_version(), " on ", gpu.name, " ",
              gpu.multiProcessorCount, ": ");
}

// Clipping allows for rounded operands, but not for the errors of a transform. An FFT may also take
// two samples as one complex image.
bool may_transform(const Task& task) {
  return !task.data_independent && !task.nodes.front().attrs().has("wide");
}

// Of the forward pass or the input's gradient. The weights are [filters, rows, columns, channels].
Placement images_placement(Node node) {
  const auto by_image = [](Value value) { return Repetition{1, value.elements() / value.dim(0)}; };
  const Value weights = node.input(1);
  const ConvolutionNode conv = *convolution_of(node);
  const int64_t depth = node.input(0).dim(3) / conv.groups;
  const int64_t stride =
      conv.pass == ConvolutionPass::kForward ? 1 : weights.elements() / weights.dim(0);
  return {{by_image(node.input(0)), Repetition{1, weights.elements()}, by_image(node.output())},
          {Depth{depth, 1}, Depth{depth, stride}}};
}

// With the machine, all that decides which engines there are, and which is quickest.
std::string describe_case(Node node, tenon_precision precision, bool transforms) {
  const Sliding sliding = sliding_of(node);
  return text(node.op(), node.input(0).shape(), node.input(1).shape(), node.output().shape(),
              sliding.stride, sliding.padding, sliding.dilation, node.output().dtype(), precision,
              transforms, "\n");
}

}  // namespace

cudnnContext* Convolutions::handle() {
  if (!handle_) {
    cudnnHandle_t created = nullptr;
    check_cudnn(cudnn().cudnnCreate(&created));
    handle_.reset(created, cudnn().cudnnDestroy);
  }
  return handle_.get();
}

bool Convolutions::supports(Node node, tenon_precision precision) {
  if (!is_convolution(node) || must_be_divided(node)) return false;
  // The node is not yet cast to BF16.
  const bool is_narrow = precision == TENON_PRECISION_BF16 && !node.attrs().has("wide");
  // Where cuDNN fails, `prepare` says why.
  const auto [known, is_new] =
      has_engine_.try_emplace(text(is_narrow, describe_case(node, precision, false)), true);
  bool& has_engine = known->second;
  if (is_new) {
    guard([&] {
      has_engine = Engines(handle(), node, precision, false, is_narrow).first_plan().has_value();
    });
  }
  return has_engine;
}

std::optional<size_t> Convolutions::tuned_engine(const Engines& engines, const Task& task) {
  if (machine_.empty()) machine_ = describe_machine();
  const std::string key =
      machine_ + describe_case(task.nodes.front(), task.precision, may_transform(task));
  const auto [known, is_new] = choices_.try_emplace(key);
  std::optional<size_t>& choice = known->second;
  if (!is_new) return choice;
  if (const auto kept = cache_.find(key); kept && std::stoul(*kept) < engines.size()) {
    return choice = std::stoul(*kept);
  }
  choice = time_engines(handle_, engines, task.nodes.front());
  if (choice) cache_.keep(key, text(*choice));
  return choice;
}

std::unique_ptr<Kernel> Convolutions::prepare(const Task& task) {
  // Below this, a whole run would hardly win back the time that tuning takes.
  constexpr int64_t kWorthTuning = int64_t{1} << 31;
  const Node node = task.nodes.front();
  const Engines engines(handle(), node, task.precision, may_transform(task),
                        node.output().dtype() == TENON_BF16);
  std::optional<size_t> tuned;
  const ConvolutionNode conv = *convolution_of(node);
  const int64_t patch = element_count(conv.weights) / conv.weights[0];
  if (!task.deterministic && element_count(conv.result) * patch >= kWorthTuning) {
    tuned = tuned_engine(engines, task);
  }
  if (task.data_independent && !conv.makes_weights()) {
    // The quickest comes first, and the others keep their order.
    const auto candidate = [&, first = tuned.value_or(0)](size_t rank) -> std::unique_ptr<Kernel> {
      const std::optional<Descriptor> plan =
          engines.plan(rank == 0 ? first : rank - (rank <= first ? 1 : 0));
      return plan ? std::make_unique<ConvolutionKernel>(handle_, *plan) : nullptr;
    };
    return first_alike_in_all_slots(node, {images_placement(node)}, "cuDNN", engines.size(),
                                    candidate);
  }
  std::optional<Descriptor> plan = tuned ? engines.plan(*tuned) : std::nullopt;
  if (!plan) plan = engines.first_plan();
  if (!plan) {
    fail(TENON_ERROR_UNSUPPORTED, "cuDNN has no deterministic engine for ", describe_node(node));
  }
  return std::make_unique<ConvolutionKernel>(handle_, *plan);
}

}  // namespace tenon::cuda
