// The safetensors format: a little-endian header length, a JSON header, and the tensors' bytes.
#pragma once

#include <map>

#include "base/file.hpp"
#include "tenon/base.hpp"

namespace tenon::files {

// It owns no bytes.
struct Tensor {
  std::string name;
  std::string dtype;  // as the format spells it: "F32"
  Shape shape;
  std::string_view bytes;

  bool is_integer_scalar() const {
    return shape.empty() && (dtype.starts_with('I') || dtype.starts_with('U'));
  }
};

using Metadata = std::map<std::string, std::string>;

// The bytes of a file.
std::string encode_safetensors(const std::vector<Tensor>& tensors);
// Atomically, with these entries in the metadata beside the format's own.
void write_safetensors(const std::string& path, const std::vector<Tensor>& tensors,
                       const Metadata& metadata);

// Copies share the bytes.
class SafetensorsFile {
 public:
  // Maps it, and reads and checks only the header.
  explicit SafetensorsFile(const std::string& path);
  // From bytes that Tenon encoded. `name` is for the errors.
  SafetensorsFile(std::string name, std::string bytes);

  const std::string& path() const { return path_; }
  const std::map<std::string, Tensor>& entries() const { return entries_; }
  const Metadata& metadata() const { return metadata_; }
  // Whether Tenon wrote it.
  bool is_tenons() const;
  // Converts from F64, F16 or BF16.
  std::vector<float> read(const std::string& name) const;

 private:
  void parse(std::string_view bytes, uint64_t most_header_bytes);

  std::string path_;
  std::shared_ptr<const void> owner_;
  std::map<std::string, Tensor> entries_;
  Metadata metadata_;
};

}  // namespace tenon::files
