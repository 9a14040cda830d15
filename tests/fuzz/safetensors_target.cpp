// A file of weights.
#include "base/safetensors.hpp"
#include "fuzz/targets.hpp"

namespace tenon::fuzz {
namespace {

std::string with_length(const std::string& header) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header;
}

// Most changes to a header also change its length. So a file that starts with its header gets the
// right length, up to the first newline.
void read_safetensors(const std::string& input, const fs::path& folder) {
  const size_t end = std::min(input.find('\n'), input.size());
  const files::SafetensorsFile file(write(
      folder / "model.safetensors",
      input.starts_with("{\"") ? with_length(input.substr(0, end)) + input.substr(end) : input));
  for (const auto& [name, entry] : file.entries()) {
    expect(std::ssize(file.read(name)) == element_count(entry.shape), "a tensor fills its shape");
  }
}

Seeds safetensors_seeds() {
  const std::string header = R"({"__metadata__":{"format":"pt","tenon_format_version":"1"},)"
                             R"("a":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},)"
                             R"("b":{"dtype":"F16","shape":[2],"data_offsets":[8,12]},)"
                             R"("c":{"dtype":"BF16","shape":[2],"data_offsets":[12,16]},)"
                             R"("d":{"dtype":"F64","shape":[],"data_offsets":[16,24]}})";
  const std::string values(24, '\x3C');
  return {with_length(header) + values, header + "\n" + values};
}

}  // namespace

Target safetensors_target() { return {"safetensors", safetensors_seeds, read_safetensors}; }

}  // namespace tenon::fuzz
