// Splitting text into the fields of a record, as in RFC 4180.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::data {

using Fields = std::vector<std::string>;

constexpr size_t kMaxColumns = 1 << 16;

// A field that ends in a lone quote, such as 5", would close a quote that another row left open,
// and the rows between them would become one. kStrict refuses it, so that no such file is read.
enum class Quotes { kLenient, kStrict };

// A field keeps the white space at its ends, unless that lies outside its quotes. Where the
// separator is a space, several in a row count as one.
class Splitter {
 public:
  // Programs that separate by tabs or spaces seldom quote. So if the table's `width` is given, a
  // quote between those is plain text where it closes no field, or where it would join whole rows.
  explicit Splitter(char separator, Quotes quotes = Quotes::kLenient, size_t width = 0)
      : separator_(separator), quotes_(quotes), width_(width) {}

  // Takes a record and its line's end off `rest`. Gives what is wrong, or null.
  const char* take(std::string_view& rest);
  // They last until the next record.
  const std::vector<std::string_view>& fields() const { return fields_; }
  bool has_quotes() const { return has_quotes_; }

 private:
  bool take_unquoted_line(std::string_view& rest);
  const char* take_quoted(std::string_view record, std::string_view& rest);
  bool joins_rows(std::string_view record, size_t end) const;

  char separator_;
  Quotes quotes_;
  size_t width_;
  std::vector<std::string_view> fields_;
  std::deque<std::string> respelled_;
  bool has_quotes_ = false;
};

}  // namespace tenon::data
