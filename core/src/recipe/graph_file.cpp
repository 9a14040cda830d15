#include "recipe/graph_file.hpp"

#include <cfloat>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/file.hpp"

namespace tenon::recipe {
namespace {

class GraphReader {
 public:
  explicit GraphReader(GraphFile& file) : file_(file) {}

  void read() {
    const Json root = Json::parse(file_.content);
    require(root.is_object() && root.contains("format") && root.at("format") == "tenon-graph",
            "it is no file that tenon.convert wrote");
    const int64_t version = whole(root.at("version"), 1, kLargest, "the version");
    require(version <= GraphFile::kVersion, "it has version ", version, ", and this Tenon reads ",
            GraphFile::kVersion, "; upgrade Tenon, or convert the module again");
    for (const Json& input : list(root, "inputs", 1, kMostInputs)) read_input(input);
    for (const Json& module : list(root, "modules", 1, kMostNames)) read_module(module);
    for (const Json& variable : list(root, "variables", 0, kMostNames)) read_variable(variable);
    place_.clear();
    for (const Json& module : list(root, "mixing", 0, kMostNames)) {
      file_.mixing.push_back(index(module, file_.modules.size(), "an item of 'mixing'"));
    }
    file_.loss = root.value("loss", "");
    require(file_.loss.size() <= kLongestLoss, "'loss' may have at most ", kLongestLoss, " bytes");
    file_.train = function(root, "train");
    file_.evaluate = function(root, "evaluate");
    if (root.contains("batch_loss")) file_.batch_loss = function(root, "batch_loss");
    if (root.contains("sample_loss")) file_.sample_loss = function(root, "sample_loss");
  }

  // Where it has got to, for messages.
  const std::string& place() const { return place_; }

 private:
  using Json = nlohmann::json;

  static constexpr size_t kMostInputs = 64;
  static constexpr size_t kMostNames = 20'000;
  static constexpr size_t kMostNodes = 200'000;
  static constexpr size_t kMostOperands = 4096;
  static constexpr size_t kLongestText = 512;
  static constexpr size_t kLongestLoss = size_t{128} << 10;
  static constexpr int64_t kLargest = int64_t{1} << 40;

  static const Json& list(const Json& parent, const char* key, size_t least, size_t most) {
    const Json& items = parent.at(key);
    require(items.is_array() && items.size() >= least && items.size() <= most, "'", key,
            "' must be a list of ", least, " to ", most, " items");
    return items;
  }

  static int64_t whole(const Json& number, int64_t least, int64_t most, const std::string& what) {
    require(number.is_number_integer() && number.get<double>() >= static_cast<double>(least) &&
                number.get<double>() <= static_cast<double>(most),
            what, " must be a whole number from ", least, " to ", most);
    return number;
  }

  static size_t index(const Json& number, size_t count, const char* what) {
    return whole(number, 0, static_cast<int64_t>(count) - 1, what);
  }

  static std::string words(std::string given) {
    const auto is_control = [](unsigned char letter) { return letter < ' ' || letter == 0x7F; };
    require(given.size() <= kLongestText && std::ranges::none_of(given, is_control),
            "a text may have at most ", kLongestText, " bytes, and no control character");
    return given;
  }

  static tenon_dtype dtype(const Json& name) {
    for (const tenon_dtype one : {TENON_F32, TENON_I32, TENON_U8}) {
      if (name == dtype_name(one)) return one;
    }
    fail(TENON_ERROR_INPUT, "a 'dtype' must be f32, i32 or u8");
  }

  static Shape shape(const Json& parent, size_t most_axes) {
    Shape lengths;
    int64_t room = kLargest;
    for (const Json& length : list(parent, "shape", 0, most_axes)) {
      room /= lengths.emplace_back(whole(length, 1, room, "this length"));
    }
    return lengths;
  }

  void read_input(const Json& entry) {
    place_ = text("input ", file_.inputs.size(), ": ");
    file_.inputs.push_back({words(entry.at("name")), dtype(entry.at("dtype")),
                            shape(entry, TENON_MAX_RANK - 1),
                            whole(entry.at("vocabulary"), 0, INT32_MAX, "'vocabulary'")});
  }

  void read_module(const Json& entry) {
    place_ = text("module ", file_.modules.size(), ": ");
    const std::string path = words(entry.at("name"));
    require(path.empty() == file_.modules.empty(), "the first module alone has an empty name");
    require(module_paths_.insert(path).second, "two modules have the name '", path, "'");
    file_.modules.push_back({path, words(entry.at("type"))});
  }

  void read_variable(const Json& entry) {
    static const std::map<std::string, tenon_variable_role> kRoles{
        {"parameter", TENON_VARIABLE_PARAMETER},
        {"frozen", TENON_VARIABLE_FROZEN},
        {"buffer", TENON_VARIABLE_BUFFER}};
    place_ = text("variable ", file_.variables.size(), ": ");
    const auto role = kRoles.find(entry.at("role").get<std::string>());
    require(role != kRoles.end(), "'role' must be parameter, frozen or buffer");
    GraphFile::Variable variable{words(entry.at("name")),
                                 index(entry.at("module"), file_.modules.size(), "'module'"),
                                 role->second, shape(entry, TENON_MAX_RANK)};
    const size_t rank = variable.shape.size();
    for (const Json& axis : list(entry, "file_axes", rank, rank)) {
      variable.file_axes.push_back(static_cast<int64_t>(index(axis, rank, "an axis")));
    }
    const std::string name = file_.name_of(variable);
    require(!variable.name.empty() && variable_names_.insert(name).second, "the name '", name,
            "' is empty or taken");
    file_.variables.push_back(std::move(variable));
  }

  // "49n" stands for 49 times the batch's size.
  static std::optional<int64_t> multiple_of_batch(const Json& item) {
    if (!item.is_string()) return std::nullopt;
    const auto& spelled = item.get_ref<const std::string&>();
    int64_t factor = 0;
    const char* end = std::from_chars(spelled.data(), spelled.data() + spelled.size(), factor).ptr;
    if (factor < 1 || factor > kLargest || std::string_view(end) != "n") return std::nullopt;
    return factor;
  }

  static tenon_attrs::Entry attribute(const std::string& name, const Json& value,
                                      GraphFile::Node& node) {
    if (name == "dtype") return Shape{dtype(value)};
    if (value.is_boolean()) return Shape{value.get<bool>() ? 1 : 0};
    if (value.is_number_float()) {
      const double real = value;
      const bool is_finite = std::abs(real) <= static_cast<double>(FLT_MAX);
      return std::vector{is_finite ? real : std::copysign(HUGE_VAL, real)};
    }
    if (value.is_string() && !multiple_of_batch(value)) return words(value);
    require(!value.is_null() && !value.is_object() && value.size() <= TENON_MAX_RANK, "'", name,
            "' must be a number, a text or a list of at most ", TENON_MAX_RANK, " whole numbers");
    Shape numbers;
    for (const Json& item : value) {
      const std::optional<int64_t> factor = multiple_of_batch(item);
      if (factor) node.per_sample.emplace_back(name, numbers.size());
      numbers.push_back(factor ? *factor : whole(item, -kLargest, kLargest, "'" + name + "'"));
    }
    return numbers;
  }

  GraphFile::Node node(const Json& entry, size_t earlier) const {
    GraphFile::Node read{words(entry.at("op")),
                         index(entry.at("module"), file_.modules.size(), "'module'")};
    for (const Json& input : list(entry, "inputs", 0, kMostOperands)) {
      read.inputs.push_back(index(input, earlier, "an input, which is an earlier node,"));
    }
    for (const auto& [name, value] : entry.at("attrs").get_ref<const Json::object_t&>()) {
      read.attrs.entries[name] = attribute(words(name), value, read);
    }
    return read;
  }

  GraphFile::Function function(const Json& root, const char* name) {
    place_ = text(name, ": ");
    const Json& entry = root.at(name);
    GraphFile::Function read;
    for (const Json& item : list(entry, "nodes", 1, kMostNodes)) {
      place_ = text(name, ", node ", read.nodes.size(), ": ");
      read.nodes.push_back(node(item, read.nodes.size()));
    }
    place_ = text(name, ": ");
    const size_t count = read.nodes.size();
    read.output = index(entry.at("output"), count, "'output'");
    if (entry.contains("embedding"))
      read.embedding = index(entry.at("embedding"), count, "'embedding'");
    if (!entry.contains("module_outputs")) return read;
    for (const auto& [path, at] : entry.at("module_outputs").get_ref<const Json::object_t&>()) {
      read.module_outputs[words(path)] = index(at, count, "a module's output");
    }
    return read;
  }

  GraphFile& file_;
  std::string place_;
  std::set<std::string> module_paths_;
  std::set<std::string> variable_names_;
};

}  // namespace

std::string GraphFile::name_of(const Variable& variable) const {
  const std::string& owner = modules[variable.module].path;
  return owner.empty() ? variable.name : text(owner, ".", variable.name);
}

GraphFile read_graph_file(const std::string& path) {
  constexpr uint64_t kMostBytes = uint64_t{32} << 20;
  const files::InputFile source(path);
  require(source.size() <= kMostBytes, path, " is larger than ", kMostBytes >> 20, " MiB");
  GraphFile file{path, source.read(0, source.size())};
  GraphReader reader(file);
  try {
    reader.read();
  } catch (const Error& error) {
    fail(TENON_ERROR_INPUT, path, ": ", reader.place(), error.what());
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();  // after its "[json.exception.N] "
    fail(TENON_ERROR_INPUT, path, ": ", reader.place(), cause.substr(cause.find("] ") + 2, 200));
  }
  return file;
}

}  // namespace tenon::recipe
