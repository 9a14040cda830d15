#include "text/record.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "tables/cells.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

size_t count_padding(std::string_view rest, char separator) {
  size_t count = 0;
  while (count < rest.size() && (rest[count] == ' ' || rest[count] == '\r' ||
                                 (rest[count] == '\t' && separator != '\t'))) {
    ++count;
  }
  return count;
}

// Looks at eight bytes at a time. The lowest mark of each test for a zero byte is exact.
size_t field_length(std::string_view rest, char separator) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto zeros = [](uint64_t bytes) { return (bytes - kOnes) & ~bytes & (kOnes << 7); };
  size_t at = 0;
  for (uint64_t bytes = 0; at + sizeof(bytes) <= rest.size(); at += sizeof(bytes)) {
    std::memcpy(&bytes, rest.data() + at, sizeof(bytes));
    const uint64_t ends = zeros(bytes ^ (kOnes * separator)) | zeros(bytes ^ (kOnes * '\n'));
    if (ends != 0) return at + std::countr_zero(ends) / 8;
  }
  while (at < rest.size() && rest[at] != separator && rest[at] != '\n') ++at;
  return at;
}

constexpr size_t kBlock = 64;

// A bit for each byte of the block, set where it is the separator.
uint64_t separators_in(const char* block, char separator) {
  std::array<uint8_t, kBlock> matches{};
  for (size_t at = 0; at < kBlock; ++at) matches[at] = block[at] == separator ? 1 : 0;
  uint64_t bits = 0;
  for (size_t at = 0; at < kBlock; at += 8) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, &matches[at], sizeof(bytes));
    // The product gathers each byte's lowest bit in its highest byte.
    bits |= bytes * 0x0102040810204080 >> 56 << at;
  }
  return bits;
}

size_t closing_quote(std::string_view rest) {
  size_t at = rest.find('"', 1);
  while (at != kNowhere && rest.substr(at + 1).starts_with('"')) at = rest.find('"', at + 2);
  return at;
}

// With one quote for each two, and "\n" for every kind of line end.
std::string unquoted(std::string_view inner) {
  std::string field;
  for (size_t i = 0; i < inner.size(); ++i) {
    if (inner[i] == '"' || inner.substr(i, 2) == "\r\n") ++i;
    field += inner[i] == '\r' ? '\n' : inner[i];
  }
  return field;
}

bool ends_in_lone_quote(std::string_view field) {
  return trim(field).ends_with('"') && std::ranges::count(field, '"') % 2 == 1;
}

}  // namespace

// Whether the record has several lines up to `end`, each of which is a whole row.
bool Splitter::joins_rows(std::string_view record, size_t end) const {
  if (record.substr(0, end).find('\n') == kNowhere) return false;
  if (separator_ == ' ') return true;
  std::string_view rest = record;
  const std::string_view first = take_line(rest);
  std::string_view last = first;
  for (rest = record; record.size() - rest.size() < end;) {
    last = take_line(rest);
    const size_t fields = std::ranges::count(last, separator_) + 1;
    if (fields != width_ && !trim(last).empty()) return false;
  }
  // A number outside the quotes must have its like in each row.
  const auto starts_with_number = [](std::string_view line) {
    return read_number(line.substr(0, line.find('\t'))).has_value();
  };
  const auto ends_in_number = [](std::string_view line) {
    return read_number(line.substr(line.rfind('\t') + 1)).has_value();
  };
  return width_ > 1 && (!starts_with_number(first) || starts_with_number(last)) &&
         (!ends_in_number(last) || ends_in_number(first));
}

// `rest` starts at the opening quote, and is left alone if that opens no field.
const char* Splitter::take_quoted(std::string_view record, std::string_view& rest) {
  const size_t close = closing_quote(rest);
  if (close == kNowhere) return "a quote opens a field, but none closes it";
  std::string_view after = rest.substr(close + 1);
  if (separator_ != ' ' || after.starts_with('\r')) {
    after.remove_prefix(count_padding(after, separator_));
  }
  if (!after.empty() && after[0] != separator_ && after[0] != '\n') {
    return "a quoted field goes on after its closing quote; write a quote within it as \"\"";
  }
  const std::string_view inner = rest.substr(1, close - 1);
  if (width_ > 0 && (separator_ == '\t' || separator_ == ' ') && inner.find('\n') != kNowhere &&
      joins_rows(record, record.size() - after.size())) {
    return "a quote joins rows";
  }
  const bool is_plain = inner.find('"') == kNowhere && inner.find('\r') == kNowhere;
  fields_.push_back(is_plain ? inner : respelled_.emplace_back(unquoted(inner)));
  has_quotes_ = true;
  rest = after;
  return nullptr;
}

// The usual record, whose separators can be found a block at a time. Else gives false.
[[gnu::flatten]] bool Splitter::take_unquoted_line(std::string_view& rest) {
  const std::string_view line = rest.substr(0, std::min(rest.size(), kMaxColumns));
  const size_t end = line.find('\n');
  if (separator_ == ' ' || end == kNowhere || rest.size() - end < kBlock ||
      line.substr(0, end).find('"') != kNowhere) {
    return false;
  }
  size_t start = 0;
  const auto add = [&](size_t stop) {
    const bool has_return = stop > start && line[stop - 1] == '\r';
    fields_.emplace_back(line.data() + start, stop - start - (has_return ? 1 : 0));
    start = stop + 1;
  };
  for (size_t block = 0; block < end; block += kBlock) {
    uint64_t bits = separators_in(rest.data() + block, separator_);
    if (end - block < kBlock) bits &= (uint64_t{1} << (end - block)) - 1;
    for (; bits != 0; bits &= bits - 1) add(block + std::countr_zero(bits));
  }
  add(end);
  rest.remove_prefix(end + 1);
  return true;
}

const char* Splitter::take(std::string_view& rest) {
  const std::string_view record = rest;
  fields_.clear();
  if (!respelled_.empty()) respelled_.clear();
  has_quotes_ = false;
  if (take_unquoted_line(rest)) return nullptr;
  for (bool more = true; more;) {
    if (fields_.size() == kMaxColumns) return "the row is over the limit of 65,536 fields";
    std::string_view start = rest.substr(count_padding(rest, separator_));
    bool is_quoted = start.starts_with('"');
    if (is_quoted) {
      const char* problem = take_quoted(record, start);
      const bool may_be_text = width_ > 0 && (separator_ == '\t' || separator_ == ' ');
      if (problem != nullptr && !may_be_text) return problem;
      is_quoted = problem == nullptr;
    }
    if (is_quoted || separator_ == ' ') rest = start;
    if (!is_quoted) {
      std::string_view field = rest.substr(0, field_length(rest, separator_));
      rest.remove_prefix(field.size());
      if (field.ends_with('\r')) field.remove_suffix(1);
      if (separator_ != ' ' || !field.empty() || fields_.empty()) fields_.push_back(field);
      if (quotes_ == Quotes::kStrict && ends_in_lone_quote(field)) {
        return "a field ends in a quote that none opens; put the field in quotes, and write a "
               "quote within it as \"\"";
      }
    }
    more = rest.starts_with(separator_);
    if (!rest.empty()) rest.remove_prefix(1);
  }
  return nullptr;
}

}  // namespace tenon::data
