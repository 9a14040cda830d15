#include "inference/export.hpp"

#include <filesystem>
#include <list>
#include <numeric>

#include "base/attrs_json.hpp"
#include "base/run_files/layout.hpp"
#include "inference/export_target.hpp"
#include "inference/trace.hpp"
#include "registry/context.hpp"
#include "registry/lending.hpp"

namespace tenon::inference {
namespace {

const Offering<tenon_exporter>& find_exporter(const SavedModel& saved, const char* format) {
  const std::string name = format != nullptr ? format : "onnx";
  const Offerings<tenon_exporter>& exporters = registry_of(saved.context).exporters;
  if (const auto found = exporters.find(name); found != exporters.end()) return found->second;
  std::string known;
  for (const auto& [key, exporter] : exporters) known += (known.empty() ? "" : ", ") + key;
  fail(TENON_ERROR_INPUT, "no loaded plugin exports the format '", name,
       "'; the formats are: ", known.empty() ? "none" : known);
}

std::map<std::string, std::string> export_metadata(const SavedModel& saved, bool with_classes) {
  const auto dump = [](const nlohmann::json& value) {
    return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  std::map<std::string, std::string> entries{
      {"tenon_format_version", "1"}, {"data", dump(describe_attrs(saved.job.data.source.options))}};
  entries.insert(saved.guarantee.begin(), saved.guarantee.end());
  if (with_classes) entries["classes"] = dump(saved.class_names());
  return entries;
}

// A tenon_export_tensor, and what it points to.
class LentTensor {
 public:
  LentTensor(std::string name, tenon_column_kind kind, const tenon_type& type, Shape file_axes)
      : name_(std::move(name)),
        type_(type),
        file_axes_(std::move(file_axes)),
        view_{sizeof(view_), name_.c_str(), kind, &type_, file_axes_.data()} {}
  LentTensor(const LentTensor&) = delete;
  LentTensor& operator=(const LentTensor&) = delete;

  const tenon_export_tensor* get() const { return &view_; }

 private:
  std::string name_;
  tenon_type type_;
  Shape file_axes_;
  tenon_export_tensor view_;
};

Shape own_axes(size_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// What a job's `model` points to.
class LentModel {
 public:
  LentModel(const SavedModel& saved, const char* layer, ExportTarget& target)
      : saved_(saved), layer_(or_empty(layer)), target_(target) {
    add_input(saved.inputs(), input_dtype());
    for (const Column& column : saved.trained.train.extras) add_input(column, column.dtype);
    std::map<size_t, const model::Variable*> declared;
    for (const auto& [name, variable] : saved.variables) {
      if (variable.is_saved()) declared[variable.position] = &variable;
    }
    for (const auto& [position, variable] : declared) {
      weights_.push_back(
          lend(variable->name, 0, make_type(TENON_F32, variable->shape), variable->file_axes));
      by_state_[variable->state()] = weights_.back();
    }
  }

  void run(const Offering<tenon_exporter>& exporter) {
    const bool classifies =
        layer_.empty() && saved_.is_classifier() && !saved_.gives_binary_logits();
    const std::string description = saved_.describe();
    const auto metadata = export_metadata(saved_, classifies);
    std::vector<const char*> keys;
    std::vector<const char*> values;
    for (const auto& [key, value] : metadata) {
      keys.push_back(key.c_str());
      values.push_back(value.c_str());
    }
    tenon_export_job job{.size = sizeof(job),
                         .folder = saved_.folder.c_str(),
                         .description = description.c_str(),
                         .layer = layer_.empty() ? nullptr : layer_.c_str(),
                         .classifies = classifies ? 1 : 0,
                         .metadata_keys = keys.data(),
                         .metadata_values = values.data(),
                         .metadata_count = keys.size(),
                         .inputs = inputs_.data(),
                         .input_count = inputs_.size(),
                         .weights = weights_.data(),
                         .weight_count = weights_.size(),
                         .model = this};
    lend_calls(job);
    const std::string what = text("the exporter '", exporter.name, "'");
    call_plugin(what.c_str(), [&] { return exporter.table.write(exporter.self.get(), &job); });
    if (target_.is_empty()) fail(TENON_ERROR_FAILED, what, " wrote nothing");
  }

 private:
  static LentModel& of(void* model) {
    return non_null(static_cast<LentModel*>(model), "the model");
  }

  static void lend_calls(tenon_export_job& job) {
    job.read_weights = [](void* model, const char* name, float* values) {
      return guard([&] {
        std::ranges::copy(of(model).read(or_empty(name)),
                          &non_null(values, "the place for the weights"));
      });
    };
    job.build = [](void* model, int64_t rows, tenon_value** output) {
      return guard(
          [&] { non_null(output, "the place for the output") = of(model).build(rows).get(); });
    };
    job.value_node = [](const tenon_value* value) -> const tenon_node* {
      return value != nullptr ? value->node : nullptr;
    };
    job.node_number = [](const tenon_node* node) {
      return node != nullptr ? static_cast<int64_t>(node->id) : -1;
    };
    job.node_author = [](void* model, const tenon_node* node, const char** author) {
      return guard([&] {
        LentModel& self = of(model);
        non_null(author, "the place for the author") =
            self.authors_.insert(self.traced(node).trace.author(*node)).first->c_str();
      });
    };
    job.find_state = [](void* model, const tenon_node* node, const tenon_export_tensor** tensor) {
      return guard(
          [&] { non_null(tensor, "the place for the tensor") = of(model).find_state(node); });
    };
    job.decompose = [](const tenon_node* node, tenon_value** outputs) {
      return guard([&] {
        const bool has_parts = non_null(node, "the node").definition->table.decompose != nullptr;
        std::ranges::copy(has_parts ? decompose(*node) : ValueList(node->outputs.size()),
                          &non_null(outputs, "the place for the outputs"));
      });
    };
    job.write = [](void* model, const char* name, const void* bytes, size_t count) {
      return guard([&] { of(model).target_.write(name, lent_bytes(bytes, count)); });
    };
  }

  struct Traced {
    Traced(const SavedModel& saved, int64_t count, tenon_dtype dtype)
        : trace(saved, count, dtype), rows(count) {}
    Trace trace;
    int64_t rows;
  };

  // Pixels come as reals from 0 to 1, as PyTorch's users have them.
  tenon_dtype input_dtype() const {
    return saved_.inputs().kind == TENON_KIND_PIXELS ? TENON_F32 : saved_.inputs().dtype;
  }

  template <class... Parts>
  const tenon_export_tensor* lend(const Parts&... parts) {
    return tensors_.emplace_back(parts...).get();
  }

  void add_input(const Column& column, tenon_dtype dtype) {
    const Shape shape = column.batch_shape(1);
    inputs_.push_back(lend(column.name, column.kind, make_type(dtype, shape),
                           shape.size() == 4 ? Shape{0, 3, 1, 2} : own_axes(shape.size())));
  }

  Value build(int64_t rows) {
    require(rows >= 1, "a batch cannot have ", rows, " rows");
    Trace& trace = traces_.emplace_back(saved_, rows, input_dtype()).trace;
    return layer_.empty() ? trace.output() : trace.embedding(layer_);
  }

  const Traced& traced(const tenon_node* node) const {
    const auto found = std::ranges::find(traces_, non_null(node, "the node").graph,
                                         [](const Traced& one) { return one.trace.graph().get(); });
    require(found != traces_.end(), "the node is of another graph");
    return *found;
  }

  const tenon_export_tensor* find_state(const tenon_node* node) {
    const auto& [trace, rows] = traced(node);
    require(node->op == "tenon.state", "the node's op is ", node->op, ", not tenon.state");
    const std::string state = node->read_attrs().string("name");
    for (const tenon_export_tensor* input : inputs_) {
      if (state == batch_state(input->name, rows)) return input;
    }
    if (!by_state_.contains(state)) {
      // Such as the inputs' means.
      const std::vector<float>* contents = trace.contents(*node);
      require(contents != nullptr, trace.author(*node), " reads '", state, "', which is no input");
      other_numbers_[state] = *contents;
      const tenon_type& type = node->output()->type;
      by_state_[state] = lend(state, 0, type, own_axes(type.rank));
    }
    return by_state_.at(state);
  }

  std::vector<float> read(const std::string& name) const {
    if (other_numbers_.contains(name)) return other_numbers_.at(name);
    const auto found = saved_.variables.find(name);
    require(found != saved_.variables.end() && found->second.is_saved(),
            "the model has no weights '", name, "'");
    return model::in_file_order(found->second, saved_.weights.at(found->second.state()));
  }

  const SavedModel& saved_;
  std::string layer_;
  ExportTarget& target_;
  std::list<Traced> traces_;
  std::list<LentTensor> tensors_;
  std::vector<const tenon_export_tensor*> inputs_;
  std::vector<const tenon_export_tensor*> weights_;
  std::map<std::string, const tenon_export_tensor*> by_state_;
  std::map<std::string, std::vector<float>> other_numbers_;  // by state
  std::set<std::string> authors_;
};

}  // namespace

void export_model(const SavedModel& saved, const tenon_export_options& options) {
  const Offering<tenon_exporter>& exporter = find_exporter(saved, options.format);
  const std::string path = &non_null(options.path, "the path");
  if (const auto& base = saved.job.pretrained) {
    std::error_code absent;
    require(!std::filesystem::equivalent(path, base->folder, absent), path,
            " holds the pretrained model, which an export may not replace; choose another folder");
  }
  ExportTarget target(path, exporter.files[0].ends_with('/'), options.overwrite != 0);
  LentModel(saved, options.layer, target).run(exporter);
  target.finish();
}

const std::string& export_name(const SavedModel& saved, const char* format) {
  return find_exporter(saved, format).files[saved.weights_file.ends_with(runs::kBestFile) ? 1 : 0];
}

}  // namespace tenon::inference
