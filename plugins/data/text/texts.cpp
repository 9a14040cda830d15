#include "text/texts.hpp"

#include "files.hpp"
#include "reading.hpp"
#include "sources.hpp"

namespace tenon::data {
namespace {

constexpr int64_t kMaxTokens = int64_t{1} << 32;
constexpr size_t kChunkBytes = 1 << 16;

}  // namespace

TextTask text_task(Options options, Dataset dataset) {
  const std::string task = options.has("task") ? options.string("task") : "classification";
  require(task == "language" || !options.has("completion"),
          "'completion' needs task = \"language\"");
  if (!dataset.wants_targets()) return TextTask::kNone;
  if (task == "language") return TextTask::kLanguage;
  if (holds_samples(dataset.request())) return TextTask::kNone;  // the host has their targets
  return task == "regression" ? TextTask::kRegression : TextTask::kClassification;
}

Texts::Texts(std::string origin, Options options, Dataset dataset)
    : origin_(std::move(origin)),
      dataset_(dataset),
      task_(text_task(options, dataset)),
      encoder_(options, task_ == TextTask::kLanguage) {
  const bool is_new = dataset.request().input != nullptr;
  if (task_ == TextTask::kRegression && !is_new && !has_first_reading(options)) {
    dataset.settle({{"standardize_targets", 1}});
  }
}

void Texts::add(std::string_view text, std::string_view completion) {
  require(rows_ < kMaxTokens / encoder_.length(), origin_, ": more than ", rows_,
          " rows of 'length' ", encoder_.length(), " are over the limit of 2^32 tokens");
  ++rows_;
  if (chunks_.empty() || chunks_.back().bytes.size() >= kChunkBytes) chunks_.emplace_back();
  Chunk& chunk = chunks_.back();
  for (const std::string_view part : {text, completion}) {
    chunk.bounds.push_back(chunk.bytes.append(part).size());
  }
}

bool Texts::is_kept(const TokenRow& row) const {
  return task_ != TextTask::kLanguage || row.first_target < row.tokens;
}

// To a private run, rows that are left out were never there, and it must not show whether any stay.
bool Texts::may_be_empty(tenon_split split) const {
  return task_ == TextTask::kLanguage && Discretion(dataset_).is_private() &&
         split == TENON_SPLIT_TRAIN && encoder_.length() > 1;
}

void Texts::tokenize(Chunk& chunk) const {
  const std::string bytes = std::move(chunk.bytes);
  const std::vector<size_t> bounds = std::move(chunk.bounds);
  const auto part = [&](size_t i) {
    return std::string_view(bytes).substr(bounds[i], bounds[i + 1] - bounds[i]);
  };
  for (size_t i = 0; i + 1 < bounds.size(); i += 2) {
    const TokenRow row = encoder_.append(part(i), part(i + 1), chunk.tokens);
    chunk.rows.push_back(row);
    if (!is_kept(row)) chunk.tokens.resize(chunk.tokens.size() - row.tokens);
  }
  chunk.tokens.shrink_to_fit();
}

int64_t Texts::place_rows(tenon_split split) {
  int64_t seen = 0;
  int64_t kept = 0;
  int64_t first_left_out = 0;
  for (Chunk& chunk : chunks_) {
    chunk.first_kept = kept;
    for (const TokenRow& row : chunk.rows) {
      if (seen == kept) first_left_out = seen;
      if (is_kept(row) && !names_.empty()) dataset_.name_row(split, names_[seen]);
      if (is_kept(row) && units_) (*units_)[kept] = (*units_)[seen];
      kept += is_kept(row) ? 1 : 0;
      ++seen;
    }
  }
  const std::string cause = text(" token to predict within 'length' ", encoder_.length());
  require(kept > 0 || may_be_empty(split), origin_, ": no text has a", cause);
  if (kept < seen) {
    Discretion(dataset_).warn(text(origin_, ": ", seen - kept, " of ", seen,
                                   " texts are left out, since they have no", cause,
                                   "; the first is row ", first_left_out, " (counting from 0)"));
  }
  return kept;
}

void Texts::pad(const Chunk& chunk, int32_t* inputs, int32_t* targets) const {
  const int64_t length = encoder_.length();
  const int32_t* tokens = chunk.tokens.data();
  int64_t start = chunk.first_kept * length;
  for (const TokenRow& row : chunk.rows) {
    if (!is_kept(row)) continue;
    std::fill_n(std::copy_n(tokens, row.tokens, inputs + start), length - row.tokens, -1);
    if (targets != nullptr) {
      std::fill_n(targets + start, length, -1);
      std::copy(tokens + row.first_target, tokens + row.tokens,
                targets + start + row.first_target - 1);
    }
    tokens += row.tokens;
    start += length;
  }
}

void Texts::add_columns(tenon_split split) {
  const bool hides_rows = task_ == TextTask::kLanguage && Discretion(dataset_).is_private();
  require(rows_ > 0 || hides_rows, origin_, ": there are no texts");
  run_in_parallel(dataset_, chunks_.size(), [&](size_t i) { tokenize(chunks_[i]); });
  int64_t kept = place_rows(split);
  if (kept == 0) {
    // A column needs a row. The host lets this one count for nothing.
    chunks_.assign(1, {});
    chunks_[0].tokens = {0, 0};
    chunks_[0].rows = {{.tokens = 2, .first_target = 1}};
    kept = 1;
    dataset_.settle({{"has_no_rows", true}});
  }
  if (units_) {
    units_->resize(kept);
    add_unit_ids(*units_, origin_, dataset_);
  }
  const Shape shape{kept, encoder_.length()};
  void* inputs = dataset_.add(
      {"inputs", split, TENON_KIND_TOKENS, TENON_I32, shape, origin_, encoder_.vocabulary()});
  void* targets = nullptr;
  if (task_ == TextTask::kLanguage) {
    targets = dataset_.add({"targets", split, TENON_KIND_CLASSES, TENON_I32, shape, origin_});
  } else if (task_ == TextTask::kRegression) {
    void* values =
        dataset_.add({"targets", split, TENON_KIND_NUMBERS, TENON_F32, {rows_}, origin_});
    std::ranges::copy(values_, static_cast<float*>(values));
  }
  run_in_parallel(dataset_, chunks_.size(), [&](size_t i) {
    pad(std::exchange(chunks_[i], {}), static_cast<int32_t*>(inputs),
        static_cast<int32_t*>(targets));
  });
}

void Texts::add_classes(const Classes& classes, tenon_split split) const {
  classes.add_targets(labels_, positions_, split, origin_);
}

}  // namespace tenon::data
