#include "data/labels.hpp"

#include <fmt/format.h>

#include <charconv>

#include "recipe/names.hpp"

namespace tenon {
namespace {

template <class T>
void each_row_of(const Column& targets,
                 const std::function<void(int64_t row, std::span<const T>)>& visit) {
  const int64_t width = element_count(targets.sample_shape());
  targets.each_piece([&](int64_t first, int64_t count, const char* bytes) {
    const auto* values = reinterpret_cast<const T*>(bytes);
    for (int64_t row = first; row < first + count; ++row, values += width) {
      visit(row, {values, values + width});
    }
  });
}

[[noreturn]] void refuse_row(const Split& split, int64_t row, const std::string& cause) {
  const std::string& origin = split.targets.origin;
  const std::string name = split.row_name(row);
  if (split.row_names.empty()) {
    fail(TENON_ERROR_INPUT, origin, ": row ", name, " (counting from 0)", cause);
  }
  // A path says where the row is, but an id does not.
  fail(TENON_ERROR_INPUT, name.starts_with(origin) ? name : text(origin, ": row ", name), cause);
}

bool is_ignored(int32_t label, const Labelling& labelling) {
  return std::ranges::count(labelling.ignored, label) > 0;
}

void check_classes(const Split& split, const Labelling& labelling, bool is_private) {
  const int32_t least = split.targets.shape.size() > 1 ? -1 : 0;
  const int64_t classes = labelling.classes;
  each_row_of<int32_t>(split.targets, [&](int64_t row, std::span<const int32_t> labels) {
    for (const int32_t label : labels) {
      if ((label >= least && label < classes) || is_ignored(label, labelling)) continue;
      refuse_row(
          split, row,
          text(is_private ? " has a label out of range:" : text(" has the label ", label, ", but"),
               " the model has ", classes, " outputs, for the labels 0 to ", classes - 1,
               classes == 1 ? "; for two classes, use the loss \"binary_cross_entropy\", and to "
                              "predict the number itself, set task = \"regression\" under [data]"
                            : "; if the labels are names, list them in 'classes' under [data]"));
    }
  });
}

}  // namespace

void settle_ignored_labels(recipe::Job& job, const Data& data) {
  const AttrsView options(&job.loss.options);
  if (job.loss.calls.weigh == nullptr || !options.has("ignore")) return;
  require(data.has_labels(), job.loss.title, ": 'ignore' names classes, but the targets are reals");
  require(!job.embeddings, job.loss.title, ": [embeddings] cannot score rows with ignored labels");
  const std::vector<std::string>& names = data.class_names;
  for (const std::string& name : options.strings("ignore")) {
    if (const std::string* found = recipe::match(name, names)) {
      job.ignored_labels.push_back(static_cast<int32_t>(found - names.data()));
      continue;
    }
    int32_t number = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
    const bool is_number = error == std::errc() && end == name.data() + name.size();
    // Else the number would stand for a class that has another name.
    require(is_number && (number < 0 || number >= std::ssize(names)), job.loss.title,
            ": 'ignore' has '", name, "', which is no class of the data",
            recipe::suggest(name, names));
    job.ignored_labels.push_back(number);
  }
}

void check_labels(const Split& split, const Labelling& labelling, bool is_private) {
  if (split.targets.kind == TENON_KIND_CLASSES) return check_classes(split, labelling, is_private);
  each_row_of<float>(split.targets, [&](int64_t row, std::span<const float> labels) {
    for (const float label : labels) {
      if (label >= 0 && label <= 1) continue;
      refuse_row(split, row,
                 text(is_private ? " has a target out of range:"
                                 : fmt::format(" has the target {}, but", label),
                      " the loss takes labels from 0 to 1"));
    }
  });
}

std::vector<int64_t> count_labels(const Split& split, const Labelling& labelling, int64_t unit) {
  std::vector<int64_t> counts(labelling.classes + 1);
  if (split.is_empty) return counts;
  std::vector<int64_t> own(labelling.classes);
  std::vector<int64_t> seen;  // the classes of the row in hand
  const auto add = [&](int64_t label) {
    if (own[label]++ == 0) seen.push_back(label);
  };
  const std::vector shares =
      split.units && unit > 0 ? split.units->shares() : std::vector<int32_t>();
  const auto end_row = [&](int64_t row, int64_t positions) {
    const int64_t weight = shares.empty() ? unit : unit * shares[row];
    for (const int64_t label : seen) {
      const int64_t count = std::exchange(own[label], 0);
      counts[label] += unit > 0 ? count * weight / positions : count;
    }
    seen.clear();
    if (positions > 0) counts.back() += unit > 0 ? weight : positions;
  };
  if (split.targets.kind == TENON_KIND_CLASSES) {
    each_row_of<int32_t>(split.targets, [&](int64_t row, std::span<const int32_t> labels) {
      int64_t positions = 0;
      for (const int32_t label : labels) {
        if (label < 0 || is_ignored(label, labelling)) continue;
        add(label);
        ++positions;
      }
      end_row(row, positions);
    });
    return counts;
  }
  const int64_t width = labelling.is_multilabel ? labelling.classes : 1;
  each_row_of<float>(split.targets, [&](int64_t row, std::span<const float> labels) {
    for (int64_t i = 0; i < std::ssize(labels); ++i) {
      const bool is_true = labels[i] > 0.5F;
      if (!labelling.is_multilabel) add(is_true ? 1 : 0);
      if (labelling.is_multilabel && is_true) add(i % width);
    }
    end_row(row, std::ssize(labels) / width);
  });
  return counts;
}

double majority_share(std::span<const double> counts, const Labelling& labelling) {
  const double positions = counts.back();
  counts = counts.first(labelling.classes);
  if (!labelling.is_multilabel) return std::clamp(std::ranges::max(counts) / positions, 0.0, 1.0);
  double total = 0;
  for (const double count : counts) total += std::max(count, positions - count) / positions;
  return std::min(total / static_cast<double>(labelling.classes), 1.0);
}

double majority_share(const Split& split, const Labelling& labelling) {
  const std::vector<int64_t> counts = count_labels(split, labelling);
  return majority_share(std::vector<double>(counts.begin(), counts.end()), labelling);
}

}  // namespace tenon
