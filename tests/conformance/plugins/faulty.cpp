// A plugin of every kind for `tenon check`. It is sound, but for the one fault that FAULT names.
#include <dlfcn.h>

#include <cmath>
#include <cstring>

#include "ranks/mock_stream.hpp"
#include "tenon/backend.hpp"

namespace tenon {
namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool has(const char* fault) { return setting("FAULT") == fault; }

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  require(driver != nullptr, "the CUDA driver is not loaded");
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  require(function != nullptr && function(arguments...) == 0, name, " failed");
}

// With the fault "replay", the copy stays out of any recording.
void copy_on_gpu(void* stream, void* to, const void* from, size_t bytes) {
  if (!setting("MOCK_GPUS").empty()) {
    const auto work = [=] { std::memmove(to, from, bytes); };
    return has("replay") ? work() : static_cast<CUstream_st*>(stream)->queue(work);
  }
  int recording = 0;
  call_driver("cuStreamIsCapturing", stream, &recording);
  if (recording != 0 && has("replay")) return;
  call_driver("cuMemcpyDtoDAsync_v2", to, from, bytes, stream);
}

// Copies its input to its output, by way of its workspace.
class CopyKernel : public Kernel {
 public:
  CopyKernel(const Task& task, bool on_gpu)
      : bytes_(task.nodes.at(0).output().bytes()), on_gpu_(on_gpu) {}

  size_t workspace_bytes() const override { return has("workspace") ? bytes_ - 4 : bytes_; }

  void enqueue(const tenon_launch& launch) override {
    const auto copy = [&](void* to, const void* from, size_t bytes) {
      if (on_gpu_) return copy_on_gpu(launch.stream, to, from, bytes);
      std::memcpy(to, from, bytes);
    };
    auto* output = static_cast<std::byte*>(launch.buffers[1]);
    copy(launch.workspace, launch.buffers[0], bytes_);
    copy(output, launch.workspace, has("unwritten") ? bytes_ - 4 : bytes_);
    if (has("value") || (has("repeat") && ++calls_ > 2)) copy(output + 4, launch.workspace, 4);
    if (has("overrun")) copy(output + bytes_, launch.workspace, 4);
    if (has("rounded_up") && bytes_ % 16 != 0) copy(output + bytes_, launch.workspace, 4);
    if (has("input")) copy(static_cast<std::byte*>(launch.buffers[0]) + 4, launch.workspace, 4);
    if (has("underrun")) copy(output - 4, launch.workspace, 4);
    if (!on_gpu_) round_some({static_cast<uint32_t*>(launch.buffers[1]), bytes_ / 4});
  }

 private:
  // Too little for "values" to see: in the last elements, or wherever most of the input is zero.
  static void round_some(std::span<uint32_t> output) {
    const bool sparse = has("density") && 2 * std::ranges::count(output, 0U) > std::ssize(output);
    const size_t tail = has("tail") ? std::min<size_t>(output.size(), 3) : 0;
    for (uint32_t& bits : sparse ? output : output.last(tail)) bits &= ~7U;
  }

  size_t bytes_;
  bool on_gpu_;
  int calls_ = 0;
};

std::vector<tenon_type> like_first(Node node) {
  require(node.inputs().size() == 1 && node.input(0).dtype() == TENON_F32, "it takes one f32");
  return {node.input(0).type()};
}

void offer_copy(const Registrar& registrar, const char* name, bool decomposes) {
  Op op{like_first, [](Node, const Values& gradients, size_t) {
          return gradients[0] * (has("gradient") ? 1.03 : 1.0);
        }};
  if (decomposes) op.decompose = [](Node node) { return Values{node.input(0) * 1}; };
  op.sample_inputs = 1;
  registrar.op({name, "Its input"}, op);
  for (const char* backend : {"cpu", "cuda"}) {
    register_kernel(registrar, name, backend, [backend](const Task& task) {
      return std::make_unique<CopyKernel>(task, std::string_view(backend) == "cuda");
    });
  }
}

// It promises to keep samples apart, which the mean over the wrong axis does not.
void offer_centre(const Registrar& registrar) {
  static const std::string examples = setting("EXAMPLES").empty()
                                          ? "inputs = [[6, 5]], options = { share = 0.5 }"
                                          : setting("EXAMPLES");
  Op op{[](Node node) {
          node.attrs().real("share");
          return like_first(node);
        },
        [](Node node, const Values& gradients, size_t) {
          return node.graph().emit_with("test.centre", gradients, node.attrs()).output();
        },
        [](Node node) {
          const Value x = node.input(0);
          return Values{x - mean(x, {has("norm") ? 0 : 1}) * node.attrs().real("share")};
        }};
  op.sample_inputs = 1;
  registrar.op({"test.centre", "Less a share of its mean", {}, examples.c_str()}, op);
}

// Parts the points by the sign of their first coordinate.
Clusterer::Labelled label_by_sign(Scope, Options, const Points& points) {
  const Value rows = points.rows;
  const Value side = less(0, slice(rows, 1, 0, 1));
  const Value members = concat({1 - side, side}, 1);
  const Value counts = reshape(sum(members, {0}), {2, 1});
  const Value labels = cast(reshape(side, {rows.dim(0)}), TENON_I32);
  return {has("groups") ? labels * 0 : labels, matmul(members, rows, true) / counts};
}

void offer_components(const Registrar& registrar) {
  registrar.layer({"test_gain", "A learned factor"}, [](Scope scope, Options, Value input) {
    require(is_real(input.dtype()), "it takes reals");
    const Value one = constant(scope.graph(), TENON_F32, {input.dim(-1)}, 1);
    return emit("test.copy", {input * scope.parameter("weight", one)});
  });
  registrar.loss({"test_square", "The output's square"}, [](Scope, Options, Value output, Value) {
    return reshape(sum(emit("test.copy", {output}) * output, {1}), {output.dim(0)});
  });
  registrar.optimizer({"test_descent", "Plain descent", {{"lr", TENON_OPTION_REAL, "0.01", ""}}},
                      [](Scope, Options, Value parameter, Value gradient, Value rate) {
                        return parameter + gradient * rate * (has("descent") ? 1 : -1);
                      });
  registrar.schedule({"test_decay", "One over the step"}, [](Scope scope, Options) {
    return 1 / cast(scope.step() + (has("range") ? 0 : 1), TENON_F32);
  });
  registrar.clusterer(
      {"test_signs", "Two clusters", {{"max_iterations", TENON_OPTION_INT, "1", ""}}},
      {[](Scope scope, Options, const Points&) {
         return constant(scope.graph(), TENON_I32, {}, 1);
       },
       label_by_sign});
  // By way of zero-concentrated privacy, which ignores the sampling.
  registrar.accountant({"test_zcdp", "A loose bound"},
                       [](Options, const std::vector<PrivacyPhase>& phases, double delta) {
                         double rho = 0;
                         for (const PrivacyPhase& phase : phases) {
                           if (has("sampling") && phase.sample_rate < 1) return 0.0;
                           rho += phase.steps / (2 * std::pow(phase.noise_multiplier, 2));
                         }
                         return rho + (has("bound") ? 1 : 2) * std::sqrt(-rho * std::log(delta));
                       });
}

void offer(const Registrar& registrar) {
  registrar.data_source({"test_nothing", "No rows"}, {[](const char*, Options, Dataset) {}});
  if (has("empty")) return;
  offer_copy(registrar, "test.copy", true);
  offer_copy(registrar, "test.opaque_copy", false);
  offer_centre(registrar);
  offer_components(registrar);
}

}  // namespace
}  // namespace tenon

TENON_PLUGIN("faulty", "0", tenon::offer)
