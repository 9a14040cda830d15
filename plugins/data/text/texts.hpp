// A split's texts and labels, from the reader that finds them to the columns that the host gets.
#pragma once

#include "text/labels.hpp"
#include "text/tokens.hpp"
#include "unit_ids.hpp"

namespace tenon::data {

// What a text's target is.
enum class TextTask { kNone, kClassification, kRegression, kLanguage };

TextTask text_task(Options options, Dataset dataset);

class Texts {
 public:
  Texts(std::string origin, Options options, Dataset dataset);

  const std::string& origin() const { return origin_; }
  TextTask task() const { return task_; }
  LabelSet& labels() { return labels_; }

  // Starts a row. The next three calls apply to the latest.
  void add(std::string_view text, std::string_view completion = {});
  void set_label(int32_t position) { positions_.push_back(position); }
  void set_value(float value) { values_.push_back(value); }
  void set_name(std::string name) { names_.push_back(std::move(name)); }
  // Of all rows of the training split.
  void set_units(std::vector<UnitId> ids) { units_ = std::move(ids); }

  // Tokenizes on all threads, and adds the inputs and any targets other than classes.
  void add_columns(tenon_split split);
  void add_classes(const Classes& classes, tenon_split split) const;

 private:
  // Neighbouring rows, which one thread tokenizes.
  struct Chunk {
    std::string bytes;
    std::vector<size_t> bounds{0};  // where each row's text and then its completion ends
    std::vector<int32_t> tokens;    // of the rows that are kept
    std::vector<TokenRow> rows;
    int64_t first_kept = 0;
  };

  bool is_kept(const TokenRow& row) const;
  bool may_be_empty(tenon_split split) const;
  void tokenize(Chunk& chunk) const;
  // Gives the number of rows that are kept.
  int64_t place_rows(tenon_split split);
  // `targets` is null unless they are tokens.
  void pad(const Chunk& chunk, int32_t* inputs, int32_t* targets) const;

  std::string origin_;
  Dataset dataset_;
  TextTask task_;
  RowEncoder encoder_;
  int64_t rows_ = 0;
  std::vector<Chunk> chunks_;
  LabelSet labels_;
  std::vector<int32_t> positions_;  // in labels_
  std::vector<float> values_;
  std::vector<std::string> names_;
  std::optional<std::vector<UnitId>> units_;
};

}  // namespace tenon::data
