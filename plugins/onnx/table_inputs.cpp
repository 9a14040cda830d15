#include "table_inputs.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "../common/table_features.hpp"

namespace tenon::onnx {
namespace {

constexpr int64_t kOther = 0;
constexpr int64_t kMissing = -1;

// A list of one may be written as its item.
class JsonKeys {
 public:
  explicit JsonKeys(const std::string& json) : keys_(nlohmann::json::parse(json)) {}

  bool has(const char* key) const { return keys_.contains(key); }
  Names strings(const char* key) const { return list<std::string>(key); }
  std::vector<double> reals(const char* key) const { return list<double>(key); }

 private:
  template <class Item>
  std::vector<Item> list(const char* key) const {
    const nlohmann::json& value = keys_.at(key);
    return value.is_array() ? value.get<std::vector<Item>>() : std::vector{value.get<Item>()};
  }

  nlohmann::json keys_;
};

// In lower case, in upper case, and with a capital.
Names usual_cases(const std::string& word) {
  Names cases{word, word};
  for (char& c : cases[0]) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  for (char& c : cases[1]) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  cases.push_back(word.empty() ? word : cases[1][0] + cases[0].substr(1));
  return cases;
}

// Categories count from 1.
std::string category_codes(Document& document, const Feature& feature, const std::string& cells) {
  std::map<std::string, int64_t> codes;
  int64_t code = 0;
  for (const std::string& name : feature.categories) codes.emplace(name, ++code);
  codes.emplace("NaN", kMissing);
  for (const std::string_view mark : kMissingMarks) {
    for (const std::string& spelling : usual_cases(std::string(mark)))
      codes.emplace(spelling, kMissing);
  }
  code = 0;
  for (const std::string& name : feature.categories) {
    ++code;
    for (const std::string& spelling : usual_cases(name)) codes.emplace(spelling, code);
  }
  Names keys;
  Shape values;
  for (const auto& [key, value] : codes) {
    keys.push_back(key);
    values.push_back(value);
  }
  return document.look_up(cells, keys, values, kOther);
}

// Appends the feature's inputs, each of which is F32 [N, width].
void encode_feature(Document& document, const Feature& feature, Names& parts) {
  const auto add = [&](const std::string& tensor) {
    parts.push_back(document.add("Cast", {tensor}, {{"to", kFloat}}));
  };
  const std::string cells = document.add("Unsqueeze", {feature.name, document.integers({1})});
  std::string is_missing;
  if (feature.is_category()) {
    const std::string codes = category_codes(document, feature, cells);
    is_missing = document.add("Equal", {codes, document.integer(kMissing)});
    if (feature.is_embedded()) {
      document.define(feature.embedded_column(),
                      document.add("Max", {codes, document.integer(kOther)}));
    } else {
      Shape all(feature.categories.size());
      std::iota(all.begin(), all.end(), 1);
      add(document.add("Equal", {codes, document.integers(all)}));
    }
  } else {
    is_missing = document.add("Not", {document.add("Equal", {cells, cells})});
    const std::string centred = document.add("Sub", {cells, document.wide_real(feature.mean)});
    const std::string scaled =
        document.add("Mul", {centred, document.wide_real(1 / feature.deviation)});
    add(scaled);
    parts.back() = document.add("Where", {is_missing, document.real(0), parts.back()});
  }
  if (feature.is_flagged) add(is_missing);
}

}  // namespace

std::vector<Port> encode_table(Document& document, const std::string& data,
                               const std::string& encoded) {
  const JsonKeys keys(data);
  std::vector<Feature> features = settled_features(keys, keys.strings("columns"));
  read_scales(keys, features);
  std::vector<Port> ports;
  Names parts;
  for (const Feature& feature : features) {
    ports.push_back({feature.name,
                     feature.is_category() ? kString : kDouble,
                     {},
                     feature.is_category() ? "A category, or an empty string if it is missing"
                     : feature.kind == Feature::Kind::kDate ? "Days since 1970, or NaN if missing"
                                                            : "A number, or NaN if it is missing"});
    encode_feature(document, feature, parts);
  }
  if (parts.empty()) {
    const std::string zeros =
        document.add("Mul", {features[0].embedded_column(), document.integer(0)});
    parts.push_back(document.add("Cast", {zeros}, {{"to", kFloat}}));
  }
  document.define(encoded, document.add("Concat", parts, {{"axis", 1}}));
  return ports;
}

}  // namespace tenon::onnx
