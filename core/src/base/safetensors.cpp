#include "base/safetensors.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

namespace tenon::files {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kMaxHeaderBytes = uint64_t{4} << 20;
constexpr const char* kMetadata = "__metadata__";
constexpr const char* kVersionKey = "tenon_format_version";
constexpr const char* kVersion = "1";
constexpr const char* kPickleAdvice =
    "; it is a zip archive or a pickle, such as torch.save writes. Convert a state dict in "
    "Python:\n"
    "  safetensors.torch.save_file(torch.load(\"model.pt\"), \"model.safetensors\")";

float from_half(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float magnitude = std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 0) magnitude = std::ldexp(fraction, -24);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits >> 15) != 0 ? -magnitude : magnitude;
}

float from_bfloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

template <class Stored, class Convert>
std::vector<float> read_as(const InputFile& file, const std::string& name,
                           const SafetensorsFile::Entry& entry, Convert convert) {
  double wanted = sizeof(Stored);  // a real cannot overflow
  for (const int64_t dim : entry.shape) wanted *= static_cast<double>(dim);
  require(wanted == static_cast<double>(entry.bytes), file.path(), ": the tensor '", name, "' has ",
          entry.bytes, " bytes, which does not fit its shape ", entry.shape, " and type ",
          entry.dtype);
  const std::string bytes = file.read(entry.offset, entry.bytes);
  std::vector<float> values(bytes.size() / sizeof(Stored));
  for (size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, &bytes[i * sizeof(Stored)], sizeof(Stored));
    values[i] = static_cast<float>(convert(stored));
  }
  return values;
}

// Null unless `object` has a list of integers, none negative, under `key`.
const json* counts(const json& object, const char* key) {
  const auto found = object.find(key);
  const auto is_count = [](const json& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
  };
  const bool valid = found != object.end() && found->is_array() &&
                     std::all_of(found->begin(), found->end(), is_count);
  return valid ? &*found : nullptr;
}

SafetensorsFile::Entry parse_entry(const InputFile& file, const std::string& name,
                                   const json& description, uint64_t data_start) {
  const json* shape = counts(description, "shape");
  const json* range = counts(description, "data_offsets");
  const auto dtype = description.find("dtype");
  require(shape != nullptr && range != nullptr && range->size() == 2 &&
              (*range)[0] <= (*range)[1] && dtype != description.end() && dtype->is_string(),
          file.path(), ": the header's entry for '", name,
          "' lacks a valid dtype, shape or data_offsets");
  const auto begin = (*range)[0].get<uint64_t>();
  const auto end = (*range)[1].get<uint64_t>();
  require(end <= file.size() - data_start, file.path(), " is truncated: it has ", file.size(),
          " bytes, but the tensor '", name, "' ends at byte ", data_start + end);
  return {dtype->get<std::string>(), shape->get<Shape>(), data_start + begin, end - begin};
}

void check_version(const std::string& path, const json& metadata) {
  const auto version = metadata.find(kVersionKey);
  require(version == metadata.end() || *version == kVersion, path,
          " was written by a newer Tenon; this one reads format version ", kVersion);
}

// With its length, and with the padding that aligns the tensors.
std::string encode_header(const nlohmann::ordered_json& header) {
  std::string description = header.dump();
  description.resize((description.size() + 7) / 8 * 8, ' ');
  const uint64_t length = description.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + description;
}

}  // namespace

std::string encode_safetensors(const std::vector<Tensor>& tensors) {
  // Hugging Face's loaders want "format".
  nlohmann::ordered_json header{{kMetadata, {{"format", "pt"}, {kVersionKey, kVersion}}}};
  std::vector<std::string_view> parts;
  size_t offset = 0;
  for (const Tensor& tensor : tensors) {
    const size_t bytes = tensor.values.size() * sizeof(float);
    header[tensor.name] = {
        {"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + bytes}}};
    parts.emplace_back(reinterpret_cast<const char*>(tensor.values.data()), bytes);
    offset += bytes;
  }
  std::string file = encode_header(header);
  file.reserve(file.size() + offset);
  for (const std::string_view part : parts) file += part;
  return file;
}

void write_safetensors(const std::string& path, std::string_view encoded,
                       const Metadata& metadata) {
  uint64_t length = 0;
  encoded.remove_prefix(encoded.copy(reinterpret_cast<char*>(&length), sizeof(length)));
  auto header = nlohmann::ordered_json::parse(encoded.substr(0, length), nullptr, false);
  require(header.contains(kMetadata) && length <= encoded.size(), "cannot write ", path,
          ": the stored weights are damaged");
  for (const auto& [key, value] : metadata) header[kMetadata][key] = value;
  write_atomically(path, {encode_header(header), encoded.substr(length)}, true);
}

SafetensorsFile::SafetensorsFile(const std::string& path) : file_(path) {
  uint64_t length = 0;
  require(file_.size() > sizeof(length), path, " is too short to be a safetensors file");
  const std::string start = file_.read(0, sizeof(length) + 1);
  const bool from_torch = start.starts_with("PK") || start.starts_with('\x80');
  require(start.back() == '{', path, " is not a safetensors file", from_torch ? kPickleAdvice : "");
  std::memcpy(&length, start.data(), sizeof(length));
  require(length <= kMaxHeaderBytes, path, ": its header claims ", length,
          " bytes, and the limit is ", kMaxHeaderBytes >> 20, " MiB");
  const uint64_t data_start = sizeof(length) + length;
  require(data_start <= file_.size(), path, " is truncated: it has ", file_.size(),
          " bytes, but its header ends at byte ", data_start);

  const json header = json::parse(file_.read(sizeof(length), length), nullptr, false);
  require(header.is_object(), path, ": its header is not valid JSON");
  for (const auto& [name, description] : header.items()) {
    if (name == kMetadata) {
      check_version(path, description);
      for (const auto& [key, value] : description.items()) {
        if (value.is_string()) metadata_[key] = value;
      }
    } else {
      entries_[name] = parse_entry(file_, name, description, data_start);
    }
  }
}

bool SafetensorsFile::is_tenons() const { return metadata_.contains(kVersionKey); }

std::vector<float> SafetensorsFile::read(const std::string& name) const {
  const Entry& entry = entries_.at(name);
  if (entry.dtype == "F32") return read_as<float>(file_, name, entry, std::identity());
  if (entry.dtype == "F64") return read_as<double>(file_, name, entry, std::identity());
  if (entry.dtype == "F16") return read_as<uint16_t>(file_, name, entry, from_half);
  if (entry.dtype == "BF16") return read_as<uint16_t>(file_, name, entry, from_bfloat);
  fail(TENON_ERROR_INPUT, path(), ": the tensor '", name, "' is ", entry.dtype,
       ", but weights must be F32, F64, F16 or BF16");
}

}  // namespace tenon::files
