#include "kernels/engines.hpp"

#include <array>
#include <map>

#include "runtime/errors.hpp"
#include "tenon/images.hpp"

namespace tenon::cuda {
namespace {

// What cuDNN calls the parts of one of the three ops.
struct Names {
  cudnnBackendDescriptorType_t operation;
  Descriptor::Name alpha;
  Descriptor::Name beta;
  Descriptor::Name window;
  std::array<Descriptor::Name, 3> tensors;  // the node's inputs, then its output
};

const Names& names_of(Node node) {
  static const std::map<ConvolutionPass, Names> kNames{
      {ConvolutionPass::kForward,
       {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
        {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y}}},
      {ConvolutionPass::kInputGradient,
       {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
        {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX}}},
      {ConvolutionPass::kWeightGradient,
       {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
        {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW}}}};
  return kNames.at(convolution_of(node)->pass);
}

// cuDNN lists channels second, wherever they lie.
Descriptor describe_tensor(Value value, int64_t number, bool is_narrow) {
  constexpr int64_t kAlignment = 16;
  const auto reorder = [](const Shape& axes) { return Shape{axes[0], axes[3], axes[1], axes[2]}; };
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
           is_narrow ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, reorder(value.shape()))
      .set(CUDNN_ATTR_TENSOR_STRIDES, reorder(row_major_strides(value.shape())))
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Shape{number})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Shape{kAlignment})
      .finish();
}

// cuDNN infers the groups from the channels of the images and the weights.
Descriptor describe_graph(cudnnHandle_t handle, Node node, bool is_narrow) {
  const Names& names = names_of(node);
  const Descriptor window =
      Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Shape{2})
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, node.attrs().ints("padding"))
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, node.attrs().ints("padding"))
          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, sliding_of(node).dilation)
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, node.attrs().ints("stride"))
          .finish();
  const Descriptor operation =
      Descriptor(names.operation)
          .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
          .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
          .set(names.window, window)
          .set(names.tensors[0], describe_tensor(node.input(0), 0, is_narrow))
          .set(names.tensors[1], describe_tensor(node.input(1), 1, is_narrow))
          .set(names.tensors[2], describe_tensor(node.output(), 2, is_narrow))
          .finish();
  return Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
      .finish();
}

// The engines that PyTorch blocks, for the reasons given.
bool is_known_bad(const Descriptor& engine, ConvolutionPass pass) {
  int device = 0;
  int major = 0;
  int minor = 0;
  check_cuda(cudaGetDevice(&device), "find the GPU");
  check_cuda(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device),
             "describe the GPU");
  check_cuda(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device),
             "describe the GPU");
  const int architecture = 10 * major + minor;
  const int64_t number =
      engine.read(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, Shape(1)).at(0);
  const bool is_wrong = pass == ConvolutionPass::kInputGradient && number == 23;
  const bool varies = pass == ConvolutionPass::kForward && number == 5 && architecture == 86;
  const bool overruns = (number == 58 || number == 63) && architecture == 120;
  return is_wrong || varies || overruns;
}

// An engine must repeat its bits, keep its precision's promise, and start without compiling.
bool is_acceptable(const Descriptor& engine, tenon_precision precision, bool may_transform) {
  const auto numerical =
      engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                  std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
  const auto behaviour =
      engine.read(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                  std::vector<cudnnBackendBehaviorNote_t>(CUDNN_BEHAVIOR_NOTE_TYPE_COUNT));
  const auto has = [](const auto& notes, auto note) { return std::ranges::count(notes, note) > 0; };
  const bool transforms =
      has(numerical, CUDNN_NUMERICAL_NOTE_WINOGRAD) || has(numerical, CUDNN_NUMERICAL_NOTE_FFT);
  const bool rounds = transforms || has(numerical, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  return !has(numerical, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) &&
         !has(numerical, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
         !has(numerical, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) &&
         !has(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) &&
         !(rounds && precision == TENON_PRECISION_FP32) && (may_transform || !transforms);
}

}  // namespace

Engines::Engines(cudnnHandle_t handle, Node node, tenon_precision precision, bool transforms,
                 bool is_narrow)
    : handle_(handle) {
  constexpr size_t kMostCandidates = 64;
  const Descriptor graph = describe_graph(handle, node, is_narrow);
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    const Descriptor ranking = Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                                   .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                                   .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (!ranking.try_finish()) continue;
    rankings_.push_back(ranking);
    for (const Descriptor& configuration : ranking.read(
             CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostCandidates)) {
      const Descriptor engine =
          configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
      if (is_acceptable(engine, precision, transforms) &&
          !is_known_bad(engine, convolution_of(node)->pass)) {
        configurations_.push_back(configuration);
      }
    }
  }
}

std::optional<Descriptor> Engines::plan(size_t engine) const {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_)
      .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configurations_.at(engine));
  return plan.try_finish() ? std::optional(plan) : std::nullopt;
}

std::optional<Descriptor> Engines::first_plan() const {
  for (size_t engine = 0; engine < size(); ++engine) {
    if (auto found = plan(engine)) return found;
  }
  return std::nullopt;
}

}  // namespace tenon::cuda
