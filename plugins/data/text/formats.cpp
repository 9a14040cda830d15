// Labelled texts: CSV files, and folders with a file of lines for each class.
#include <filesystem>

#include "files.hpp"
#include "sources.hpp"
#include "text/csv.hpp"
#include "text/labels.hpp"
#include "text/text_file.hpp"
#include "text/tokens.hpp"

namespace tenon::data {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxTokens = int64_t{1} << 32;

// A split's rows. They are padded only once their number is known.
class Texts {
 public:
  Texts(std::string origin, Options options) : origin_(std::move(origin)), tokenizer_(options) {}

  const std::string& origin() const { return origin_; }
  LabelSet& labels() { return labels_; }

  void add(std::string_view text, int32_t label) {
    require(std::ssize(rows_) < kMaxTokens / tokenizer_.length(), origin_, ": more than ",
            rows_.size(), " rows of 'length' ", tokenizer_.length(),
            " are over the limit of 2^32 tokens");
    const size_t before = tokens_.size();
    tokenizer_.append(text, tokens_);
    rows_.push_back({static_cast<int32_t>(tokens_.size() - before), label});
  }

  // Gives the job that fills the memory.
  std::function<void()> add_inputs(Dataset dataset, tenon_split split) {
    require(!rows_.empty(), origin_, ": there are no texts");
    const Shape shape{std::ssize(rows_), tokenizer_.length()};
    void* inputs = dataset.add(
        {"inputs", split, TENON_KIND_TOKENS, TENON_I32, shape, origin_, tokenizer_.vocabulary()});
    return [this, inputs] { pad_into(static_cast<int32_t*>(inputs)); };
  }

  void add_targets(const Classes& classes, tenon_split split) const {
    std::vector<int32_t> positions(rows_.size());
    std::ranges::transform(rows_, positions.begin(), &Row::label);
    classes.add_targets(labels_, positions, split, origin_);
  }

 private:
  struct Row {
    int32_t tokens;
    int32_t label;
  };

  void pad_into(int32_t* padded) const {
    const int32_t* next = tokens_.data();
    for (const Row& row : rows_) {
      padded = std::copy_n(next, row.tokens, padded);
      padded = std::fill_n(padded, tokenizer_.length() - row.tokens, -1);
      next += row.tokens;
    }
  }

  std::string origin_;
  Tokenizer tokenizer_;
  LabelSet labels_;
  std::vector<Row> rows_;
  std::vector<int32_t> tokens_;
};

// The training split, then the test split if there is one.
void hand_over(std::vector<Texts>& splits, Options options, Dataset dataset, LabelsFrom from) {
  std::vector<std::function<void()>> jobs(splits.size());
  for (size_t i = 0; i < splits.size(); ++i) jobs[i] = splits[i].add_inputs(dataset, split_at(i));
  run_in_parallel(dataset, jobs);
  if (!dataset.wants_targets()) return;
  const Classes classes(options, splits[0].labels(), dataset, from);
  for (size_t i = 0; i < splits.size(); ++i) splits[i].add_targets(classes, split_at(i));
}

// Errors call the file `shown`.
void read_lines(Texts& texts, const std::string& path, const std::string& shown, int32_t label,
                Dataset dataset) {
  const Discretion discretion(dataset);
  const std::string content = read_text(path, discretion, shown);
  int64_t number = 1;
  for (std::string_view rest = content; !rest.empty(); ++number) {
    // The first line has lost its mark, and a private line must read the same in any place.
    while (discretion.is_private() && rest.starts_with(kByteOrderMark)) {
      rest.remove_prefix(kByteOrderMark.size());
    }
    const std::string_view line = trim(take_line(rest));
    if (line.empty()) continue;
    texts.add(line, label);
    if (dataset.request().input != nullptr) {
      dataset.name_row(TENON_SPLIT_TRAIN, text(path, ":", number));
    }
  }
}

// Without a `label_name`, only the texts are read.
void read_table(Texts& texts, const std::string& text_name, const std::string& label_name,
                Discretion discretion) {
  CsvReader table(
      texts.origin(), label_name.empty() ? Fields{text_name} : Fields{text_name, label_name},
      "Add a header, or name its columns with 'text' and 'label' under [data]", discretion);
  const size_t text_column = table.column(text_name);
  const size_t label_column = table.column(label_name);
  require(text_column != label_column, "'text' and 'label' name the same column");
  const std::function<std::string()> place = [&] { return table.place(); };
  while (table.next()) {
    texts.add(table.field(text_column),
              label_name.empty() ? 0 : texts.labels().add(table.field(label_column), place));
  }
}

void load_tables(const std::string& path, Options options, Dataset dataset) {
  std::vector<Texts> splits;
  for (const std::string& table : find_tables(path, dataset)) splits.emplace_back(table, options);
  const std::string text_name = options.string("text");
  const std::string label_name = dataset.wants_targets() ? options.string("label") : "";
  require(!dataset.wants_targets() || !label_name.empty(), "'label' is empty");
  if (label_name.empty() && fold_name(path).ends_with(".txt")) {
    read_lines(splits[0], path, path, 0, dataset);
  } else {
    run_in_parallel(dataset, splits.size(), [&](size_t i) {
      read_table(splits[i], text_name, label_name, Discretion(dataset));
    });
  }
  hand_over(splits, options, dataset, LabelsFrom::kCells);
}

// In the order of their classes, so that the case of a file's name moves no row.
std::vector<ListedFile> class_files(const std::string& folder) {
  std::vector<ListedFile> files = list_files(folder);
  std::erase_if(files, [](const ListedFile& file) {
    const std::string& name = file.lower_name;
    const bool is_note = name == "readme.txt" || name == "license.txt";
    return !name.ends_with(".txt") || name.starts_with("~$") || is_note;
  });
  std::ranges::stable_sort(files, {}, &ListedFile::lower_name);
  return files;
}

size_t count_class_files(const std::string& folder) { return class_files(folder).size(); }

void load_class_files(const std::string& folder, Options options, Dataset dataset) {
  require_folder(folder);
  const std::vector<ListedFile> files = class_files(folder);
  const Discretion discretion(dataset);
  // A private class may have lost its only row, and its file with it.
  const bool one_will_do = dataset.request().input != nullptr || discretion.is_private();
  require(files.size() >= (one_will_do ? 1 : 2), folder,
          ": a file of lines, CLASS.txt, is needed for each of two or more classes, but there ",
          files.empty() ? "is none" : "is only " + files[0].path);
  std::vector<Texts> splits;
  Texts& texts = splits.emplace_back(folder, options);
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string& path = files[i].path;
    const std::string name = fs::path(path).stem();
    // The file's name is a label.
    std::string shown =
        !discretion.is_private() || is_listed_class(options, name)
            ? path
            : text(folder, " (class file ", i, " in sorted order, counting from 0)");
    read_lines(texts, path, shown, texts.labels().add(name, [&] { return shown; }), dataset);
  }
  hand_over(splits, options, dataset, LabelsFrom::kFileNames);
}

}  // namespace

constexpr Format kTextCsv{count_tables, load_tables};
constexpr Format kTextLines{count_class_files, load_class_files};

std::vector<Option> text_lines_options(const TokenDefaults& defaults) {
  std::vector<Option> options = token_options(defaults.kind, defaults.length, defaults.vocabulary);
  options.push_back(classes_option());
  return options;
}

std::vector<Option> text_csv_options(const TokenDefaults& defaults) {
  std::vector<Option> options = text_lines_options(defaults);
  options.push_back({"text", TENON_OPTION_TEXT, "\"text\"", "The column with the texts"});
  options.push_back({"label", TENON_OPTION_TEXT, "\"label\"", "The column with the labels"});
  return options;
}

}  // namespace tenon::data
