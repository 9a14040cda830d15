#include "tokenizer/post_processor.hpp"

#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data::tokenizer {
namespace {

constexpr size_t kMaxMarks = 1024;

Marks read_template(const Json& step) {
  Marks marks;
  int texts = 0;
  for (const Json& item : list_of(step.at("single"))) {
    const bool is_text = item.contains("Sequence");
    const Json& piece = item.at(is_text ? "Sequence" : "SpecialToken");
    if (piece.at("type_id") != 0) refuse("a 'type_id' other than 0 for a single text");
    const std::string& name = string_of(piece.at("id"));
    if (is_text) {
      require(name == "A", "'single' has the sequence ", excerpt(name), " in place of 'A'");
      ++texts;
      continue;
    }
    for (const Json& id : list_of(step.at("special_tokens").at(name).at("ids"))) {
      (texts == 0 ? marks.before : marks.after).push_back(id_of(id));
      require(marks.size() <= kMaxMarks, "'single' is over the limit of ", kMaxMarks, " tokens");
    }
  }
  require(texts == 1, "'single' must have the text once");
  return marks;
}

}  // namespace

Marks read_marks(const Json& part) {
  std::optional<Marks> marks;
  for (const Json* step : steps_of(part, "processors")) {
    const std::string& type = type_of(*step);
    // It moves only the tokens' offsets in the text.
    if (type == "ByteLevel") continue;
    if (marks) refuse(excerpt(type) + " after another step that adds tokens");
    if (type == "TemplateProcessing") {
      marks = read_template(*step);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      marks = {{id_of(step->at("cls").at(1))}, {id_of(step->at("sep").at(1))}};
    } else {
      refuse_type(type);
    }
  }
  return marks.value_or(Marks());
}

}  // namespace tenon::data::tokenizer
