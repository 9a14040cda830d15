// The safetensors format: a little-endian header length, a JSON header, and the tensors' bytes.
#pragma once

#include <map>

#include "base/file.hpp"
#include "tenon/base.hpp"

namespace tenon::files {

struct Tensor {
  std::string name;
  Shape shape;
  std::vector<float> values;
};

using Metadata = std::map<std::string, std::string>;

// The bytes of a file.
std::string encode_safetensors(const std::vector<Tensor>& tensors);
// Writes such bytes atomically, with these entries in the metadata beside the format's own.
void write_safetensors(const std::string& path, std::string_view encoded, const Metadata& metadata);

class SafetensorsFile {
 public:
  struct Entry {
    std::string dtype;
    Shape shape;
    uint64_t offset = 0;  // in the file
    uint64_t bytes = 0;

    bool is_integer_scalar() const {
      return shape.empty() && (dtype.starts_with('I') || dtype.starts_with('U'));
    }
  };

  // Reads and checks only the header.
  explicit SafetensorsFile(const std::string& path);

  const std::string& path() const { return file_.path(); }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  const Metadata& metadata() const { return metadata_; }
  // Whether Tenon wrote it.
  bool is_tenons() const;
  // Converts from F64, F16 or BF16.
  std::vector<float> read(const std::string& name) const;

 private:
  InputFile file_;
  std::map<std::string, Entry> entries_;
  Metadata metadata_;
};

}  // namespace tenon::files
