// A safetensors file: a little-endian header length, a JSON header, and the tensors' bytes.
#include "../../common/json.hpp"
#include "arrays/bundle.hpp"
#include "tables/elements.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr uint64_t kMaxSafetensorsHeader = uint64_t{16} << 20;

// As with_element spells it. Empty if it is not known.
std::string_view numpy_type(const std::string& dtype) {
  static const std::map<std::string, std::string_view> kTypes{
      {"F64", "f8"}, {"F32", "f4"}, {"F16", "f2"}, {"BF16", kBfloatType}, {"I64", "i8"},
      {"I32", "i4"}, {"I16", "i2"}, {"I8", "i1"},  {"U64", "u8"},         {"U32", "u4"},
      {"U16", "u2"}, {"U8", "u1"},  {"BOOL", "b1"}};
  const auto found = kTypes.find(dtype);
  return found != kTypes.end() ? found->second : "";
}

Shape lengths_under(const nlohmann::json& entry, const char* key, const std::string& name) {
  const auto is_length = [](const nlohmann::json& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
  };
  const auto list = entry.find(key);
  require(
      list != entry.end() && list->is_array() && std::all_of(list->begin(), list->end(), is_length),
      name, ": the header is damaged: it lacks '", key, "'");
  return list->get<Shape>();
}

// `data` is all that follows the header.
std::unique_ptr<NpyFile> open_tensor(const std::string& name, const nlohmann::json& entry,
                                     const std::shared_ptr<const MappedFile>& file,
                                     std::string_view data, Discretion discretion) {
  const Shape range = lengths_under(entry, "data_offsets", name);
  const auto dtype = entry.find("dtype");
  require(range.size() == 2 && range[0] <= range[1] && dtype != entry.end() && dtype->is_string(),
          name, ": the header is damaged: it lacks 'dtype' or 'data_offsets'");
  require(range[1] <= std::ssize(data), name, ": truncated: the tensor ends after the file does");
  const std::string_view type = numpy_type(*dtype);
  require(!type.empty(), name, ": its type is ", excerpt(dtype->get<std::string>()),
          "; convert it to float16, bfloat16, float32, float64, an integer type or bool");
  return std::make_unique<NpyFile>(name, type, lengths_under(entry, "shape", name),
                                   data.substr(range[0], range[1] - range[0]), file, discretion);
}

}  // namespace

Bundle open_safetensors(const std::string& path, Discretion discretion) {
  const auto file = std::make_shared<const MappedFile>(path);
  std::string_view rest = file->bytes();
  require(rest.size() > sizeof(uint64_t) && rest[sizeof(uint64_t)] == '{', path,
          ": this does not start as a safetensors file does");
  const uint64_t length = Element<uint64_t>::at(&rest.front(), 0);
  rest.remove_prefix(sizeof(length));
  require(length <= kMaxSafetensorsHeader, path, ": its header is over the limit of ",
          kMaxSafetensorsHeader >> 20, " MiB");
  require(length <= rest.size(), path, ": truncated: the file ends within its header");
  nlohmann::json header = parse_json(rest.substr(0, length), path + ": its header");
  Bundle bundle;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    bundle[name] = std::bind_front(open_tensor, text(path, " (", name, ")"), std::move(entry), file,
                                   rest.substr(length), discretion);
  }
  return bundle;
}

}  // namespace tenon::data
