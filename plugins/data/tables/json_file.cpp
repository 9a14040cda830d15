// JSON Lines: an object on each line. The parts of an object or a list within it are columns of
// their own, such as "vitals.pulse" and "embedding.0".
#include <fmt/format.h>
#include <simdjson.h>

#include <mutex>
#include <unordered_set>

#include "tables/formats.hpp"
#include "tables/line_pieces.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

using JsonValue = simdjson::dom::element;
using JsonType = simdjson::dom::element_type;

template <class Visit>
void each_leaf(JsonValue element, std::string& name, const Visit& visit) {
  const size_t length = name.size();
  const auto enter = [&](std::string_view key, JsonValue part) {
    name.append(length > 0 ? "." : "").append(key);
    each_leaf(part, name, visit);
    name.resize(length);
  };
  if (element.is_object()) {
    for (const auto [key, part] : simdjson::dom::object(element)) enter(key, part);
  } else if (element.is_array()) {
    size_t position = 0;
    for (const JsonValue part : simdjson::dom::array(element))
      enter(std::to_string(position++), part);
  } else {
    visit(name, element);
  }
}

// Calls `visit` with each line's number and object.
template <class Visit>
void each_object(const std::string& path, Position& from, const char* end, const Visit& visit) {
  constexpr size_t kMaxDepth = 16;
  simdjson::dom::parser parser;
  if (parser.allocate(1 << 12, kMaxDepth) != simdjson::SUCCESS) throw std::bad_alloc();
  for (; from.rest.data() < end; ++from.line) {
    const std::string_view line = trim(take_line(from.rest));
    if (line.empty()) continue;
    JsonValue object;
    const bool is_padded = from.rest.size() >= simdjson::SIMDJSON_PADDING;
    const simdjson::error_code error =
        parser.parse(line.data(), line.size(), !is_padded).get(object);
    if (error != simdjson::SUCCESS || !object.is_object()) {
      fail(TENON_ERROR_INPUT, path, ":", from.line, ": ",
           error == simdjson::UTF8_ERROR
               ? kNotUtf8
               : "this is not one whole JSON object, nested at most 16 deep, as JSON Lines has on "
                 "each line. A missing number is written null, and not NaN");
    }
    visit(from.line, object);
  }
}

// In the order in which they first appear.
Fields find_keys(const std::string& path, std::string_view content, int32_t threads) {
  std::mutex mutex;
  std::unordered_map<std::string, std::pair<int64_t, size_t>> firsts;
  read_in_pieces({content}, 0, threads, [&](Position& from, const char* end, Piece&) {
    decltype(firsts) own;
    std::string name;
    each_object(path, from, end, [&](int64_t line, JsonValue object) {
      each_leaf(object, name, [&](const std::string& key, JsonValue) {
        own.try_emplace(key, line, own.size());
        require(own.size() <= kMaxColumns && key.size() <= 1024, path, ":", line,
                ": the keys are over the limit of 65,536 columns, or of 1,024 bytes for each");
      });
    });
    const std::scoped_lock lock(mutex);
    for (const auto& [key, first] : own) {
      auto& known = firsts.try_emplace(key, first).first->second;
      known = std::min(known, first);
    }
    require(firsts.size() <= kMaxColumns, path, ": the table is over the limit of 65,536 columns");
  });
  Fields keys;
  for (const auto& [key, first] : firsts) keys.push_back(key);
  std::ranges::sort(keys, {}, [&](const std::string& key) { return firsts.at(key); });
  require(!keys.empty(), path, ": there are no rows");
  return keys;
}

Fields with_optional(Fields keys, const Fields& optional) {
  std::unordered_set<std::string> present;
  for (const std::string& key : keys) present.insert(fold_name(key));
  std::ranges::copy_if(optional, std::back_inserter(keys),
                       [&](const std::string& name) { return !present.contains(fold_name(name)); });
  return keys;
}

// One private row's keys must not become columns.
Fields keys_of(const std::string& path, std::string_view content, const TableRequest& request) {
  if (!request.discretion.is_private()) {
    return with_optional(find_keys(path, content, request.threads), request.optional_columns);
  }
  require(!request.text_advice.empty() || !request.listed_columns.empty(), path,
          ": a private run cannot take its columns from the rows' keys; list them as 'columns' "
          "under [data]");
  Fields keys;
  std::unordered_set<std::string> seen;
  for (const Fields* names : {&request.names, &request.listed_columns, &request.word_columns}) {
    std::ranges::copy_if(*names, std::back_inserter(keys),
                         [&](const std::string& name) { return seen.insert(name).second; });
  }
  return keys;
}

double cell_of_leaf(const Reading& reading, size_t slot, JsonValue leaf, Piece& piece) {
  const bool wants_words = reading.taken[slot].take != Take::kValues;
  switch (leaf.type()) {
    case JsonType::STRING:
      return piece.cell_of(reading, slot, std::string_view(leaf));
    case JsonType::BOOL:
      return piece.cell_of(reading, slot, static_cast<bool>(leaf) ? "true" : "false");
    case JsonType::NULL_VALUE:
      return piece.cell_of(reading, slot, "");
    default:
      return wants_words ? piece.cell_of(reading, slot, simdjson::minify(leaf))
                         : piece.cell_of_number(reading, slot, static_cast<double>(leaf));
  }
}

class JsonFile final : public TableFile {
 public:
  JsonFile(const std::string& path, Content content, const TableRequest& request)
      : content_(std::move(content)),
        request_(request),
        keys_(keys_of(path, content_.bytes(), request)),
        header_(path, keys_, keys_.size()) {}

  const Header& header() const override { return header_; }

  Sheet read(const Taken& taken) const override {
    const std::string_view bytes = content_.bytes();
    require_room_for_cells(header_.path(),
                           static_cast<double>(std::ranges::count(bytes, '{')) * taken.size(),
                           bytes.size());
    const Reading reading{header_, taken};
    std::unordered_map<std::string_view, size_t> slots;
    for (size_t slot = 0; slot < taken.size(); ++slot) slots[keys_[taken[slot].column]] = slot;
    std::unordered_map<std::string, size_t> folded;
    for (const auto& [key, slot] : slots) folded[fold_name(key)] = slot;
    const auto read_rows = [&](Position& from, const char* end, Piece& piece) {
      std::string name;
      std::vector<int64_t> filled_at(taken.size());
      each_object(header_.path(), from, end, [&](int64_t line, JsonValue object) {
        double* row = piece.add_row(line);
        size_t filled = 0;
        bool has_others = false;
        each_leaf(object, name, [&](const std::string& key, JsonValue leaf) {
          const auto found = slots.find(key);
          has_others = has_others || found == slots.end();
          if (found == slots.end()) return;
          ++filled;
          if (std::exchange(filled_at[found->second], line) == line) {
            fail(TENON_ERROR_INPUT, header_.path(), ":", line, ": ", excerpt(key), " comes twice");
          }
          row[found->second] = cell_of_leaf(reading, found->second, leaf, piece);
        });
        if (filled == taken.size()) return;
        const auto refuse_other_case = [&](const std::string& key, JsonValue) {
          const auto found = slots.contains(key) ? folded.end() : folded.find(fold_name(key));
          if (found == folded.end() || filled_at[found->second] == line) return;
          require(std::ranges::count(request_.word_columns, key) > 0, header_.path(), ":", line,
                  ": the key ", excerpt(keys_[taken[found->second].column]),
                  " has another letter case here; spell it alike on every line and in the recipe");
        };
        if (has_others) each_leaf(object, name, refuse_other_case);
        for (size_t slot = 0; slot < taken.size(); ++slot) {
          if (filled_at[slot] != line) row[slot] = piece.cell_of(reading, slot, "");
        }
      });
    };
    return {header_, taken, request_, ',',
            read_in_pieces({bytes}, taken.size(), request_.threads, read_rows)};
  }

 private:
  Content content_;
  TableRequest request_;
  Fields keys_;
  Header header_;
};

}  // namespace

std::unique_ptr<TableFile> open_json_lines(const std::string& path, Content content,
                                           const TableRequest& request) {
  return std::make_unique<JsonFile>(path, std::move(content), request);
}

}  // namespace tenon::data
