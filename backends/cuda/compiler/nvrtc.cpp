#include "compiler/nvrtc.hpp"

#include <cuda.h>
#include <nvrtc.h>

#include "libraries/library.hpp"

namespace tenon::cuda {
namespace {

// A GPU that NVRTC does not know gets PTX for this one.
constexpr int kNewestPtx = 90;

struct Nvrtc {
  Library library{text("libnvrtc.so.", CUDA_VERSION / 1000)};
  TENON_IMPORT(nvrtcVersion);
  TENON_IMPORT(nvrtcGetNumSupportedArchs);
  TENON_IMPORT(nvrtcGetSupportedArchs);
  TENON_IMPORT(nvrtcGetErrorString);
  TENON_IMPORT(nvrtcCreateProgram);
  TENON_IMPORT(nvrtcDestroyProgram);
  TENON_IMPORT(nvrtcCompileProgram);
  TENON_IMPORT(nvrtcGetProgramLogSize);
  TENON_IMPORT(nvrtcGetProgramLog);
  TENON_IMPORT(nvrtcGetCUBINSize);
  TENON_IMPORT(nvrtcGetCUBIN);
  TENON_IMPORT(nvrtcGetPTXSize);
  TENON_IMPORT(nvrtcGetPTX);
};

const Nvrtc& nvrtc() {
  static const Nvrtc kLoaded;
  return kLoaded;
}

void check_nvrtc(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return;
  fail(TENON_ERROR_FAILED, "NVRTC failed: ", nvrtc().nvrtcGetErrorString(result));
}

const char* stand_in() { return std::getenv("TENON_CUDA_ARCHITECTURE"); }

bool gets_ptx(int architecture) {
  int count = 0;
  check_nvrtc(nvrtc().nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check_nvrtc(nvrtc().nvrtcGetSupportedArchs(known.data()));
  return std::ranges::count(known, architecture) == 0;
}

std::vector<std::string> options_for(int architecture) {
  // Only 90a has the warpgroup instructions.
  const char* variant = architecture == 90 ? "a" : "";
  // Without contraction, a value has the same bits in every kernel that recomputes it.
  std::vector<std::string> options{gets_ptx(architecture)
                                       ? text("-arch=compute_", std::min(architecture, kNewestPtx))
                                       : text("-arch=sm_", architecture, variant),
                                   "-std=c++17", "-default-device", "-fmad=false", "-w"};
  // Both only save time: no kernel uses textures or the device runtime, and the results have a
  // cache of their own. Early releases of CUDA 12 know neither.
  if (CUDA_VERSION >= 13000) options.insert(options.end(), {"-minimal", "-no-cache"});
  return options;
}

std::string output(nvrtcProgram program, nvrtcResult (*measure)(nvrtcProgram, size_t*),
                   nvrtcResult (*copy)(nvrtcProgram, char*)) {
  size_t size = 0;
  check_nvrtc(measure(program, &size));
  std::string bytes(size, '\0');
  check_nvrtc(copy(program, bytes.data()));
  return bytes;
}

}  // namespace

int architecture_to_use(int own) {
  if (stand_in() == nullptr) return own;
  for (const int older : {70, 75, 80}) {
    if (text(older) == stand_in() && older >= kOldestArchitecture && older <= own) return older;
  }
  fail(TENON_ERROR_UNAVAILABLE, "TENON_CUDA_ARCHITECTURE is '", stand_in(),
       "'; it takes 70 (with CUDA 12), 75 or 80, and none newer than the GPU's ", own);
}

std::string compile(const std::string& source, int architecture) {
  const Nvrtc& api = nvrtc();
  nvrtcProgram program = nullptr;
  check_nvrtc(api.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(
      &program, api.nvrtcDestroyProgram);

  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> words(options.size());
  std::ranges::transform(options, words.begin(), &std::string::c_str);
  const nvrtcResult result =
      api.nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data());
  if (result != NVRTC_SUCCESS) {
    fail(TENON_ERROR_FAILED, "a generated kernel did not compile (",
         api.nvrtcGetErrorString(result),
         "): ", output(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog).c_str());
  }
  return gets_ptx(architecture) ? output(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX)
                                : output(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
}

std::string compiler_settings(int architecture) {
  std::string settings = "NVRTC " + nvrtc_version();
  for (const std::string& option : options_for(architecture)) settings += " " + option;
  return settings;
}

std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtc().nvrtcVersion(&major, &minor));
  return text(major, ".", minor);
}

}  // namespace tenon::cuda
